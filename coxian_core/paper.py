"""The estimates of "A two-stage approach to the joint analysis of longitudinal and survival data
utilising the Coxian phase-type distribution", Tables 2 and 3. Haemoglobin in g/dL, time in months.
"""

from coxian_core.phase_type.coxian import Coxian

PATIENTS = 577
INTERCEPT, SLOPE = 11.322, -0.007
COVARIANCE = ((1.379, -0.033), (-0.033, 0.002))
RESIDUAL_VARIANCE = 1.313
COVARIATE_EFFECTS = {
    "age": 0.017,
    "mcv": 0.027,
    "mchc": 0.289,
    "ferritin": 0.0003,  # our choice: the table gives only "<0.001"
    "creatinine": 0.002,
    "urea": 0.019,
    "epo: Aranesp": 0.028,
    "epo: Epoetin Alfa": -0.244,
    "epo: Other": -1.544,
    "iron: Iron Hydroxide": 0.250,
    "iron: Venofer": 0.248,
}
BASELINE = Coxian(exit_rates=(9.02e-11, 0.435, 0.060), progression_rates=(0.060, 0.467))
ALPHA = (0.246, 0.156)

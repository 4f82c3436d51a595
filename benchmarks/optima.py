"""Do fits of the public cohorts reach the likelihoods that other software found, on every seed?

python benchmarks/optima.py DATA_FOLDER
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from public_cohorts import NAMES, load

from coxian_core import fit

LME4 = {"pbcseq": -1525.9283912362, "aids": -3560.7610691041, "renal": -184545.70238902}  # 1.1-31
# One to four phases, from a separate multi-start fit on lme4's random effects.
BEST_KNOWN = {
    "pbcseq": [-417.8391, -404.9826, -403.6586, -402.4843],
    "aids": [-787.7661, -773.8144, -773.4411, -772.49],
    "renal": [-559.3987, -554.1126, -553.2151, -551.5897],
}
# JM 1.5-2: the exponential model's log-likelihood, association and its standard error, then the
# Weibull model's log-likelihood. JM gives no valid fit of renal.
JM = {
    "pbcseq": (-1919.2686575326, 1.2402684722, 0.092786798361, -1919.2400580363),
    "aids": (-4333.5696939012, -0.29704894428, 0.036371649883, -4329.7829694145),
}


def main(folder: Path) -> bool:
    reached = True
    for name in NAMES:
        cohort, spec = load(folder, name)
        models = [fit(cohort, replace(spec, phases=4, seed=seed)) for seed in range(5)]
        first = models[0].chosen.marker_log_likelihoods[0] - LME4[name]
        second = np.array([[c.log_likelihood for c in model.candidates] for model in models])
        worst = (second - BEST_KNOWN[name]).min(axis=0)
        print(f"{name}: stage 1 less lme4 {first:+.1e}; stage 2 less best known {worst.round(4)}")
        reached &= first > -1e-4 and bool((worst > [-0.01, -0.01, -0.01, -0.5]).all())
        if name in JM:
            likelihood, association, error, weibull = JM[name]
            joint = fit(cohort, replace(spec, method="joint", link="value"))
            one = joint.with_phases(1)
            gaps = one.log_likelihood - likelihood, (-one.coefficients[0] - association) / error
            print(
                f"  one phase less JM: likelihood {gaps[0]:+.3f}, association {gaps[1]:+.3f} SE; "
                f"AIC {joint.chosen.aic:.1f} ({joint.phases} phases), "
                f"Weibull {18 - 2 * weibull:.1f}"
            )
            reached &= abs(gaps[0]) < 0.2 and abs(gaps[1]) < 0.1
    return reached


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1])) else "A reference value was not reached.")

"""The paper's estimates as a model, and the one patient whom it describes."""

import numpy as np

from coxian_core import paper
from coxian_core.data.spec import ModelSpec
from coxian_core.linear.mixed import MarkerModel
from coxian_core.linear.model import LinearModel
from coxian_core.model import FittedModel

# The paper gives these deviations at this time in months, and none of the patient's results.
PATIENT, DEVIATIONS, AT = "Patient 143", (-3.85, 0.081), 6.72


def model() -> LinearModel:
    """For a patient with average covariates: the paper does not give the covariates' means."""
    markers = MarkerModel(
        np.array([[paper.INTERCEPT, paper.SLOPE]]),
        np.array(paper.COVARIANCE),
        np.array([paper.RESIDUAL_VARIANCE]),
    )
    spec = ModelSpec(("haemoglobin",), method="two-stage")
    return LinearModel.from_parameters(spec, "months", markers, paper.BASELINE, paper.ALPHA)


def is_example(other: FittedModel) -> bool:
    """Whether a model holds exactly the paper's estimates, however they got there."""
    return other.time_unit == "months" and np.array_equal(
        other.chosen.estimates, model().chosen.estimates
    )

"""What a validation gives: typed, yet plain data, since it is written and stored as JSON.

A key that is `NotRequired` is missing from what version 0.1 stored, or does not always apply.
"""

from typing import Any, NotRequired, TypedDict

FORMAT_VERSION = 1
CROSS_VALIDATION, ANOTHER_COHORT = "cross-validation", "another cohort"
MODEL, AVERAGE, BASELINE, LAST_RESULT = (
    "model",
    "kaplan_meier",
    "baseline_covariates",
    "landmark_cox",
)


class Estimate(TypedDict):
    """With its 95% interval."""

    estimate: float
    lower: float
    upper: float


class Scores(TypedDict):
    """Of one forecaster. A difference is the model's score less this comparator's."""

    brier: Estimate
    auc: Estimate | None
    brier_difference: NotRequired[Estimate]
    auc_difference: NotRequired[Estimate | None]


class Threshold(TypedDict):
    """Acting on every forecast at or above a risk. Shares are of the patients at risk."""

    threshold: float
    flagged: Estimate
    true_positives: Estimate  # flagged, and had the event
    caught: Estimate | None  # of those who had the event
    positive_predictive_value: Estimate | None  # of those flagged
    net_benefit: Estimate
    net_benefit_of_all: Estimate  # of acting on everyone
    net_benefit_of_landmark_cox: Estimate


class Measures(TypedDict):
    observed_risk: Estimate
    predicted_risk: Estimate
    risk_difference: Estimate
    scores: dict[str, Scores]
    calibration_intercept: NotRequired[Estimate | None]
    calibration_slope: NotRequired[Estimate | None]
    thresholds: NotRequired[list[Threshold]]


class CurvePoint(TypedDict):
    predicted: float
    observed: Estimate | None


class Group(CurvePoint):
    patients: int


class Landmark(Measures):
    landmark: float
    at_risk: int
    events: int
    censored: int
    calibration: list[Group]
    competing_events: NotRequired[int]
    calibration_curve: NotRequired[list[CurvePoint]]


class Scored(TypedDict):
    """One cause's risk, among one set of patients."""

    average: Measures
    landmarks: list[Landmark]


class Subgroup(TypedDict):
    by: str
    group: str
    patients: int
    events: int
    average: Measures | None  # None: too small to score at any landmark
    landmarks: list[Landmark]


class Fold(TypedDict):
    patients: int
    events: int
    phases: int
    converged: bool


class Result(Scored):
    format_version: int
    kind: str
    spec: dict[str, Any]
    time_unit: str
    horizon: float
    patients: int
    events: int
    seed: int
    resamples: int
    cautions: list[str]
    folds: NotRequired[list[Fold | None]]
    warm_started: NotRequired[bool]
    looks_like_own_cohort: NotRequired[bool]
    competing_causes: NotRequired[list[str]]
    competing: NotRequired[dict[str, Scored]]  # those that the model forecasts
    subgroups: NotRequired[list[Subgroup]]
    # Added by the command line and the dashboard:
    summary: NotRequired[str]
    event_name: NotRequired[str]
    strays: NotRequired[str | None]
    cohort_id: NotRequired[str]
    cohort: NotRequired[str]
    extract: NotRequired[int]
    simulated: NotRequired[bool]
    made_at: NotRequired[str]


def times_of(result: Result) -> tuple[str, float, tuple[float, ...]]:
    """The unit, horizon and landmarks. Scores at other times cannot be compared."""
    landmarks = tuple(each["landmark"] for each in result["landmarks"])
    return result["time_unit"], result["horizon"], landmarks

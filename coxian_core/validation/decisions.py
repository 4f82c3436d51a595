"""What acting on every forecast at or above a threshold would do (Vickers and Elkin, 2006)."""

import numpy as np
from scipy.sparse import csr_array

from coxian_core.validation.metrics import interval, intervals, ratio, with_width
from coxian_core.validation.outcomes import Outcomes
from coxian_core.validation.result import Threshold

THRESHOLDS = np.array([1, 2, 5, 10, 20, 30, 40, 50, 75, *range(100, 501, 50), 600, 700, 800]) / 1000
_HARM = THRESHOLDS / (1 - THRESHOLDS)  # of a false alarm, in events caught


class Flagging:
    def __init__(self, outcomes: Outcomes, risk: np.ndarray) -> None:
        size, steps = len(risk), len(THRESHOLDS) + 1
        cells = np.searchsorted(THRESHOLDS, risk, side="right") + steps * outcomes.died
        self._cells = csr_array((np.ones(size), (cells, np.arange(size))), (2 * steps, size))

    def shares(self, weights: np.ndarray) -> np.ndarray:
        """(B, 2, thresholds) of all the weight: flagged without the event, then with it."""
        cells = ratio((self._cells @ weights.T).T, weights.sum(axis=1, keepdims=True))
        return cells.reshape(len(weights), 2, -1)[..., :0:-1].cumsum(axis=2)[..., ::-1]


def described(
    flagged: np.ndarray,
    model: np.ndarray,
    last_result: np.ndarray,
    observed: np.ndarray,
    at_risk: float,
) -> list[Threshold]:
    """Each threshold that flags someone. Arrays hold the cohort's values, then the resamples'.

    `model` and `last_result` are as `Flagging.shares` gives them.
    """
    hits, observed = model[:, 1], observed[:, None]
    caught = intervals(ratio(hits, observed).clip(max=1))
    right = intervals(ratio(hits, model.sum(axis=1)))
    own, simple = (shares[:, 1] - _HARM * shares[:, 0] for shares in (model, last_result))
    everyone = observed - _HARM * (1 - observed)
    return [
        {
            "threshold": float(THRESHOLDS[k]),
            "flagged": interval(flagged[:, k].clip(max=1)),
            "true_positives": interval(hits[:, k]),
            "caught": with_width(caught[k], at_risk * observed[0, 0]),
            "positive_predictive_value": with_width(right[k], at_risk * flagged[0, k]),
            "net_benefit": interval(own[:, k]),
            "net_benefit_of_all": interval(everyone[:, k]),
            "net_benefit_of_landmark_cox": interval(simple[:, k]),
        }
        for k in np.flatnonzero(flagged[0])
    ]

"""A Cox model of each cause's hazard, and the risks by the horizon that they give together."""

import numpy as np

from coxian_core.validation.outcomes import Outcomes

# On standardised features. It moves an ordinary estimate by well under 1%, and keeps it finite
# when features are collinear or a category has no events.
RIDGE = 0.1
TIME_STEPS = 20  # within each, the chance of any event is shared out as the causes' hazards are


def cox_risks(each_cause: list[Outcomes], x: np.ndarray, new: np.ndarray) -> np.ndarray:
    """(causes, m) for the rows of `new`. `each_cause` holds the same patients, about each cause."""
    ends = np.concatenate([each.time[each.died] for each in each_cause])
    if not len(ends):
        return np.zeros((len(each_cause), len(new)))
    starts = np.unique(np.quantile(ends, np.arange(TIME_STEPS) / TIME_STEPS, method="inverted_cdf"))
    order = np.argsort(each_cause[0].time)
    hazards = np.array([_hazards(each.take(order), x[order], new, starts) for each in each_cause])
    total = hazards.sum(axis=0)
    ending = np.exp(total - total.cumsum(axis=1)) * -np.expm1(-total)
    return (hazards * (ending / total.clip(1e-300))).sum(axis=2)


def _hazards(ordered: Outcomes, x: np.ndarray, new: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(m, steps) the hazard that accrues in each step, with Breslow's baseline."""
    if not ordered.died.any():
        return np.zeros((len(new), len(starts)))
    coefficients, deaths = _PartialLikelihood(ordered, x).maximum(), ordered.time[ordered.died]
    top = (x @ coefficients).max()
    at_risk = np.exp(x @ coefficients - top)[::-1].cumsum()[::-1]
    jumps = 1 / at_risk[np.searchsorted(ordered.time, deaths)]
    baseline = np.bincount(np.searchsorted(starts, deaths, "right") - 1, jumps, len(starts))
    return np.outer(np.exp((new @ coefficients - top).clip(max=20)), baseline)


class _PartialLikelihood:
    """Efron's, for patients in order of time. statsmodels' loops in Python over every event."""

    def __init__(self, ordered: Outcomes, x: np.ndarray) -> None:
        self.x, self.cases = x, np.flatnonzero(ordered.died)
        times, self.firsts, self.tie, sizes = np.unique(
            ordered.time[self.cases], return_index=True, return_inverse=True, return_counts=True
        )
        self.entries = np.searchsorted(ordered.time, times)  # where each tie's risk set begins
        self.gone = (np.arange(len(self.cases)) - self.firsts[self.tie]) / sizes[self.tie]
        self.outlived = np.searchsorted(ordered.time[self.cases], ordered.time, "right")

    def maximum(self) -> np.ndarray:
        """By Newton's method, to a ten-thousandth of a standard error."""
        coefficients = np.zeros(self.x.shape[1])
        value, gradient, information = self._at(coefficients)
        step = np.linalg.solve(information, gradient)
        while step @ gradient > 1e-8:
            with np.errstate(all="ignore"):
                tried = self._at(coefficients + step)
            if value < tried[0] < np.inf:
                coefficients, (value, gradient, information) = coefficients + step, tried
                step = np.linalg.solve(information, gradient)
            else:
                step /= 2
        return coefficients

    def _at(self, coefficients: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        x, cases = self.x, self.cases
        scores = x @ coefficients
        scores -= scores.max()
        rates = np.exp(scores)
        terms = np.column_stack([rates, rates[:, None] * x])
        at_risk = np.add.reduceat(terms, self.entries)[::-1].cumsum(axis=0)[::-1]
        tied = np.add.reduceat(terms[cases], self.firsts)
        sums = at_risk[self.tie] - self.gone[:, None] * tied[self.tie]
        jumps = 1 / sums[:, 0]
        means = sums[:, 1:] * jumps[:, None]
        exposure = np.append(0, jumps.cumsum())[self.outlived]
        exposure[cases] -= np.add.reduceat(self.gone * jumps, self.firsts)[self.tie]
        return (
            (scores[cases] + np.log(jumps)).sum() - RIDGE * coefficients @ coefficients / 2,
            (x[cases] - means).sum(axis=0) - RIDGE * coefficients,
            (x.T * (rates * exposure)) @ x - means.T @ means + RIDGE * np.eye(len(coefficients)),
        )

"""Where each patient's results have lately been heading, whatever the model."""

import numpy as np

from coxian_core.data.cohort import Cohort

FEWEST_RESULTS = 4


def recent_trends(cohort: Cohort, marker: str, window: float, log: bool = False) -> np.ndarray:
    """(n,) least-squares change in one unit of time; NaN with fewer than two times.

    It reads the results within `window` of each patient's latest, and at least their last four.
    """
    values = cohort.markers[marker]
    own = cohort.keep_results(values > 0 if log else ~np.isnan(values))
    ends = own.offsets[1:][own.patient]
    few = np.arange(len(own.times)) >= ends - FEWEST_RESULTS
    own = own.keep_results(few | (own.times >= own.times[ends - 1] - window))

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(own.patient, values, len(own))

    times = own.times - own.times[own.offsets[:-1][own.patient]]
    times -= (total(times) / own.counts.clip(1))[own.patient]
    values, spread = np.log(own.markers[marker]) if log else own.markers[marker], total(times**2)
    return total(times * values) / np.where(spread > 0, spread, np.nan)

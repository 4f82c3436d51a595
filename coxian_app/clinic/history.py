"""One patient's risk as it stood at each past visit, from what was known then."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coxian_app.clinic.labels import TRANSPLANT
from coxian_app.clinic.records import Record
from coxian_app.clinic.setting import Setting
from coxian_core.assessment import assess
from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import usable_results
from coxian_core.model import FittedModel
from coxian_core.standing import LIVING, TRANSPLANTED, last_result

LATEST, EARLIER = 12, 28  # a long history gives this many last visits, and this many spread out


def risk_without_latest(
    model: FittedModel, used: Cohort, at: np.ndarray, lengths: list[float]
) -> np.ndarray:
    """(n, lengths) had each patient's latest visit given no result; NaN if it is their first."""
    earlier = used.keep_results(used.times < last_result(used)[used.patient])
    return assess(model, earlier, at, lengths, band=False).forecast.risk


@dataclass(frozen=True, eq=False)
class History:
    """It does not depend on the page's controls, so it is kept while they move."""

    setting: Setting
    record: Record

    @cached_property
    def visits(self) -> np.ndarray:
        """The times at which the forecast learned something."""
        times = usable_results(self.record.patient, self.setting.model.spec).times
        return np.unique(times[times <= self.record.today].clip(min(self.setting.model.origin, 0)))

    @cached_property
    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """Times, and the risk within the first horizon from each."""
        model, record, times = self.setting.model, self.record, self.visits
        if len(times) > LATEST + EARLIER:
            spread = np.searchsorted(times, np.linspace(times[0], times[-1], EARLIER))
            times = np.union1d(times[spread], times[-LATEST:])
        times = times[times < record.today]
        if record.standing == LIVING:
            times = np.append(times, record.today)
        length = self.setting.horizons[0].length
        copies = record.patient.take(np.zeros(len(times), int))
        found = assess(model, copies, times, [length], band=False)
        able = found.able & found.supported[:, 0]
        return times[able], found.forecast.risk[able, 0]

    @cached_property
    def without_latest(self) -> float:
        """Today's risk within the first horizon, against which the unit list takes its change."""
        model, today = self.setting.model, np.array([self.record.today])
        used = usable_results(self.record.patient, model.spec)
        return risk_without_latest(model, used, today, [self.setting.horizons[0].length]).item()

    @property
    def ending(self) -> str:
        """The name of the event that ended the time at risk, for a patient who had one."""
        if self.record.standing == TRANSPLANTED:
            return TRANSPLANT
        competing = self.record.extracted.competing.items()
        return next((name for name, had in competing if had[0]), self.setting.labels.event)

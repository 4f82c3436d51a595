"""The one assessment of patients that the page, the list, the command line and the API all use."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from coxian_core import forecasting
from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import usable_results
from coxian_core.data.trend import recent_trends
from coxian_core.forecasting import Forecast
from coxian_core.model import FittedModel
from coxian_core.population import Population
from coxian_core.standing import (
    COMPETING,
    EVENT,
    TRANSPLANTED,
    obstacles,
    standings,
    supported,
    todays,
)

ENDED = {
    EVENT: "The event had already happened",
    COMPETING: "A competing event had ended the risk",
    TRANSPLANTED: "A transplant had ended the risk",
}
OVERFLOW = "These values are too far outside the cohort's range. Check them and their units"
RECENT = 0.1  # of the model's follow-up: how far back a recent trend looks


@dataclass(frozen=True, eq=False)
class Assessment:
    """Of n patients. Every figure is NaN for a patient with an obstacle."""

    model: FittedModel
    known: Cohort  # with only the results that the model can use, up to `at`
    at: np.ndarray  # (n,)
    standing: np.ndarray  # (n,) at `at`; see `coxian_core.standing`
    obstacle: np.ndarray  # (n,) why there is no forecast; empty for those who have one
    forecast: Forecast
    shift: np.ndarray | None = None
    population: Population | None = None

    @property
    def able(self) -> np.ndarray:
        return self.obstacle == ""

    @property
    def supported(self) -> np.ndarray:
        """(n, T) whether enough of the model's cohort was followed over each horizon."""
        model, at, ahead = self.model, self.at[:, None], self.forecast.ahead
        return supported(model, at) & supported(model, at + ahead) & (ahead <= model.reach)

    @property
    def multiplier(self) -> np.ndarray:
        """(n,) over that of the typical patient at risk at `at`, if there is a population."""
        usual = self.population.typical_multiplier(self.at) if self.population else 1.0
        return self.forecast.multiplier / usual

    @cached_property
    def drivers(self) -> dict[str, np.ndarray]:
        """Factors (n,) whose product is `multiplier`."""
        able = self.able
        if not able.any():
            return {}
        found = forecasting.drivers(self.model, self.known.take(able), self.at[able], self.shift)
        found = {
            term: np.where(able, part[able.cumsum() - 1], np.nan) for term, part in found.items()
        }
        return self.population.relative(found, self.at) if self.population else found

    @property
    def trend_window(self) -> float:
        """How far back from a patient's latest result their trend looks."""
        return RECENT * (self.model.scope.until(self.at.max(initial=0.0)) - self.model.origin)

    @cached_property
    def trends(self) -> dict[str, np.ndarray]:
        """(n,) each marker's recent change in one unit of time, on its modelled scale."""
        spec = self.model.spec
        return {
            name: recent_trends(self.known, name, self.trend_window, name in spec.log_markers)
            for name in spec.markers
        }

    @cached_property
    def unmeasured(self) -> dict[str, np.ndarray]:
        """(n,) for each marker, who has no result of it, so that their forecast lacks it."""
        known = self.known
        return {
            name: np.bincount(known.patient, ~np.isnan(known.markers[name]), len(known)) == 0
            for name in self.model.spec.markers
        }


def assess(
    model: FittedModel,
    cohort: Cohort,
    at: ArrayLike | None = None,
    ahead: ArrayLike = (),
    *,
    band: bool = True,
    shift: np.ndarray | None = None,
    population: Population | None = None,
) -> Assessment:
    """Forecast each patient who can be, at `at` or else at their own last contact.

    Unlike `forecast` it reads outcomes, and passes over anyone whose time at risk had ended.
    """
    today = forecasting.forecast_times(model, cohort, todays(cohort) if at is None else at)
    past, standing = cohort.up_to(today), standings(cohort, today)
    obstacle, known = obstacles(model, past), usable_results(past, model.spec)
    for ended, reason in ENDED.items():
        obstacle[standing == ended] = reason
    able = obstacle == ""
    some = known if able.all() else known.take(able)
    found = forecasting.forecast(model, some, today[able], ahead, band, shift).among(
        able, known, today
    )
    obstacle[able & np.isnan(found.multiplier)] = OVERFLOW
    return Assessment(model, known, today, standing, obstacle, found, shift, population)

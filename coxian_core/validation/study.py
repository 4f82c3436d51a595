"""A cohort laid out for validation: its folds, its landmarks and what each forecaster may see."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from coxian_core.data.cohort import Cohort
from coxian_core.data.design import modelled
from coxian_core.data.eligibility import eligible
from coxian_core.data.spec import DAYS_IN, ModelSpec
from coxian_core.errors import InputError
from coxian_core.forecasting import forecast
from coxian_core.model import FittedModel
from coxian_core.standing import unknown_categories
from coxian_core.validation.comparators import comparator_chances
from coxian_core.validation.landmarks import RiskSet, chosen_times
from coxian_core.validation.subgroups import Groups, subgroups

FOLDS = 5


@dataclass(frozen=True, eq=False)
class Study:
    spec: ModelSpec
    cohort: Cohort  # as `eligible` leaves it
    folds: np.ndarray  # (n,)
    horizon: float
    risk_sets: tuple[RiskSet, ...]
    subgroups: Mapping[str, Groups]  # by what they are split
    cautions: tuple[str, ...]

    @classmethod
    def of(
        cls,
        whole: Cohort,
        spec: ModelSpec,
        landmarks: Sequence[float] | None,
        horizon: float | None,
        by: Sequence[str] = (),
    ) -> Study:
        """Refuses, before anything is fitted, times and groups that could not be scored."""
        cohort, left_out = eligible(whole, spec)
        folds = folds_of(whole)[pd.Index(whole.ids).isin(cohort.ids)]
        for marker in spec.log_markers:
            modelled(cohort, spec, marker)
        groups = {name: subgroups(cohort, name) for name in by}
        landmarks, horizon = chosen_times(cohort, landmarks, horizon)
        risk_sets = [RiskSet.of(cohort, landmark, horizon) for landmark in landmarks]
        cautions = skipped(risk_sets, cohort) + left_out
        usable = tuple(risk_set for risk_set in risk_sets if not risk_set.obstacle)
        return cls(spec, cohort, folds, horizon, usable, groups, cautions)

    def model_chances(self, model: FittedModel, among: np.ndarray) -> np.ndarray:
        """(landmarks, 1 + causes, n) of no event, then of each, for those under the mask `among`.

        NaN for the rest, for those not at risk, for those with a category new to the model, and
        for a cause that it does not forecast.
        """
        cohort = self.cohort
        chances = np.full((len(self.risk_sets), 2 + len(cohort.competing), len(cohort)), np.nan)
        scale = DAYS_IN[cohort.time_unit] / DAYS_IN[model.time_unit]
        for own, everyone in zip(chances, self.risk_sets, strict=True):
            risk_set = everyone.take(among[everyone.patients])
            known = risk_set.known(cohort).in_unit(model.time_unit)
            if (able := unknown_categories(model, known) == "").any():
                at, ahead = risk_set.landmark * scale, self.horizon * scale
                found = forecast(model, known.take(able), at, ahead, band=False)
                rows = [found.survival, found.risk, *map(found.risks.get, cohort.competing)]
                for row, values in zip(own, rows, strict=True):
                    if values is not None:
                        row[risk_set.patients[able]] = values[:, 0]
        return chances

    def comparator_chances(self) -> list[dict[str, np.ndarray]]:
        """For each landmark, as `comparators.comparator_chances` gives them."""
        causes = 1 + len(self.cohort.competing)
        return [
            comparator_chances(
                each.known(self.cohort), self.spec, each.outcomes, causes, self.folds[each.patients]
            )
            for each in self.risk_sets
        ]


def folds_of(cohort: Cohort) -> np.ndarray:
    """(n,) patients in order of first appearance, modulo the number of folds."""
    return np.arange(len(cohort)) % FOLDS


def skipped(
    risk_sets: Sequence[RiskSet], cohort: Cohort, causes: Sequence[str] = ()
) -> tuple[str, ...]:
    """A sentence on each landmark that cannot be scored. If none can, that is an error."""
    unit = cohort.time_unit
    reasons = tuple(
        f"Landmark {risk_set.landmark:g} ({unit}) cannot be scored: {risk_set.obstacle}."
        for risk_set in risk_sets
        if risk_set.obstacle
    )
    if len(reasons) < len(risk_sets):
        return reasons
    remedy = (
        "Check the covariates, or use a larger cohort."
        if causes
        else f"Choose other landmarks or another horizon, in {unit}: half of the patients are "
        f"followed until {np.median(cohort.follow_up):.4g} or later."
    )
    raise InputError(" ".join([*causes, *reasons, remedy]))

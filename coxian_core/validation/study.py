"""A cohort laid out for validation: its folds, its landmarks and what each forecaster may see."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from coxian_core.data.cohort import Cohort
from coxian_core.data.design import Design, modelled
from coxian_core.data.eligibility import eligible
from coxian_core.data.spec import DAYS_IN, ModelSpec, Progress
from coxian_core.errors import InputError
from coxian_core.forecasting import forecast
from coxian_core.model import FittedModel
from coxian_core.validation.comparators import comparator_risks
from coxian_core.validation.landmarks import RiskSet, chosen_times
from coxian_core.validation.scoring import MODEL, Forecasts, score

FORMAT_VERSION = 1
FOLDS = 5
ADVISED_OUTCOMES = 20  # of each kind, events and survivors, at a landmark


@dataclass(frozen=True, eq=False)
class Study:
    spec: ModelSpec
    cohort: Cohort  # as `eligible` leaves it
    folds: np.ndarray  # (n,)
    horizon: float
    risk_sets: tuple[RiskSet, ...]
    cautions: tuple[str, ...]

    @classmethod
    def of(
        cls,
        whole: Cohort,
        spec: ModelSpec,
        landmarks: Sequence[float] | None,
        horizon: float | None,
    ) -> Study:
        """Refuses, before anything is fitted, times at which nothing could be scored."""
        cohort, left_out = eligible(whole, spec)
        folds = folds_of(whole)[pd.Index(whole.ids).isin(cohort.ids)]
        for marker in spec.log_markers:
            modelled(cohort, spec, marker)
        landmarks, horizon = chosen_times(cohort, landmarks, horizon)
        risk_sets = [RiskSet.of(cohort, landmark, horizon) for landmark in landmarks]
        skipped = _skipped(risk_sets, cohort)
        usable = tuple(risk_set for risk_set in risk_sets if not risk_set.obstacle)
        return cls(spec, cohort, folds, horizon, usable, skipped + left_out)

    def model_risks(self, model: FittedModel, among: np.ndarray) -> np.ndarray:
        """(landmarks, n) for the patients under the mask `among`.

        NaN for the rest, for those not at risk, and for those with a category new to the model.
        """
        risks = np.full((len(self.risk_sets), len(self.cohort)), np.nan)
        scale = DAYS_IN[self.cohort.time_unit] / DAYS_IN[model.time_unit]
        for k, everyone in enumerate(self.risk_sets):
            risk_set = everyone.take(among[everyone.patients])
            known = risk_set.known(self.cohort)
            if (able := _recognised(model.design, known)).any():
                times, entry = known.times * scale, known.entry * scale
                known = replace(known, times=times, entry=entry, time_unit=model.time_unit).take(
                    able
                )
                at, ahead = risk_set.landmark * scale, self.horizon * scale
                survival = forecast(model, known, at, ahead, band=False).survival
                risks[k, risk_set.patients[able]] = 1 - survival[:, 0]
        return risks

    def comparator_risks(self) -> list[dict[str, np.ndarray]]:
        """For each landmark, as `comparators.comparator_risks` gives them."""
        return [
            comparator_risks(
                each.known(self.cohort), self.spec, each.outcomes, self.folds[each.patients]
            )
            for each in self.risk_sets
        ]

    def result(
        self,
        model_risks: np.ndarray,
        model_groups: np.ndarray,
        comparators: list[dict[str, np.ndarray]],
        cautions: Sequence[str],
        seed: int,
        progress: Progress,
    ) -> dict[str, Any]:
        """Score every forecaster on the patients whom all of them could forecast."""
        scored, omitted = [], np.zeros(len(self.cohort), bool)
        for everyone, own, others in zip(self.risk_sets, model_risks, comparators, strict=True):
            risks = {MODEL: own[everyone.patients], **others}
            keep = np.isfinite(np.sum(list(risks.values()), axis=0))
            omitted[everyone.patients[~keep]] = True
            risk_set = everyone.take(keep)
            groups = dict.fromkeys(others, self.folds[risk_set.patients])
            groups[MODEL] = model_groups[risk_set.patients]
            scored.append(Forecasts(risk_set, {name: r[keep] for name, r in risks.items()}, groups))

        cautions = list(cautions)
        if omitted.any():
            cautions.append(
                "Patients left out of the scores, because the model that should forecast them "
                f"never saw one of their categories or could not be fitted: {omitted.sum():,}."
            )
        cautions += _skipped([each.risk_set for each in scored], self.cohort, cautions)
        scored = [each for each in scored if not each.risk_set.obstacle]
        cautions += filter(None, (_sparse(each.risk_set, self.cohort.time_unit) for each in scored))
        return {
            "format_version": FORMAT_VERSION,
            "spec": self.spec.to_dict(),
            "time_unit": self.cohort.time_unit,
            "horizon": self.horizon,
            "patients": len(self.cohort),
            "events": int(self.cohort.event.sum()),
            "seed": seed,
            "cautions": [*cautions, *self.cautions],
            **score(scored, len(self.cohort), seed, progress),
        }


def folds_of(cohort: Cohort) -> np.ndarray:
    """(n,) patients in order of first appearance, modulo the number of folds."""
    return np.arange(len(cohort)) % FOLDS


def _recognised(design: Design, known: Cohort) -> np.ndarray:
    """(n,) whose categories all occurred where the model was fitted."""
    able = np.ones(len(known), bool)
    for covariates, read, owners in (
        (design.covariates, known.at_results, known.patient),
        (design.risk_covariates, known.at_baseline, np.arange(len(known))),
    ):
        for covariate in covariates:
            if covariate.levels and isinstance(values := read(covariate.name), pd.Categorical):
                able[owners[~values.isin(covariate.levels)]] = False
    return able


def _skipped(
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
        f"followed for {np.median(cohort.follow_up):.4g} or more."
    )
    raise InputError(" ".join([*causes, *reasons, remedy]))


def _sparse(risk_set: RiskSet, unit: str) -> str | None:
    events, survivors = risk_set.outcomes.died.sum(), risk_set.outcomes.survived.sum()
    if min(events, survivors) >= ADVISED_OUTCOMES:
        return None
    few = "events" if events <= survivors else "patients followed to the horizon"
    return (
        f"Landmark {risk_set.landmark:g} ({unit}) has few {few} ({min(events, survivors)}), "
        "so its scores and their intervals are rough."
    )

"""Forecasts of patients whom the forecaster had not seen: as a table, and scored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from coxian_core.data.spec import Progress, no_progress
from coxian_core.validation.landmarks import RiskSet
from coxian_core.validation.metrics import brier, interval
from coxian_core.validation.outcomes import EVENT, NO_EVENT, Outcomes
from coxian_core.validation.result import (
    FORMAT_VERSION,
    MODEL,
    Estimate,
    Result,
    Scored,
    Subgroup,
)
from coxian_core.validation.scoring import Forecasts, resampled, resamples_for, score
from coxian_core.validation.study import Study, skipped

ADVISED_OUTCOMES = 20  # of each kind, events and survivors, at a landmark
FORECASTING_SHARE = 0.9  # of the work; the rest is scoring
SURVIVED, CENSORED, HAD_EVENT, COMPETING = "event-free", "censored", "event", "competing: "


@dataclass(frozen=True, eq=False)
class _AtLandmark:
    risk_set: RiskSet
    chances: Mapping[str, np.ndarray]  # by forecaster (1 + causes, m): of no event, then of each
    groups: Mapping[str, np.ndarray]

    def about(self, cause: int) -> Forecasts:
        risk_set = replace(self.risk_set, outcomes=self.risk_set.outcomes.about(cause))
        risks = {name: np.nan_to_num(each[cause]) for name, each in self.chances.items()}
        return Forecasts(risk_set, risks, self.groups)


@dataclass(frozen=True, eq=False, repr=False)
class HeldOut:
    """Of the patients whom the model and every comparator could forecast."""

    study: Study
    landmarks: tuple[_AtLandmark, ...]
    cautions: tuple[str, ...]
    seed: int
    origin: Mapping[str, Any]  # the keys of a `Result` that say how the forecasts were made

    def __repr__(self) -> str:
        size = sum(len(each.risk_set.patients) for each in self.landmarks)
        return f"<{size:,} held-out forecasts; to_frame() lists them and result() scores them>"

    @classmethod
    def of(
        cls,
        study: Study,
        model: np.ndarray,
        model_groups: np.ndarray,
        comparators: Sequence[Mapping[str, np.ndarray]],
        cautions: Sequence[str],
        seed: int,
        **origin: Any,
    ) -> HeldOut:
        """From what `Study.model_chances` and `Study.comparator_chances` give."""
        made, omitted = [], np.zeros(len(study.cohort), bool)
        for everyone, own, others in zip(study.risk_sets, model, comparators, strict=True):
            chances = {MODEL: own[:, everyone.patients], **others}
            keep = np.isfinite(np.sum([each[EVENT] for each in chances.values()], axis=0))
            omitted[everyone.patients[~keep]] = True
            risk_set = everyone.take(keep)
            groups = dict.fromkeys(others, study.folds[risk_set.patients])
            groups[MODEL] = model_groups[risk_set.patients]
            made.append(_AtLandmark(risk_set, {n: c[:, keep] for n, c in chances.items()}, groups))

        cautions = list(cautions)
        if omitted.any():
            cautions.append(
                "Patients left out of the scores, because the model that should forecast them "
                "never saw one of their categories, could not be fitted or gave no forecast: "
                f"{omitted.sum():,}."
            )
        cautions += skipped([each.risk_set for each in made], study.cohort, cautions)
        made = [each for each in made if not each.risk_set.obstacle]
        cautions += filter(None, (_sparse(each.risk_set, study.cohort.time_unit) for each in made))
        return cls(study, tuple(made), (*cautions, *study.cautions), seed, origin)

    def to_frame(self) -> pd.DataFrame:
        """A row for each forecast, with all that its scores rest on. It names patients."""
        cohort, tables = self.study.cohort, []
        words = np.array([SURVIVED, HAD_EVENT, *(COMPETING + name for name in cohort.competing)])
        for each in self.landmarks:
            patients, outcomes = each.risk_set.patients, each.risk_set.outcomes
            own = each.chances[MODEL]
            columns = {
                "id": cohort.ids[patients],
                "at": each.risk_set.landmark,
                "horizon": self.study.horizon,
                "survival": own[NO_EVENT],
                "risk": own[EVENT],
                "fold": self.study.folds[patients],
                "outcome": np.where(outcomes.censored, CENSORED, words[outcomes.cause]),
                "time": outcomes.time,
                "weight": outcomes.weights()[0],
                **{name: c[EVENT] for name, c in each.chances.items() if name != MODEL},
                **{f"risk: {n}": np.nan_to_num(own[k]) for n, k in self._competing.items()},
            }
            for by, groups in self.study.subgroups.items():
                members = [mask[patients] for mask in groups.values()]
                columns[f"group: {by}"] = np.select(members, list(groups), "")
            tables.append(pd.DataFrame(columns))
        return pd.concat(tables, ignore_index=True)

    def result(self, progress: Progress = no_progress) -> Result:
        """The scores: plain data, with nothing about any one patient."""
        cohort, study = self.study.cohort, self.study
        resamples, everyone = resamples_for(len(cohort)), np.ones(len(cohort), bool)
        done, whole = 0.0, 1 + len(self._competing) + len(study.subgroups)

        def scored(cause: int, members: np.ndarray) -> Scored | None:
            nonlocal done
            before, done = done, done + members.mean()

            def report(share: float, step: str) -> None:
                own = (before + (done - before) * min(share, 1)) / whole
                progress(FORECASTING_SHARE + (1 - FORECASTING_SHARE) * own, step)

            forecasts = [each.about(cause).among(members) for each in self.landmarks]
            usable = [each for each in forecasts if not each.risk_set.obstacle]
            size = int(members.sum())
            return score(usable, size, resamples, self.seed, report) if usable else None

        def subgroup(by: str, label: str, members: np.ndarray) -> Subgroup:
            found = scored(EVENT, members)
            return {
                "by": by,
                "group": label,
                "patients": int(members.sum()),
                "events": int(cohort.event[members].sum()),
                "average": found["average"] if found else None,
                "landmarks": found["landmarks"] if found else [],
            }

        result = {
            **self.origin,
            "format_version": FORMAT_VERSION,
            "spec": study.spec.to_dict(),
            "time_unit": cohort.time_unit,
            "horizon": study.horizon,
            "patients": len(cohort),
            "events": int(cohort.event.sum()),
            "seed": self.seed,
            "cautions": list(self.cautions),
            "resamples": resamples,
            **cast(Scored, scored(EVENT, everyone)),
            "competing_causes": list(cohort.competing),
            "competing": {
                name: found
                for name, cause in self._competing.items()
                if (found := scored(cause, everyone))
            },
            "subgroups": [
                subgroup(by, label, members)
                for by, groups in study.subgroups.items()
                for label, members in groups.items()
            ],
        }
        return cast(Result, result)

    @property
    def _competing(self) -> dict[str, int]:
        """The competing causes that the model forecasts."""
        return {
            name: cause
            for cause, name in enumerate(self.study.cohort.competing, EVENT + 1)
            if any(np.isfinite(each.chances[MODEL][cause]).any() for each in self.landmarks)
        }


@dataclass(frozen=True)
class Paired:
    patients: int
    briers: tuple[float, float]
    difference: Estimate  # the first's Brier score less the second's


def paired_brier(first: pd.DataFrame, second: pd.DataFrame, seed: int = 0) -> Paired | None:
    """Two of `HeldOut.to_frame` on the forecasts that they share. None if they share too few."""
    same = ["id", "at", "horizon", "outcome", "time"]
    both = first[[*same, "risk"]].merge(second[[*same, "risk"]], on=same)
    both["patient"], ids = pd.factorize(both["id"])
    landmarks = []
    for at, rows in both.groupby("at"):
        outcome = rows["outcome"]
        cause = np.select([outcome == HAD_EVENT, outcome.str.startswith(COMPETING)], [1, 2], 0)
        outcomes = Outcomes(rows["time"].to_numpy(), cause, (outcome == SURVIVED).to_numpy())
        if not (
            risk_set := RiskSet(cast(float, at), rows["patient"].to_numpy(), outcomes)
        ).obstacle:
            landmarks.append((risk_set, rows[["risk_x", "risk_y"]].to_numpy().T))
    if not landmarks:
        return None

    def measure(counts: np.ndarray) -> np.ndarray:
        briers = []
        for risk_set, risks in landmarks:
            weights = risk_set.outcomes.weights(counts.take(risk_set.patients, axis=1))
            briers.append([brier(risk_set.outcomes, risk, weights) for risk in risks])
        return np.mean(briers, axis=0)

    own, other = np.hstack(list(resampled(measure, len(ids), resamples_for(len(ids)), seed)))
    return Paired(len(ids), (float(own[0]), float(other[0])), interval(own - other))


def _sparse(risk_set: RiskSet, unit: str) -> str | None:
    events, survivors = risk_set.outcomes.died.sum(), risk_set.outcomes.survived.sum()
    if min(events, survivors) >= ADVISED_OUTCOMES:
        return None
    few = "events" if events <= survivors else "patients followed to the horizon"
    return (
        f"Landmark {risk_set.landmark:g} ({unit}) has few {few} ({min(events, survivors)}), "
        "so its scores and their intervals are rough."
    )

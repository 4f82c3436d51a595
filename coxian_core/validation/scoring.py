"""From every forecaster's risks to scores with intervals, as plain data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coxian_core.data.spec import Progress
from coxian_core.validation.landmarks import RiskSet
from coxian_core.validation.metrics import Ranking, brier, calibration, weighted_mean

MODEL = "model"
RESAMPLES = 1000
LARGE_COHORT, LARGE_COHORT_RESAMPLES = 10_000, 200  # its intervals are narrow in any case
BATCH = 200_000  # patients times resamples at once


@dataclass(frozen=True, eq=False)
class Forecasts:
    """Every forecaster's risks (m,) for the same patients at one landmark."""

    risk_set: RiskSet
    risks: Mapping[str, np.ndarray]
    groups: Mapping[str, np.ndarray]  # (m,) patients in one group were forecast by one fit


def score(
    landmarks: Sequence[Forecasts], patients: int, seed: int, progress: Progress
) -> dict[str, Any]:
    """Scores at each landmark and their mean over landmarks, with 95% percentile intervals.

    One resample of the cohort's patients serves every landmark and forecaster, so differences
    are paired. The censoring weights are estimated afresh in each; the forecasts stay fixed.
    """
    scorers = [_Scorer(forecasts) for forecasts in landmarks]
    resamples = RESAMPLES if patients <= LARGE_COHORT else LARGE_COHORT_RESAMPLES

    def measure(counts: np.ndarray) -> np.ndarray:
        return np.array([scorer.measure(counts) for scorer in scorers])

    generator, size = np.random.default_rng(seed), max(1, BATCH // patients)
    samples = [measure(np.ones((1, patients)))]
    for done in range(0, resamples, size):
        progress(done / resamples, "Working out the intervals")
        drawn = generator.integers(patients, size=(min(size, resamples - done), patients))
        samples.append(
            measure(np.array([np.bincount(r, minlength=patients) for r in drawn], float))
        )
    values = np.concatenate(samples, axis=2)  # (landmarks, measures, the cohort and each resample)
    # The mean is over the same landmarks in every resample: those where the cohort has the score.
    counted = ~np.isnan(values[..., :1])
    mean = np.where(counted, values, 0).sum(axis=0) / np.where(
        counted.any(0), counted.sum(0), np.nan
    )
    names = list(landmarks[0].risks)
    return {
        "resamples": resamples,
        "average": _described(mean, names),
        "landmarks": [
            _counts(forecasts.risk_set)
            | _described(own, names)
            | {"calibration": calibration(forecasts.risk_set.outcomes, forecasts.risks[MODEL])}
            for forecasts, own in zip(landmarks, values, strict=True)
        ],
    }


class _Scorer:
    def __init__(self, forecasts: Forecasts) -> None:
        self.risk_set, self.risks = forecasts.risk_set, forecasts.risks
        self.rankings = [
            Ranking(self.risk_set.outcomes, risk, forecasts.groups[name])
            for name, risk in self.risks.items()
        ]

    def measure(self, cohort_counts: np.ndarray) -> list[np.ndarray]:
        """Each (B,): observed risk, the model's mean risk, every Brier score, then every AUC."""
        outcomes, counts = (
            self.risk_set.outcomes,
            cohort_counts.take(self.risk_set.patients, axis=1),
        )
        weights = outcomes.weights(counts)
        return [
            weighted_mean(weights, outcomes.died * 1.0),
            weighted_mean(counts, self.risks[MODEL]),
            *(brier(outcomes, risk, weights) for risk in self.risks.values()),
            *(ranking.auc(weights) for ranking in self.rankings),
        ]


def _counts(risk_set: RiskSet) -> dict[str, Any]:
    return {
        "landmark": risk_set.landmark,
        "at_risk": len(risk_set.patients),
        "events": int(risk_set.outcomes.died.sum()),
        "censored": int(risk_set.outcomes.censored.sum()),
    }


def _described(measures: np.ndarray, names: list[str]) -> dict[str, Any]:
    """Each difference is the model's score less the comparator's."""
    observed, predicted = measures[:2]
    scores: dict[str, dict[str, Any]] = {name: {} for name in names}
    for kind, rows in zip(("brier", "auc"), np.split(measures[2:], 2), strict=True):
        for name, row in zip(names, rows, strict=True):
            scores[name][kind] = _interval(row)
            if name != MODEL:
                scores[name][f"{kind}_difference"] = _interval(rows[names.index(MODEL)] - row)
    return {
        "observed_risk": _interval(observed),
        "predicted_risk": _interval(predicted),
        "risk_difference": _interval(predicted - observed),
        "scores": scores,
    }


def _interval(values: np.ndarray) -> dict[str, float] | None:
    """From the cohort's value and then the resamples'. None if there is no such score."""
    if np.isnan(values[0]):
        return None
    lower, upper = np.nanquantile(values, [0.025, 0.975]).tolist()
    return {"estimate": float(values[0]), "lower": lower, "upper": upper}

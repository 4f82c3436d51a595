"""From every forecaster's risks of one cause to scores with intervals."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from coxian_core.data.spec import Progress
from coxian_core.validation import decisions
from coxian_core.validation.calibration import Calibration, in_groups
from coxian_core.validation.landmarks import RiskSet
from coxian_core.validation.metrics import (
    Ranking,
    brier,
    interval,
    intervals,
    ratio,
    weighted_mean,
    with_width,
)
from coxian_core.validation.result import LAST_RESULT, MODEL, Landmark, Measures, Scored, Scores

RESAMPLES = 1000
LARGE_COHORT, LARGE_COHORT_RESAMPLES = 10_000, 200  # its intervals are narrow in any case
BATCH = 200_000  # patients times resamples at once

Samples = dict[str, np.ndarray]  # by measure; the first axis is the cohort, then each resample


@dataclass(frozen=True, eq=False)
class Forecasts:
    """Every forecaster's risks (m,) for the same patients at one landmark."""

    risk_set: RiskSet
    risks: Mapping[str, np.ndarray]
    groups: Mapping[str, np.ndarray]  # (m,) patients in one group were forecast by one fit

    def among(self, members: np.ndarray) -> Forecasts:
        """Those under this mask of the cohort, numbered as if they were the whole of it."""
        keep = members[self.risk_set.patients]
        some = self.risk_set.take(keep)
        return Forecasts(
            RiskSet(some.landmark, members.cumsum()[some.patients] - 1, some.outcomes),
            {name: risk[keep] for name, risk in self.risks.items()},
            {name: groups[keep] for name, groups in self.groups.items()},
        )


def resamples_for(patients: int) -> int:
    return RESAMPLES if patients <= LARGE_COHORT else LARGE_COHORT_RESAMPLES


def resampled(
    measure: Callable[[np.ndarray], object], patients: int, resamples: int, seed: int
) -> Iterator:
    """`measure` of the cohort's counts (1, n), and then of each batch of resamples' (B, n)."""
    generator, size = np.random.default_rng(seed), max(1, BATCH // patients)
    yield measure(np.ones((1, patients)))
    for done in range(0, resamples, size):
        drawn = generator.integers(patients, size=(min(size, resamples - done), patients))
        yield measure(np.array([np.bincount(row, minlength=patients) for row in drawn], float))


def score(
    landmarks: Sequence[Forecasts], patients: int, resamples: int, seed: int, progress: Progress
) -> Scored:
    """Scores at each landmark and their mean over landmarks, with 95% percentile intervals.

    One resample of the cohort's patients serves every landmark and forecaster, so differences
    are paired. The censoring weights are estimated afresh in each; the forecasts stay fixed.
    """
    scorers, batches, done = [_Scorer(forecasts) for forecasts in landmarks], [], 0
    for batch in resampled(lambda n: [s.measure(n) for s in scorers], patients, resamples, seed):
        progress(done / resamples, "Working out the intervals")
        batches.append(batch)
        done += len(batch[0]["observed"])
    samples = [
        {name: np.concatenate([batch[name] for batch in own]) for name in own[0]}
        for own in zip(*batches, strict=True)
    ]
    mean = {name: _mean([own[name] for own in samples]) for name in samples[0] if name != "curve"}
    at_risk = float(np.mean([len(each.risk_set.patients) for each in landmarks]))
    return {
        "average": _measures(mean, list(landmarks[0].risks), at_risk),
        "landmarks": [scorer.described(own) for scorer, own in zip(scorers, samples, strict=True)],
    }


class _Scorer:
    def __init__(self, forecasts: Forecasts) -> None:
        self.risk_set, self.risks = forecasts.risk_set, forecasts.risks
        outcomes = self.risk_set.outcomes
        self.rankings = [
            Ranking(outcomes, risk, forecasts.groups[name]) for name, risk in self.risks.items()
        ]
        self.calibration = Calibration(outcomes, self.risks[MODEL])
        self.flagging = {
            name: decisions.Flagging(outcomes, self.risks[name]) for name in (MODEL, LAST_RESULT)
        }

    def measure(self, cohort_counts: np.ndarray) -> Samples:
        outcomes = self.risk_set.outcomes
        counts = cohort_counts.take(self.risk_set.patients, axis=1)
        weights = outcomes.weights(counts)
        return {
            "observed": weighted_mean(weights, outcomes.died * 1.0),
            "predicted": weighted_mean(counts, self.risks[MODEL]),
            "brier": np.column_stack([brier(outcomes, r, weights) for r in self.risks.values()]),
            "auc": np.column_stack([ranking.auc(weights) for ranking in self.rankings]),
            "line": np.column_stack(
                [self.calibration.intercept(weights), self.calibration.slope(weights)]
            ),
            "curve": self.calibration.curve(weights),
            "flagged": self.flagging[MODEL].shares(counts).sum(axis=1),
            **{name: flagging.shares(weights) for name, flagging in self.flagging.items()},
        }

    def described(self, samples: Samples) -> Landmark:
        outcomes = self.risk_set.outcomes
        curve = zip(self.calibration.predicted.tolist(), intervals(samples["curve"]), strict=True)
        return {
            "landmark": self.risk_set.landmark,
            "at_risk": len(outcomes),
            "events": int(outcomes.died.sum()),
            "competing_events": int(outcomes.competed.sum()),
            "censored": int(outcomes.censored.sum()),
            **_measures(samples, list(self.risks), len(outcomes)),
            "calibration": in_groups(outcomes, self.risks[MODEL]),
            "calibration_curve": [{"predicted": x, "observed": y} for x, y in curve if y],
        }


def _mean(landmarks: Sequence[np.ndarray]) -> np.ndarray:
    """Over the same landmarks in every resample: those where the cohort has the measure."""
    values = np.array(landmarks)
    counted = ~np.isnan(values[:, :1])
    return ratio(np.where(counted, values, 0).sum(axis=0), counted.sum(axis=0))


def _measures(samples: Samples, names: list[str], at_risk: float) -> Measures:
    observed, predicted = samples["observed"], samples["predicted"]
    briers, aucs, own = samples["brier"], samples["auc"], names.index(MODEL)
    auc, auc_difference = intervals(aucs), intervals(aucs[:, [own]] - aucs)
    rarer = at_risk * min(observed[0], 1 - observed[0])
    scores: dict[str, Scores] = {}
    for k, name in enumerate(names):
        scores[name] = {"brier": interval(briers[:, k]), "auc": with_width(auc[k], rarer)}
        if name != MODEL:
            scores[name]["brier_difference"] = interval(briers[:, own] - briers[:, k])
            scores[name]["auc_difference"] = auc_difference[k]
    intercept, slope = intervals(samples["line"])
    return {
        "observed_risk": interval(observed),
        "predicted_risk": interval(predicted),
        "risk_difference": interval(predicted - observed),
        "scores": scores,
        "calibration_intercept": intercept,
        "calibration_slope": slope,
        "thresholds": decisions.described(
            samples["flagged"], samples[MODEL], samples[LAST_RESULT], observed, at_risk
        ),
    }

"""A patient's chances from today, given their results so far. Any fitted model will do.

P(T > u | alive at s, results) = E[S(u | b)] / E[S(s | b)],  b given the results up to s
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from coxian_core import bands, incidence
from coxian_core.clocks import Clocks
from coxian_core.data.cohort import Cohort, require_cohort
from coxian_core.data.eligibility import can_forecast, usable_results
from coxian_core.errors import InputError
from coxian_core.frozen import Frozen
from coxian_core.model import NUDGE, FittedModel

BATCH = 700_000  # patients times horizons times nodes at once, which bounds the memory
LATEST = 10**12  # far past any follow-up, and far short of overflow


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Frozen):
    """For n patients at T times ahead. `survival`, `risk` and `competing_risk` add to 1.

    Without a band, its ends are NaN. So is every figure of a patient whose values overflow.
    """

    ids: np.ndarray  # (n,)
    at: np.ndarray  # (n,)
    results: np.ndarray  # (n,) how many were used
    multiplier: np.ndarray  # (n,) of the event's rates at `at`, at the predicted deviations
    survival: np.ndarray  # (n, T) free of every modelled event from `at` to `at + ahead`
    lower: np.ndarray  # (n, T) 95%, for the uncertainty in b and in the parameters
    upper: np.ndarray
    risk: np.ndarray  # (n, T) of the event, before any competing one
    risk_lower: np.ndarray
    risk_upper: np.ndarray
    hazard: np.ndarray  # (n, T) of the event
    cumulative_hazard: np.ndarray  # (n, T) of the event, since `at`
    risks: Mapping[str, np.ndarray]  # (n, T) of each competing event
    ahead: np.ndarray  # (T,)

    def __repr__(self) -> str:
        return f"<Forecast of {len(self.ids):,} patients at {len(self.ahead):,} times ahead>"

    @property
    def competing_risk(self) -> np.ndarray:
        return sum(self.risks.values(), 0 * self.risk)

    def to_frame(self) -> pd.DataFrame:
        """A row for each patient and time ahead. It starts with the columns of risks.csv."""

        def column(name: str) -> np.ndarray:
            values = getattr(self, name)
            return values.ravel() if values.ndim == 2 else values.repeat(len(self.ahead))

        names = ["survival", "lower", "upper", "multiplier", "risk", "competing_risk", "results"]
        names += ["risk_lower", "risk_upper", "hazard", "cumulative_hazard"]
        keys = {
            "id": column("ids"),
            "at": column("at"),
            "horizon": np.tile(self.ahead, len(self.ids)),
        }
        return pd.DataFrame(keys | {name: column(name) for name in names})

    def among(self, able: np.ndarray, everyone: Cohort, at: np.ndarray) -> Forecast:
        """With a row of NaN for each of `everyone` who is not under the mask."""

        def spread(values: np.ndarray) -> np.ndarray:
            whole = np.full((len(able), *values.shape[1:]), np.nan)
            whole[able] = values
            return whole

        figures: dict[str, Any] = {
            f.name: spread(getattr(self, f.name)) for f in fields(self)[3:-2]
        }
        risks = {name: spread(risk) for name, risk in self.risks.items()}
        ids, results = everyone.ids.copy(), everyone.counts.copy()
        return replace(self, ids=ids, at=at.copy(), results=results, risks=risks, **figures)


@dataclass(frozen=True, eq=False)
class PhaseOutlook(Frozen):
    """Phases are a statistical description, not clinical stages."""

    occupancy: np.ndarray  # (T, phases) chance of being in each; the rest have had an event
    expected_time: np.ndarray  # (T, phases) in each, from `at` to `at + ahead`

    @property
    def given_alive(self) -> np.ndarray:
        return self.occupancy / self.occupancy.sum(axis=1, keepdims=True).clip(1e-300)


class _Grid(NamedTuple):
    """The times at which clocks are read: any knots that competing events need, then `ahead`."""

    times: np.ndarray
    previous: np.ndarray  # the knot from which each steps
    asked: slice

    @classmethod
    def of(cls, model: FittedModel, ahead: np.ndarray) -> _Grid:
        if not model.competing:
            return cls(ahead, np.empty(0, int), slice(None))
        knots = incidence.knots(
            max(model.scope.until(0) - model.origin, 0) or 1.0, ahead.max(initial=0)
        )
        times = np.append(knots, ahead)
        return cls(times, np.searchsorted(knots, times).clip(1) - 1, slice(len(knots), None))

    def risks(self, cumulative: np.ndarray) -> np.ndarray:
        """Each cause's risk, from its cumulative hazard (K, n, T, J)."""
        return incidence.shared_out(cumulative, -np.expm1(-cumulative.sum(axis=0)), self.previous)

    def banded(self, cumulative: np.ndarray) -> list[np.ndarray]:
        """-log of survival (n, T, J), and with competing events -log of one less the risk."""
        if len(cumulative) == 1:
            return [cumulative[0]]
        risk = self.risks(cumulative)[0, :, self.asked]
        return [cumulative.sum(axis=0)[:, self.asked], -np.log1p(-risk.clip(0, 1 - 1e-15))]


def forecast(
    model: FittedModel,
    cohort: Cohort,
    at: ArrayLike,
    ahead: ArrayLike,
    band: bool = True,
    shift: np.ndarray | None = None,
) -> Forecast:
    """Forecast patients taken to be alive at `at` (one time, or one each). Outcomes are not read.

    `ahead` (T,) counts from `at`. `shift` moves `model.levers`, for a what-if.
    """
    cohort, today = known_by(model, cohort, at)
    steps, causes = _horizons(ahead), len(model.causes)
    grid, moves = _Grid.of(model, steps), _moves(model, shift, len(cohort))
    curves = np.full((7 + causes, len(cohort), len(steps)), np.nan)
    multiplier = np.empty(len(cohort))
    for some, history in _batches(model, cohort, today, grid, moves):
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            clocks = model.clocks(history)
            weights, (cumulative, hazard) = clocks.weights[:, None], clocks.hazards(grid.times)
            curves[4:, some] = _averaged(weights, cumulative, hazard[0], grid)
            if band:
                curves[:4, some] = _bands(model, history, weights, cumulative, grid)
            multiplier[some] = np.exp(sum(model.drivers(history).values()))
    order = np.argsort(steps)  # rounding alone could make a curve turn back
    rising = np.arange(len(curves)) != 4
    curves[np.ix_(rising, np.arange(len(cohort)), order)] = np.maximum.accumulate(
        curves[rising][..., order], axis=2
    )
    lost = ~(np.isfinite(curves[4:]).all(axis=(0, 2)) & np.isfinite(multiplier) & (multiplier > 0))
    curves[:, lost], multiplier[lost] = np.nan, np.nan
    most, least, most_risk, least_risk, hazard, own, total, risk, *others = curves
    survival = np.exp(-total)
    return Forecast(
        ids=cohort.ids.copy(),
        at=today,
        results=cohort.counts.copy(),
        multiplier=multiplier,
        survival=survival,
        lower=np.minimum(np.exp(-most), survival),
        upper=np.maximum(np.exp(-least), survival),
        risk=risk,
        risk_lower=np.minimum(-np.expm1(-least_risk), risk),
        risk_upper=np.maximum(-np.expm1(-most_risk), risk),
        hazard=hazard,
        cumulative_hazard=own,
        risks=dict(zip(model.competing, others, strict=True)),
        ahead=steps,
    )


def forecaster(
    model: FittedModel, cohort: Cohort, at: ArrayLike, ahead: ArrayLike
) -> Callable[[FittedModel], np.ndarray]:
    """(3, n, T) risk, hazard and survival, under the model or one of its `neighbours`.

    The results are read once, which with many markers is nearly all of a forecast's work.
    """
    grid = _Grid.of(model, _horizons(ahead))
    histories = [history for _, history in _batches(model, *known_by(model, cohort, at), grid)]

    def curves(clocks: Clocks) -> list[np.ndarray]:
        cumulative, hazards = clocks.hazards(grid.times)
        hazard, _, total, risk, *_ = _averaged(
            clocks.weights[:, None], cumulative, hazards[0], grid
        )
        return [risk, hazard, np.exp(-total)]

    @np.errstate(over="ignore", invalid="ignore", divide="ignore")
    def under(near: FittedModel) -> np.ndarray:
        return np.concatenate([curves(near.clocks(history)) for history in histories], axis=1)

    return under


def drivers(
    model: FittedModel, cohort: Cohort, at: ArrayLike, shift: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """The factors (n,) of each marker's level and trend and of each risk covariate.

    Their product is the forecast's multiplier.
    """
    known, today = known_by(model, cohort, at)
    logs = model.drivers(model.prepare(known, today, _moves(model, shift, len(known))))
    with np.errstate(over="ignore"):
        return {term: np.exp(part) for term, part in logs.items()}


def lever_positions(model: FittedModel, cohort: Cohort, at: ArrayLike) -> np.ndarray:
    """(n, levers): where each patient's results up to `at` put `model.levers`."""
    if not model.levers:
        return np.empty((len(cohort), 0))
    return model.lever_positions(model.prepare(*known_by(model, cohort, at)))


def phase_outlook(
    model: FittedModel,
    patient: Cohort,
    at: float,
    ahead: ArrayLike,
    shift: np.ndarray | None = None,
) -> PhaseOutlook:
    """Where one patient alive at `at` will be among the event's phases, averaged over b."""
    steps = _horizons(ahead)
    clocks = model.clocks(model.prepare(*known_by(model, patient, at), _moves(model, shift, 1)))
    clocks = clocks.take(np.array([0]), clocks.weights[0] > 1e-6)

    # Simpson's rule between knots that crowd toward today, where a brief phase empties.
    knots = np.union1d(steps, steps.max(initial=0.0) * np.append(0.0, np.geomspace(1e-3, 1, 12)))
    grid = np.append(np.column_stack([knots[:-1], (knots[:-1] + knots[1:]) / 2]), knots[-1])
    alive = clocks.weights * np.exp(-clocks.hazards(grid)[0].sum(axis=0)[0])
    shares = model.baseline.phase_probabilities(clocks.baseline_times(grid[None])[0])
    occupancy = np.einsum("tj,tjk->tk", alive, shares)
    areas = (occupancy[:-1:2] + 4 * occupancy[1::2] + occupancy[2::2]) * np.c_[np.diff(knots)] / 6
    spent = np.vstack([np.zeros(model.phases), areas.cumsum(axis=0)])
    place = np.searchsorted(knots, steps)
    return PhaseOutlook(occupancy[::2][place], spent[place])


def known_by(model: FittedModel, cohort: Cohort, at: ArrayLike) -> tuple[Cohort, np.ndarray]:
    """The usable results up to `at`, and `at` for each patient."""
    today = forecast_times(model, cohort, at)
    cohort = usable_results(cohort.up_to(today), model.spec)
    if not (able := can_forecast(cohort, model.spec)).all():
        raise InputError(
            f"Patient {cohort.ids[able.argmin()]} has no result by then with every covariate that "
            "the model needs. Add a result, or fill in the covariates."
        )
    return cohort, today


def forecast_times(model: FittedModel, cohort: Cohort, at: ArrayLike) -> np.ndarray:
    """(n,) `at`, once it and the cohort are known to suit the model."""
    require_cohort(cohort)
    if cohort.time_unit != model.time_unit:
        raise InputError(
            f"The model counts time in {model.time_unit} and these results in "
            f"{cohort.time_unit}. Convert them to {model.time_unit}."
        )
    times = np.array(at, dtype=float, ndmin=1)
    signed = model.origin < 0
    if not ((np.abs(times) <= LATEST) & ((times >= 0) | signed)).all():
        least = "" if signed else " of zero or more"
        raise InputError(f"The time of a forecast must be a number{least}, up to {LATEST:,}.")
    if times.shape not in ((1,), (len(cohort),)):
        raise InputError("Give one time for the forecasts, or one for each patient.")
    return np.broadcast_to(times, len(cohort)).copy()


def _horizons(values: ArrayLike) -> np.ndarray:
    times = np.array(values, dtype=float, ndmin=1)
    if times.ndim > 1:
        raise InputError("Give the horizons as one list, which holds for every patient.")
    if not ((times >= 0) & (times <= LATEST)).all():
        raise InputError(
            f"A forecast's horizon must be a number of zero or more, up to {LATEST:,}."
        )
    return times


def _moves(model: FittedModel, shift: ArrayLike | None, patients: int) -> np.ndarray | None:
    """(n, levers), from one row for everyone or one each."""
    if shift is None:
        return None
    moves, size = np.array(shift, dtype=float, ndmin=2), len(model.levers)
    if moves.shape not in ((1, size), (patients, size)) or not np.isfinite(moves).all():
        raise InputError(f"A shift needs a number for each of the model's {size} levers.")
    return np.broadcast_to(moves, (patients, size))


def _batches(
    model: FittedModel,
    cohort: Cohort,
    today: np.ndarray,
    grid: _Grid,
    moves: np.ndarray | None = None,
) -> Iterator[tuple[slice, Any]]:
    """Some patients at a time, and their history."""
    size = max(1, BATCH // ((len(grid.times) + 1) * len(model.causes) * model.node_count))
    for first in range(0, len(cohort), size):
        some = slice(first, first + size)
        patients = cohort if len(cohort) <= size else cohort.take(np.arange(len(cohort))[some])
        yield some, model.prepare(patients, today[some], None if moves is None else moves[some])


def _averaged(
    weights: np.ndarray, cumulative: np.ndarray, hazard: np.ndarray, grid: _Grid
) -> np.ndarray:
    """(3 + K, n, T): the event's hazard and cumulative hazard, -log survival, and each risk.

    The causes are combined at each node, before the nodes are averaged.
    """
    each = cumulative.sum(axis=0)
    least = each.min(axis=2, where=weights > 0, initial=np.inf, keepdims=True)
    alive = weights * np.exp((least - each).clip(max=0))
    total = (least[..., 0] - np.log(alive.sum(axis=2))).clip(0) * (grid.times > 0)
    own, risks = total, -np.expm1(-total)[None]
    if len(cumulative) > 1:
        risks = (grid.risks(cumulative) * weights).sum(axis=3)
        own = incidence.shared_out(risks, total, grid.previous)[0]
    hazard = (alive * hazard).sum(axis=2) / alive.sum(axis=2)
    return np.array([hazard, own, total, *risks])[..., grid.asked]


def _bands(
    model: FittedModel, history: Any, weights: np.ndarray, cumulative: np.ndarray, grid: _Grid
) -> np.ndarray:
    """(4, n, T): the greatest and least of -log survival, and of -log of one less the risk."""

    def rough(clocks: Clocks) -> np.ndarray:
        parts = np.array(grid.banded(clocks.hazards(grid.times)[0]))
        return np.log((clocks.weights[:, None] * parts).sum(axis=3) + bands.FLOOR)

    found = map(rough, model.variations(history))
    centre = next(found)
    variances = sum((((near - centre) / NUDGE) ** 2 for near in found), 0 * centre)
    pairs = zip(grid.banded(cumulative), variances, strict=True)
    ends = [bands.limits(weights, part, variance) for part, variance in pairs]
    return np.concatenate([ends[0], ends[-1]]) * (grid.times[grid.asked] > 0)

"""The fitted transplant model. A patient's level is a = -kappa log b - w'zeta, with no drift."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import polygamma

from coxian_core.clocks import Clocks
from coxian_core.data.cohort import Cohort
from coxian_core.data.design import Design
from coxian_core.data.spec import ModelSpec
from coxian_core.data.stored import numbers
from coxian_core.estimands import Estimand
from coxian_core.model import FittedModel, MarkerPath
from coxian_core.transplant import frailty_nodes as k
from coxian_core.transplant.integration import FORECAST, ROUGH, SCAN, Records
from coxian_core.transplant.parameters import Layout, Parameters, rough_moments
from coxian_core.transplant.paths import expected_path

FEWEST_FOLLOWED = 10  # patients with results after a transplant, for its terms to be estimated
BATCH = 2500  # patients whose nodes are held at once
_RISK_SYMBOLS = ("gamma1", "theta", "kappa")


@dataclass(frozen=True)
class Transplants:
    """What the model's cohort showed of transplants."""

    count: int = 0
    rate: float = 0.0  # for each unit of time spent waiting
    followed_for: float | None = None  # how long after one the results reach; None if too few do

    @classmethod
    def of(cls, cohort: Cohort) -> Transplants:
        """Of a cohort as `eligible` leaves it."""
        transplanted = ~np.isnan(cohort.transplant_time)
        since = (cohort.times[cohort.offsets[1:] - 1] - cohort.transplant_time)[transplanted]
        longest = np.sort(since[since > 0])[-FEWEST_FOLLOWED:]
        waited = (cohort.follow_up - cohort.entry).clip(0).sum()
        seen = (transplanted & (cohort.follow_up > cohort.entry)).sum()
        return cls(
            int(transplanted.sum()),
            float(seen / waited) if waited else 0.0,
            float(longest[:2].mean()) if len(longest) == FEWEST_FOLLOWED else None,
        )


@dataclass(frozen=True)
class Comparator:
    """The marker and survival fitted separately, with one phase. Keys are parameter names."""

    estimates: Mapping[str, float]
    standard_errors: Mapping[str, float | None]
    log_likelihood: float | None
    aic: float | None
    converged: bool


class History(NamedTuple):
    records: Records  # the results before any transplant
    placing: np.ndarray  # of the nodes, given those results; its first columns are r1 and r2
    effects: np.ndarray  # (2, n) the predicted r1 and r2
    at: np.ndarray  # (n,)


@dataclass(frozen=True, eq=False, repr=False)
class TransplantModel(FittedModel):
    """`layout` names its own estimates. Forecasts are of survival without a transplant."""

    transplants: Transplants = field(default_factory=Transplants)
    comparator: Comparator | None = None

    @cached_property
    def layout(self) -> Layout:
        after = self.transplants.followed_for is not None
        return Layout.of(self.spec, self.design, self.time_unit, after)

    @cached_property
    def parameters(self) -> Parameters:
        return self.layout.parameters(self.own_estimates)

    @property
    def symbols(self) -> dict[str, float]:
        """beta1 to beta4, scale1 to scale4, gamma1, theta, kappa...: estimated or held fixed."""
        named = self.layout.completed(self.layout.split(self.own_estimates)[1])
        return {symbol: float(value) for symbol, value in named.items()}

    @property
    def own_estimands(self) -> list[Estimand]:
        return self.layout.estimands

    @property
    def average_clock(self) -> tuple[float, float]:
        return 0.0, 0.0

    def _prepare(self, cohort: Cohort, at: np.ndarray, shift: np.ndarray | None) -> History:
        """Also finds where each patient's effects lie, which serves nearby estimates too."""
        records = Records.of(cohort, self.spec, self.design, after=False)
        placing, effects = records.unplaced(self.parameters), np.empty((2, len(cohort)))
        for first in range(0, len(cohort), BATCH):
            some = slice(first, first + BATCH)
            batch = replace(records, ranges=records.ranges[some], w=records.w[:, some])
            start, table = np.zeros(len(batch.ranges)), self.baseline.table
            nodes = batch.nodes(self.parameters, table, start, SCAN.before, placing[some])
            effects[:, some] = (nodes[[k.R1, k.R2]] * nodes[k.WEIGHT]).sum(axis=2)
        return History(records, placing, effects, at.clip(0))

    def central_clocks(self, history: History) -> tuple[np.ndarray, np.ndarray]:
        level = -self._log_power(*history.effects)
        return level - self.parameters.zeta @ history.records.w, np.zeros(len(level))

    def clocks(self, history: History) -> Clocks:
        return self._clocks(history, self.nodes(history, FORECAST))

    def rough_clocks(self, history: History) -> Clocks:
        table, at, rule = self.baseline.table, history.at, ROUGH.before
        nodes = history.records.nodes(self.parameters, table, at, rule, history.placing, moves=0)
        return self._clocks(history, nodes)

    def nodes(self, history: History, rule: np.ndarray) -> np.ndarray:
        """(COLUMNS, n, J) over r1 and r2, given survival so far; see frailty_nodes.py."""
        table, placing = self.baseline.table, history.placing.copy()
        return history.records.nodes(self.parameters, table, history.at, rule, placing)

    def cohort_clocks(self, cohort: Cohort) -> Clocks:
        """b is Gamma(1 / theta, 1 / theta), here by the trapezoid rule in log b."""
        shape = 1 / self.symbols["theta"]
        mean, spread = rough_moments(shape)
        log_frailty = mean + spread * np.linspace(-9, 5, 57)
        risk = self.parameters.zeta @ self.design.risks(cohort)
        level = -self.symbols["kappa"] * log_frailty - risk[:, None]
        log_weight = shape * (log_frailty - np.exp(log_frailty) + 1)
        return self._resumed(level, log_weight + 0 * level, cohort.entry - self.origin)

    def drivers(self, history: History) -> dict[str, np.ndarray]:
        """The frailty adds the two effects, so each gets the mean of its part alone and last."""
        (r1, r2), name = history.effects, self.spec.markers[0]
        whole, apart = self._log_power(r1, r2), self._log_power(r1, 0) - self._log_power(0, r2)
        parts = {f"{name}: level": (whole + apart) / 2, f"{name}: trend": (whole - apart) / 2}
        return parts | self.design.by_risk_covariate(
            self.parameters.zeta[:, None] * history.records.w
        )

    def _marker_paths(self, patient: Cohort, times: np.ndarray) -> dict[str, MarkerPath]:
        """With the jump at the patient's transplant, if there was one by their last result."""
        done = patient.transplant_time[0] <= patient.times.max(initial=0.0)
        when = float(patient.transplant_time[0]) if done and self.layout.after else None
        return {self.spec.markers[0]: self.path_from_origin(patient, times, when)}

    def path_from_origin(
        self, patient: Cohort, times: np.ndarray, transplant: float | None
    ) -> MarkerPath:
        """`outlook.marker_path`, with every time counted from the origin."""
        reach = self.transplants.followed_for
        return expected_path(
            self.spec,
            self.layout,
            self.parameters,
            self.baseline,
            patient,
            times,
            transplant,
            reach,
        )

    def describe(self) -> dict[str, Any]:
        layout, symbols, name = self.layout, self.symbols, self.spec.markers[0]
        level = dict(zip(layout.level_terms, self.parameters.alpha.tolist(), strict=True))
        zeta = dict(zip(self.design.risk_terms, self.parameters.zeta.tolist(), strict=True))
        scales = np.array([symbols[f"scale{j}"] for j in layout.effects])
        variances = polygamma(1, self.parameters.values[k.SHAPE :][: len(scales)])
        return {
            "markers": [
                {
                    "name": name,
                    "log_scale": name in self.spec.log_markers,
                    "log_likelihood": None,
                    "fixed_effects": {
                        **{f"long-run level: {term}": value for term, value in level.items()},
                        **{f"beta{j}": symbols[f"beta{j}"] for j in layout.effects},
                    },
                    "scales": scales.tolist(),
                    "covariance": np.diag(scales**2 * variances).tolist(),
                    "residual_variance": symbols["residual_variance"],
                }
            ],
            "survival": {
                "alpha": [],
                **{symbol: symbols[symbol] for symbol in _RISK_SYMBOLS},
                "zeta": zeta,
            },
        }

    def own_fields(self) -> dict[str, Any]:
        comparator = self.comparator and asdict(self.comparator)
        return {
            "link": "frailty",
            "transplants": asdict(self.transplants),
            "comparator": comparator,
        }

    @classmethod
    def read(cls, described: dict[str, Any], spec: ModelSpec, design: Design) -> np.ndarray:
        (marker,), survival = described["markers"], described["survival"]
        layout = Layout.of(spec, design, "years", after=len(marker["scales"]) > 2)
        fixed = marker["fixed_effects"]
        named = {**fixed, **survival, "residual_variance": marker["residual_variance"]}
        named |= {f"scale{j}": scale for j, scale in enumerate(marker["scales"], 1)}
        if not (0 < named["gamma1"] < 1 and min(named["theta"], named["residual_variance"]) > 0):
            raise ValueError("variances")
        alpha = [fixed[f"long-run level: {term}"] for term in layout.level_terms]
        return layout.join(alpha, named, [-survival["zeta"][term] for term in design.risk_terms])

    @classmethod
    def read_fields(cls, stored: dict[str, Any], spec: ModelSpec, design: Design) -> dict[str, Any]:
        comparator = stored["comparator"] and Comparator(**stored["comparator"])
        transplants = Transplants(**stored["transplants"])
        numbers([transplants.count, transplants.rate, transplants.followed_for or 0])
        return {"transplants": transplants, "comparator": comparator}

    def _log_power(self, r1: Any, r2: Any) -> np.ndarray:
        """kappa log b."""
        gamma, kappa = self.parameters.values[[k.GAMMA, k.KAPPA]]
        return kappa * np.logaddexp(np.log(gamma) + r1, np.log1p(-gamma) + r2)

    def _clocks(self, history: History, nodes: np.ndarray) -> Clocks:
        power = self.parameters.values[k.KAPPA] * nodes[k.LOG_FRAILTY]
        level = -(power + (self.parameters.zeta @ history.records.w)[:, None]).clip(-200, 200)
        return self._resumed(level, nodes[k.LOG_WEIGHT], history.at)

    def _resumed(self, level: np.ndarray, log_weight: np.ndarray, at: np.ndarray) -> Clocks:
        return Clocks.resumed([self.baseline], level[None], 0 * level[None], log_weight, at)

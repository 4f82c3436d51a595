"""The fitted model of the two-stage and joint methods: straight-line markers and a Coxian."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from coxian_core.candidates import Candidate
from coxian_core.clocks import Clocks
from coxian_core.data.cohort import Cohort
from coxian_core.data.design import Design, modelled
from coxian_core.data.eligibility import usable_results
from coxian_core.data.scope import Scope
from coxian_core.data.spec import ModelSpec
from coxian_core.data.stored import numbers
from coxian_core.errors import InputError
from coxian_core.estimands import Estimand
from coxian_core.linear.joint_kernel import expected_survival
from coxian_core.linear.links import Link
from coxian_core.linear.mixed import CrossProducts, MarkerModel, Posterior
from coxian_core.model import FittedModel, Lever, MarkerPath, Residuals
from coxian_core.numerics import quadrature
from coxian_core.numerics.matrices import lower_factors
from coxian_core.phase_type.coxian import Coxian

_DENSE = quadrature.lattice(0.55, 5.5)
_ROUGH = quadrature.gauss_hermite(2, 2)[:, :2].T
_PRIOR = quadrature.lattice(0.9, 4.5)
_SCOUT = quadrature.gauss_hermite(5, 3)


class History(NamedTuple):
    products: CrossProducts
    x: np.ndarray  # (terms, n) at baseline
    w: np.ndarray  # (risk terms, n)
    shift: np.ndarray | float  # (q, n) added to the predicted deviations
    at: np.ndarray  # (n,)

    @classmethod
    def of(cls, cohort: Cohort, spec: ModelSpec, design: Design, centred: bool) -> History:
        products = CrossProducts.of(cohort, spec, design, centred)
        return cls(products, design.at_baseline(cohort), design.risks(cohort), 0.0, cohort.entry)


@dataclass(frozen=True, eq=False, repr=False)
class LinearModel(FittedModel):
    """Its own estimates are the link's coefficients, then `MarkerModel.vector`."""

    centres: tuple[float, ...] = ()  # of `link`; without them, rates at a = 0 can underflow

    @classmethod
    def from_parameters(
        cls,
        spec: ModelSpec,
        time_unit: str,
        markers: MarkerModel,
        baseline: Coxian,
        coefficients: Sequence[float],
        scope: Scope | None = None,
    ) -> LinearModel:
        """A model without covariates, given by its parameters. Its phases keep their order."""
        spec = replace(spec, method=spec.method if spec.link else "two-stage")
        link = Link.of(spec, Design())
        if spec.covariates or spec.risk_covariates or len(coefficients) != len(link.terms):
            raise InputError(f"Give these coefficients and no others: {', '.join(link.terms)}.")
        estimates = np.concatenate([baseline.rates, coefficients, markers.check().vector])
        if not np.isfinite(estimates).all():
            raise InputError("Every parameter must be a number.")
        candidate = Candidate(baseline.phases, estimates, len(baseline.rates) + len(coefficients))
        note = "The parameters were entered, not fitted, so bands leave out their uncertainty."
        return cls(
            spec, time_unit, Design(), scope or Scope(), (candidate,), baseline.phases, (note,)
        )

    @classmethod
    def origin_for(cls, cohort: Cohort, spec: ModelSpec) -> float:
        """With no clock to resume, the paper counts from time zero, whoever is watching."""
        earliest = super().origin_for(cohort, spec)
        return earliest if Link.of(spec, Design()).has_a_clock else min(earliest, 0.0)

    @cached_property
    def link(self) -> Link:
        return Link.of(self.spec, self.design, self.centres)

    @property
    def coefficients(self) -> np.ndarray:
        """Every alpha, gamma, then delta; `link.terms` names them. Positive slows a patient."""
        return self.own_estimates[: len(self.link.terms)]

    @cached_property
    def markers(self) -> MarkerModel:
        vector = self.own_estimates[len(self.link.terms) :]
        return MarkerModel.from_vector(vector, len(self.spec.markers))

    @property
    def fixed_terms(self) -> list[str]:
        """Of each row of `markers.fixed_effects`."""
        return ["intercept", "time", *self.design.terms]

    @property
    def own_estimands(self) -> list[Estimand]:
        def marker(name: str, column: str, positive: bool = False) -> Estimand:
            return Estimand(name, "marker", name, "positive" if positive else "real", column)

        names, spreads = self.spec.markers, {lever[:2]: lever.spread for lever in self.levers}
        spreads |= {(name, "value"): spreads[name, "level"] for name in names}  # type: ignore[misc]
        parts = [(f"{lever.marker} {lever.part}", lever.marker) for lever in self.levers]
        return [
            *(e._replace(step=spreads.get((e.column, e.part), 1.0)) for e in self.link.estimands),  # type: ignore[arg-type]
            *(marker(f"{name}: {term}", name) for name in names for term in self.fixed_terms),
            *(
                marker(
                    f"variance of {one}" if i == j else f"covariance of {other} and {one}",
                    name,
                    i == j,
                )
                for i, (one, name) in enumerate(parts)
                for j, (other, _) in enumerate(parts[: i + 1])
            ),
            *(marker(f"residual variance of {name}", name, True) for name in names),
        ]

    @property
    def levers(self) -> tuple[Lever, ...]:
        spreads = iter(np.sqrt(np.diag(self.markers.covariance).clip(0)).tolist())
        return tuple(
            lever
            for name in self.spec.markers
            for lever in (
                Lever(name, "level", "level at the start", next(spreads)),
                Lever(name, "trend", "trend", next(spreads)),
            )
        )

    @property
    def holds_multiplier(self) -> bool:
        return not self.link.has_a_clock

    @property
    def average_clock(self) -> tuple[float, float]:
        return self.clock_at(np.zeros(2 * len(self.spec.markers)))

    def clock_at(self, deviations: ArrayLike) -> tuple[float, float]:
        """a and c for these deviations (q,), with average covariates."""
        level, drift = self._loading @ self._typical(np.asarray(deviations, float))[:, 0]
        return float(level), float(drift)

    def deviations(self, cohort: Cohort) -> np.ndarray:
        """(n, q): each marker's predicted b0 and b1, from all of the cohort's results."""
        known = usable_results(cohort, self.spec).since(self.origin)
        products = CrossProducts.of(known, self.spec, self.design, centred=True)
        return Posterior.under(self.markers, products).means.T

    def _prepare(self, cohort: Cohort, at: np.ndarray, shift: np.ndarray | None) -> History:
        history = History.of(cohort, self.spec, self.design, centred=False)._replace(at=at.clip(0))
        return history if shift is None else history._replace(shift=np.atleast_2d(shift).T)

    def lever_positions(self, history: History) -> np.ndarray:
        return Posterior.under(self.markers, history.products).means.T

    def central_clocks(self, history: History) -> tuple[np.ndarray, np.ndarray]:
        level, drift = self._loading @ self._features(history)[0]
        return level, drift

    def clocks(self, history: History) -> Clocks:
        at, (z, covariances) = history.at, self._features(history)
        moments = quadrature.clock_moments(self._loading, z, covariances)
        if self.holds_multiplier:
            moments = quadrature.at_times(moments, at, share=1.0) * np.c_[[1, 0, 1, 0, 0]]
        # Long survival against the odds moves the weight far from where the results put it.
        table, timed = self.baseline.table, quadrature.at_times(moments, at)
        spells = np.column_stack([at * table.scale, np.zeros(len(at)), np.ones(len(at))])
        placing, spans = quadrature.unplaced(len(at)), np.tile([0, len(_SCOUT)], (len(at), 1))
        for _ in range(4):
            better = expected_survival(timed, spells, _SCOUT, spans, placing, *table[:3])[3]
            placing[:, :2] = better[:, :2]
        return self._nodes(z, covariances, at, _DENSE[:, None] + placing.T[:2, :, None])

    def rough_clocks(self, history: History) -> Clocks:
        return self._nodes(*self._features(history), history.at, _ROUGH[:, None])

    def cohort_clocks(self, cohort: Cohort) -> Clocks:
        history = self.prepare(cohort, cohort.entry)
        if self.spec.method == "two-stage":  # it describes patients at their predicted deviations
            return self._nodes(*self._features(history), history.at, np.zeros((2, 1, 1)))
        prior = self.markers.covariance[:, :, None] + np.zeros(len(cohort))
        z = self.link.features(0 * prior[0], self.markers.fixed_effects, history.x, history.w)
        return self._nodes(z, prior, history.at, _PRIOR[:, None])

    def drivers(self, history: History) -> dict[str, np.ndarray]:
        q = 2 * len(self.spec.markers)
        apart = self._features(history)[0] - self._typical(np.zeros(q))
        logs = -(self._loading[0][:, None] + self._loading[1][:, None] * history.at) * apart
        named = [f"{lever.marker}: {lever.part}" for lever in self.levers]
        return dict(zip(named, logs, strict=False)) | self.design.by_risk_covariate(logs[q:])

    def _marker_paths(self, patient: Cohort, times: np.ndarray) -> dict[str, MarkerPath]:
        products = CrossProducts.of(patient, self.spec, self.design, centred=True)
        posterior, line = Posterior.under(self.markers, products), np.array([1 + 0 * times, times])
        x, usual = self.design.along(patient, times)
        paths = {}
        for k, name in enumerate(self.spec.markers):
            own, fixed = slice(2 * k, 2 * k + 2), self.markers.fixed_effects[k]
            course = (fixed[:2] + posterior.means[own, 0]) @ line + fixed[2:] @ x
            variance = (line * (posterior.covariances[own, own, 0] @ line)).sum(axis=0)
            average = fixed[:2] @ line + fixed[2:] @ usual
            paths[name] = MarkerPath.of(course, variance, average, name in self.spec.log_markers)
        return paths

    def marker_residuals(self, cohort: Cohort) -> dict[str, Residuals]:
        """From each patient's own predicted line, over sigma."""
        known, deviations = cohort.since(self.origin), self.deviations(cohort)
        x, residuals = self.design.at_results(known), {}
        for k, name in enumerate(self.spec.markers):
            fixed, values = self.markers.fixed_effects[k], modelled(cohort, self.spec, name)
            level, slope = (fixed[:2] + deviations[:, 2 * k : 2 * k + 2])[cohort.patient].T
            fitted, seen = level + slope * known.times + fixed[2:] @ x, ~np.isnan(values)
            errors = (values - fitted) / np.sqrt(self.markers.residual_variances[k])
            residuals[name] = Residuals(cohort.times[seen], fitted[seen], errors[seen])
        return residuals

    def own_fields(self) -> dict[str, Any]:
        return {"centres": list(self.centres)}

    @classmethod
    def read_fields(cls, stored: dict[str, Any], spec: ModelSpec, design: Design) -> dict[str, Any]:
        size = len(spec.markers) if stored["centres"] else 0
        return {"centres": tuple(numbers(stored["centres"], (size,)).tolist())}

    def describe(self) -> dict[str, Any]:
        markers, link = self.markers, self.link
        alone = self.chosen.marker_log_likelihoods or (None,) * len(self.spec.markers)
        others = self.coefficients[link.alphas :].tolist()
        blocks = [slice(2 * k, 2 * k + 2) for k in range(len(self.spec.markers))]
        return {
            "markers": [
                {
                    "name": name,
                    "log_scale": name in self.spec.log_markers,
                    "log_likelihood": alone[k],
                    "fixed_effects": dict(
                        zip(self.fixed_terms, markers.fixed_effects[k].tolist(), strict=True)
                    ),
                    "covariance": markers.covariance[blocks[k], blocks[k]].tolist(),
                    "covariance_with_earlier_markers": markers.covariance[
                        blocks[k], : 2 * k
                    ].tolist(),
                    "residual_variance": float(markers.residual_variances[k]),
                }
                for k, name in enumerate(self.spec.markers)
            ],
            "survival": {
                "alpha": self.coefficients[: link.alphas].tolist(),
                "gamma": dict(zip(self.design.risk_terms, others, strict=False)),
                "delta": others[-1] if link.shares_a_drift else 0.0,
            },
        }

    @classmethod
    def read(cls, described: dict[str, Any], spec: ModelSpec, design: Design) -> np.ndarray:
        survival, markers = described["survival"], described["markers"]
        lower = np.zeros((2 * len(markers), 2 * len(markers)))
        for k, marker in enumerate(markers):
            rows = np.hstack([marker["covariance_with_earlier_markers"], marker["covariance"]])
            lower[2 * k : 2 * k + 2, : 2 * k + 2] = rows
        terms = ["intercept", "time", *design.terms]
        model = MarkerModel(
            np.array([[marker["fixed_effects"][term] for term in terms] for marker in markers]),
            np.tril(lower) + np.tril(lower, -1).T,
            np.array([marker["residual_variance"] for marker in markers], float),
        )
        gamma = [survival["gamma"][term] for term in design.risk_terms]
        delta = [survival["delta"]] if Link.of(spec, design).shares_a_drift else []
        return np.concatenate([survival["alpha"], gamma, delta, model.check().vector])

    @cached_property
    def _loading(self) -> np.ndarray:
        return self.coefficients @ self.link.selector

    def _typical(self, deviations: np.ndarray) -> np.ndarray:
        x, w = self.design.average[:, None], np.zeros((len(self.design.risk_terms), 1))
        return self.link.features(deviations[:, None], self.markers.fixed_effects, x, w)

    def _features(self, history: History) -> tuple[np.ndarray, np.ndarray]:
        """E z and the covariance of the deviations."""
        posterior = Posterior.under(self.markers, history.products)
        means, fixed = posterior.means + history.shift, self.markers.fixed_effects
        return self.link.features(means, fixed, history.x, history.w), posterior.covariances

    def _nodes(
        self, z: np.ndarray, covariances: np.ndarray, at: np.ndarray, scores: np.ndarray
    ) -> Clocks:
        """Clocks at standard scores (2, n or 1, J) of the event's x = a + c at / 2, then its c.

        A link with no clock has x = a + c at instead, and no drift after that.
        """
        share, kept = (1.0, 0.0) if self.holds_multiplier else (0.5, 1.0)
        loading = np.concatenate([cause._loading for cause in self.causes])
        random = loading[:, : len(covariances)]
        turn = np.tile(np.eye(len(loading)), (len(at), 1, 1))
        for k in range(0, len(loading), 2):
            turn[:, k, k + 1], turn[:, k + 1, k + 1] = share * at, kept
        spread = turn @ (random @ covariances.transpose(2, 0, 1) @ random.T) @ turn.mT
        every = quadrature.widened(scores, len(loading)).transpose(1, 0, 2)
        values = turn @ (loading @ z).T[..., None] + lower_factors(spread) @ every
        x, drift = values[:, ::2].transpose(1, 0, 2), values[:, 1::2].transpose(1, 0, 2)
        log_weight = np.broadcast_to(-0.5 * (scores**2).sum(axis=0), x.shape[1:])
        baselines = [cause.baseline for cause in self.causes]
        return Clocks.resumed(baselines, x - drift * at[:, None] / 2, drift, log_weight, at)

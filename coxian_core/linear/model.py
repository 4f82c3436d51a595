"""The fitted model of the two-stage and joint methods: straight-line markers and a Coxian."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from coxian_core.candidates import Candidate
from coxian_core.data.cohort import Cohort
from coxian_core.data.design import Design
from coxian_core.data.eligibility import usable_results
from coxian_core.data.scope import Scope
from coxian_core.data.spec import Z95, ModelSpec
from coxian_core.errors import InputError
from coxian_core.linear.joint_kernel import expected_survival
from coxian_core.linear.links import Link
from coxian_core.linear.mixed import CrossProducts, MarkerModel, Posterior
from coxian_core.model import Clocks, FittedModel, MarkerPath
from coxian_core.numerics import quadrature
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

    @classmethod
    def of(cls, cohort: Cohort, spec: ModelSpec, design: Design, centred: bool) -> History:
        products = CrossProducts.of(cohort, spec, design, centred)
        return cls(products, design.at_baseline(cohort), design.risks(cohort), 0.0)


@dataclass(frozen=True, eq=False)
class LinearModel(FittedModel):
    """Its own estimates are the link's coefficients, then `MarkerModel.vector`."""

    @classmethod
    def entered(
        cls,
        spec: ModelSpec,
        time_unit: str,
        markers: MarkerModel,
        baseline: Coxian,
        coefficients: Sequence[float],
        scope: Scope | None = None,
    ) -> LinearModel:
        """A model without covariates, given by its parameters. Its phases keep their order."""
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

    @cached_property
    def link(self) -> Link:
        return Link.of(self.spec, self.design)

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
    def own_parameter_names(self) -> list[str]:
        names = self.spec.markers
        parts = [f"{name} {part}" for name in names for part in ("level", "trend")]
        return [
            *(f"effect of {term}" for term in self.link.terms),
            *(f"{name}: {term}" for name in names for term in self.fixed_terms),
            *(
                f"variance of {one}" if i == j else f"covariance of {other} and {one}"
                for i, one in enumerate(parts)
                for j, other in enumerate(parts[: i + 1])
            ),
            *(f"residual variance of {name}" for name in names),
        ]

    @property
    def average_clock(self) -> tuple[float, float]:
        return self.clock_at(np.zeros(2 * len(self.spec.markers)))

    def clock_at(self, deviations: ArrayLike) -> tuple[float, float]:
        """a and c for these deviations (q,), with average covariates."""
        level, drift = self._loading @ self._typical(np.asarray(deviations, float))[:, 0]
        return float(level), float(drift)

    def deviations(self, cohort: Cohort) -> np.ndarray:
        """(n, q): each marker's predicted b0 and b1, from all of the cohort's results."""
        products = CrossProducts.of(
            usable_results(cohort, self.spec), self.spec, self.design, False
        )
        return Posterior.under(self.markers, products).means.T

    def prepare(self, cohort: Cohort, shift: np.ndarray | None = None) -> History:
        history = History.of(cohort, self.spec, self.design, centred=False)
        return history if shift is None else history._replace(shift=np.atleast_2d(shift).T)

    def central_clocks(self, history: History) -> tuple[np.ndarray, np.ndarray]:
        level, drift = self._moments(history)[:2]
        return level, drift

    def clocks(self, history: History, at: np.ndarray) -> Clocks:
        moments = self._moments(history, held_at=at)
        # Long survival against the odds moves the weight far from where the results put it.
        table, timed = self.baseline.table, quadrature.at_times(moments, at)
        spells = np.column_stack([at * table.scale, np.zeros(len(at)), np.ones(len(at))])
        placing = quadrature.unplaced(len(at))
        for _ in range(4):
            placing[:, :2] = expected_survival(timed, spells, _SCOUT, placing, *table[:3])[3][:, :2]
        return _nodes(moments, at, _DENSE[:, None] + placing.T[:2, :, None])

    def rough_clocks(self, history: History, at: np.ndarray) -> Clocks:
        return _nodes(self._moments(history, held_at=at), at, _ROUGH[:, None])

    def cohort_clocks(self, cohort: Cohort) -> Clocks:
        history, start = self.prepare(cohort), np.zeros(len(cohort))
        if self.spec.method == "two-stage":  # it describes patients at their predicted deviations
            return _nodes(self._moments(history, held_at=start), start, np.zeros((2, 1, 1)))
        prior, none = (
            self.markers.covariance[:, :, None] + start,
            np.zeros_like(history.products.zz[0]),
        )
        z = self.link.features(none, self.markers.fixed_effects, history.x, history.w)
        return _nodes(quadrature.clock_moments(self._loading, z, prior), start, _PRIOR[:, None])

    def drivers(self, history: History, at: np.ndarray) -> dict[str, np.ndarray]:
        q = 2 * len(self.spec.markers)
        apart = self._features(history)[0] - self._typical(np.zeros(q))
        factors = np.exp(-(self._loading[0][:, None] + self._loading[1][:, None] * at) * apart)
        named = [f"{name}: {part}" for name in self.spec.markers for part in ("level", "trend")]
        drivers, row = dict(zip(named, factors, strict=False)), q
        for covariate in self.design.risk_covariates:
            drivers[covariate.name] = factors[row : row + len(covariate.terms)].prod(axis=0)
            row += len(covariate.terms)
        return drivers

    def marker_paths(self, patient: Cohort, times: np.ndarray) -> dict[str, MarkerPath]:
        """Covariates that change are held at their latest value by each time."""
        patient = usable_results(patient, self.spec)
        posterior = Posterior.under(self.markers, self.prepare(patient).products)
        latest = (np.searchsorted(patient.times, times, side="right") - 1).clip(0)
        x, line = self.design.at_results(patient)[:, latest], np.array([np.ones(len(times)), times])
        paths = {}
        for k, name in enumerate(self.spec.markers):
            own, fixed = slice(2 * k, 2 * k + 2), self.markers.fixed_effects[k]
            course = (fixed[:2] + posterior.means[own, 0]) @ line + fixed[2:] @ x
            variance = (line * (posterior.covariances[own, own, 0] @ line)).sum(axis=0)
            margin = Z95 * np.sqrt(variance.clip(0))
            average = fixed[:2] @ line + fixed[2:] @ self.design.average
            path = np.array([course, course - margin, course + margin, average])
            paths[name] = MarkerPath(*(np.exp(path) if name in self.spec.log_markers else path))
        return paths

    def refit(self, cohort: Cohort, seed: int) -> Self:
        from coxian_core.linear.fit import refit

        return replace(self, **refit(self, cohort, seed))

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
                "delta": others[-1] if link.name == "trend" else 0.0,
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
        delta = [survival["delta"]] if spec.link == "trend" else []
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

    def _moments(self, history: History, held_at: np.ndarray | None = None) -> np.ndarray:
        """Of a and c. The published link has no clock, so its multiplier stays as at `held_at`."""
        moments = quadrature.clock_moments(self._loading, *self._features(history))
        if held_at is None or self.link.name != "published":
            return moments
        return quadrature.at_times(moments, held_at, share=1.0) * np.c_[[1, 0, 1, 0, 0]]


def _nodes(moments: np.ndarray, at: np.ndarray, scores: np.ndarray) -> Clocks:
    """Clocks at standard scores (2, n or 1, J) of x = a + c at / 2, and then of c."""
    level, drift, spread, shared, own = moments[:, :, None]
    half = at[:, None] / 2
    size = np.sqrt((spread + half * (2 * shared + half * own)).clip(1e-300))
    along = ((shared + half * own) / size).clip(-np.sqrt(own.clip(0)), np.sqrt(own.clip(0)))
    change = along * scores[0] + np.sqrt((own - along**2).clip(0)) * scores[1]
    log_weight = np.broadcast_to(-0.5 * (scores**2).sum(axis=0), change.shape)
    return Clocks(level + size * scores[0] - half * change, drift + change, log_weight)

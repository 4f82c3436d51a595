"""Which parameters each variant of the transplant model estimates, and what it holds fixed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from coxian_core.data.design import Design
from coxian_core.data.spec import DAYS_IN, ModelSpec
from coxian_core.estimands import Estimand, covariate_effects

FREED_THETA = 0.03  # with free scales and a free power, theta would only set the effects' skew
LATER_GAMMAS = (0.4, 0.6)  # gamma3 and gamma4, as the chapter fixes them

NAMES = {
    "beta1": "starting level (β1)",
    "beta2": "rate of approach to the long-run level (β2)",
    "beta3": "jump at transplant (β3)",
    "beta4": "growth rate of the jump (β4)",
    "scale1": "scale of the starting level's effect (s1)",
    "scale2": "scale of the rate's effect (s2)",
    "scale3": "scale of the jump's effect (s3)",
    "scale4": "scale of the growth rate's effect (s4)",
    "residual_variance": "residual variance (σ²)",
    "gamma1": "starting level's share of the frailty (γ1)",
    "theta": "variance of the frailty (θ)",
    "kappa": "power of the frailty (κ)",
}
ESTIMANDS = {symbol: Estimand(name, "path", name) for symbol, name in NAMES.items()}
ESTIMANDS["residual_variance"] = ESTIMANDS["residual_variance"]._replace(scale="positive")
ESTIMANDS["gamma1"] = ESTIMANDS["gamma1"]._replace(role="frailty", scale="share")
ESTIMANDS["theta"] = ESTIMANDS["theta"]._replace(role="frailty", scale="positive")
ESTIMANDS["kappa"] = ESTIMANDS["kappa"]._replace(role="frailty")


class Parameters(NamedTuple):
    values: np.ndarray  # laid out as in frailty_nodes.py
    alpha: np.ndarray  # the long-run level: its intercept, then the terms of x
    zeta: np.ndarray  # of the terms of w; positive raises the risk


@dataclass(frozen=True, eq=False)
class Layout:
    """A model's own estimates are alpha, then `symbols`, then -zeta.

    Like every method's "effect of" a risk covariate, a positive one slows the patient down.
    """

    design: Design
    freed: bool  # free scales and power, where the chapter has a free theta
    linked: bool  # whether the frailty enters the risk at all
    after: bool  # whether there are terms for results after a transplant
    year: float  # in the cohort's unit of time

    @classmethod
    def of(cls, spec: ModelSpec, design: Design, time_unit: str, after: bool) -> Layout:
        variant, year = spec.transplant_variant, DAYS_IN["years"] / DAYS_IN[time_unit]
        return cls(design, variant == "freed", variant != "separate", after, year)

    @property
    def effects(self) -> range:
        """The j of each r_j in the model."""
        return range(1, 5 if self.after else 3)

    @cached_property
    def symbols(self) -> list[str]:
        return [
            *(f"beta{j}" for j in self.effects),
            *(f"scale{j}" for j in self.effects if self.freed),
            "residual_variance",
            "gamma1",
            *(["theta"] if not self.freed else ["kappa"] if self.linked else []),
        ]

    @cached_property
    def level_terms(self) -> list[str]:
        return ["intercept", *self.design.terms]

    @property
    def estimands(self) -> list[Estimand]:
        levels = [f"long-run level: {term} (α)" for term in self.level_terms]
        return [
            *(Estimand(name, "path", name) for name in levels),
            *(ESTIMANDS[symbol] for symbol in self.symbols),
            *covariate_effects(self.design),
        ]

    @property
    def names(self) -> list[str]:
        return [estimand.key for estimand in self.estimands]

    def split(self, own: np.ndarray) -> tuple[np.ndarray, dict[str, Any], np.ndarray]:
        """alpha, each symbol's value, and -zeta. Axes after the first are carried along."""
        first, last = len(self.level_terms), len(self.level_terms) + len(self.symbols)
        return own[:first], dict(zip(self.symbols, own[first:last], strict=True)), own[last:]

    def join(self, alpha: Any, named: Mapping[str, Any], effects: Any) -> np.ndarray:
        """The inverse of `split`."""
        return np.array([*alpha, *(named[symbol] for symbol in self.symbols), *effects])

    def completed(self, named: Mapping[str, Any]) -> dict[str, Any]:
        """With what the variant fixes. The chapter's unit scales are taken to be per year."""
        scales = {f"scale{j}": 1.0 if j % 2 else 1.0 / self.year for j in range(1, 5)}
        fixed = {"beta3": 0.0, "beta4": 0.0, "theta": FREED_THETA, "kappa": float(self.linked)}
        return {**scales, **fixed, **named}

    def parameters(self, own: np.ndarray) -> Parameters:
        alpha, named, effects = self.split(own)
        named = self.completed(named)
        values = [
            *(named[f"{part}{j}"] for part in ("beta", "scale") for j in range(1, 5)),
            *shapes(named),
            *(named[symbol] for symbol in ("gamma1", "kappa", "residual_variance")),
        ]
        return Parameters(np.array(np.broadcast_arrays(*values)), alpha, -effects)


def shapes(named: Mapping[str, Any]) -> list[Any]:
    """gamma_j / theta: the shape, and the rate, of each exp(r_j)."""
    gammas = (named["gamma1"], 1 - named["gamma1"], *LATER_GAMMAS)
    return [gamma / named["theta"] for gamma in gammas]


def rough_moments(shape: Any) -> tuple[Any, Any]:
    """About the mean and standard deviation of the log of a Gamma(shape, shape) variable."""
    return -0.5 / shape, np.sqrt(1 / shape + 0.5 / shape**2)

"""What each of a model's estimates is, so that no caller has to read its label."""

from typing import Literal, NamedTuple

import numpy as np

from coxian_core.data.design import Design
from coxian_core.data.spec import Z95

WIDEST = 7.0  # on the log scale; limits beyond a thousandfold say only that little is known

Role = Literal["rate", "effect", "shape", "marker", "path", "frailty"]
"""An effect multiplies every rate by exp(-it). A shape term bends an effect or lets it fade.
The mixed model has marker terms, and the transplant model has path and frailty terms."""

Part = Literal["", "level", "trend", "value", "covariate", "drift"]


class Estimand(NamedTuple):
    key: str  # names it in model.json
    role: Role
    label: str
    scale: Literal["real", "positive", "share"] = "real"  # where it can lie
    column: str = ""  # the marker or covariate that it belongs to
    part: Part = ""  # of an effect; those of a trend and of a drift grow with time
    step: float = 1.0  # a telling difference in an effect's term: for a marker, one SD

    @classmethod
    def effect(cls, label: str, column: str, part: Part, step: float = 1.0) -> "Estimand":
        return cls(f"effect of {label}", "effect", label, "real", column, part, step)


class Estimate(NamedTuple):
    estimand: Estimand
    value: float
    standard_error: float  # NaN where there is none

    @property
    def limits(self) -> tuple[float, float]:
        """95% Wald limits, set on the log or logit scale where that keeps them in range."""
        value, reach = self.value, Z95 * self.standard_error * np.array([-1.0, 1.0])
        with np.errstate(all="ignore"):
            if self.estimand.scale == "positive":
                ends = value * np.exp(reach / value)
            elif self.estimand.scale == "share":
                ends = value / (value + (1 - value) * np.exp(-reach / (value * (1 - value))))
            else:
                ends = value + reach
        if self.estimand.scale == "positive" and not reach[1] < WIDEST * value:
            return np.nan, np.nan
        return float(ends[0]), float(ends[1])


def rates(phases: int) -> list[Estimand]:
    names = [f"exit rate {k}" for k in range(1, phases + 1)]
    names += [f"progression rate {k}" for k in range(1, phases)]
    return [Estimand(name, "rate", name, "positive") for name in names]


def covariate_effects(design: Design) -> list[Estimand]:
    return [
        Estimand.effect(term, covariate.name, "covariate")
        for covariate in design.risk_covariates
        for term in covariate.terms
    ]

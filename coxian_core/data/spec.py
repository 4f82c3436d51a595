"""What to fit. Imports nothing numerical, so the command line can read it at no cost."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import Any

from coxian_core.errors import InputError

METHODS = ("rolling", "two-stage", "joint", "transplant")
LINKS = ("deviations", "trend", "value", "published")
TRANSPLANT_VARIANTS = ("freed", "chapter", "separate")
MOST_SIMULATED = 1_000_000  # patients
DAYS_IN = {"days": 1.0, "months": 365.25 / 12, "years": 365.25}
EPOCH = date(1970, 1, 1)
MOST_PHASES = 8
MOST_MARKERS, MOST_JOINED_MARKERS = 40, 12  # one at a time; and in one mixed model
Z95 = 1.959963984540054  # standard errors to each side of a 95% interval

Progress = Callable[[float, str], None]
"""Told the share done (0 to 1) and the current step. It may raise, to cancel the work."""


def day_number(when: date) -> int:
    """A date as a cohort holds it."""
    return (when - EPOCH).days


def no_progress(share: float, step: str) -> None:
    """The `Progress` of a caller who is not watching."""


@dataclass(frozen=True)
class ModelSpec:
    """The choices that, with a cohort, determine a fit."""

    markers: tuple[str, ...]
    log_markers: tuple[str, ...] = ()  # modelled on the natural log scale
    covariates: tuple[str, ...] = ()  # x: of the markers
    risk_covariates: tuple[str, ...] = ()  # w: of the rates, taken at the first result
    reference_levels: Mapping[str, str] = field(default_factory=dict)  # default: the commonest
    method: str = ""  # unless named: rolling, or two-stage if one of its own options is
    link: str = ""  # unless named: deviations; the rolling method has none
    transplant_variant: str = "freed"
    random_slope: bool = True
    phases: int | None = None  # None: choose by AIC, or for the rolling method on held-out patients
    max_phases: int = 5
    seed: int = 0
    trend_covariates: tuple[str, ...] = ()  # change the markers' trend; each joins `covariates`

    def __post_init__(self) -> None:
        for name in ("markers", "log_markers", "covariates", "risk_covariates", "trend_covariates"):
            given = getattr(self, name)
            names = [given] if isinstance(given, str) else given
            object.__setattr__(self, name, tuple(dict.fromkeys(names)))
        papers = bool(self.link) or not self.random_slope
        method = self.method or ("two-stage" if papers else "rolling")
        if method == "rolling" and (self.link not in ("", LINKS[0]) or not self.random_slope):
            raise InputError(
                "The rolling method has no link, and always gives patients their own slope. "
                "Leave those choices out, or use the two-stage method."
            )
        object.__setattr__(self, "method", method)
        object.__setattr__(self, "link", "" if method == "rolling" else self.link or LINKS[0])
        both = tuple(dict.fromkeys(self.covariates + self.trend_covariates))
        object.__setattr__(self, "covariates", both)
        for what, choice, choices in (
            ("method", self.method, METHODS),
            ("link", self.link or LINKS[0], LINKS),
            ("transplant model", self.transplant_variant, TRANSPLANT_VARIANTS),
        ):
            if choice not in choices:
                raise InputError(f"Unknown {what} '{choice}'. Choose from {', '.join(choices)}.")
        if not self.markers:
            raise InputError("Choose at least one marker.")
        if len(self.markers) > MOST_MARKERS:
            raise InputError(f"A model takes up to {MOST_MARKERS} markers. Choose fewer.")
        for name in self.log_markers:
            if name not in self.markers:
                raise InputError(f"'{name}' is not a marker. Only markers take the log scale.")
        for name in self.covariates:
            if name in self.markers:
                raise InputError(f"'{name}' cannot explain itself. Remove it from the covariates.")
        for phases in (self.phases, self.max_phases):
            if phases is not None and not 1 <= phases <= MOST_PHASES:
                raise InputError(f"The number of phases must be from 1 to {MOST_PHASES}.")
        if self.seed < 0:
            raise InputError("The seed must be zero or more.")
        if self.link == "published" and self.method != "two-stage":
            raise InputError(
                "The published link is not a likelihood, so only the two-stage method offers it. "
                "Choose that method or another link."
            )

    @property
    def columns(self) -> tuple[str, ...]:
        """Every marker and covariate that the model reads."""
        return tuple(dict.fromkeys((*self.markers, *self.covariates, *self.risk_covariates)))

    def to_dict(self) -> dict[str, Any]:
        """JSON-ready fields; `ModelSpec(**fields)` restores them."""
        return asdict(self)

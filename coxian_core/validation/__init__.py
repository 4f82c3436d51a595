"""How well a model forecasts patients whom it has not seen. See docs/validation.md."""

from coxian_core.validation.landmarks import default_times
from coxian_core.validation.procedures import cross_validate, validate_model

__all__ = ["cross_validate", "default_times", "validate_model"]

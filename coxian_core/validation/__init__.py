"""How well a model forecasts patients whom it has not seen. See docs/validation.md."""

from coxian_core.validation.landmarks import default_times
from coxian_core.validation.procedures import (
    cross_forecast,
    cross_validate,
    forecast_others,
    validate_model,
)

__all__ = ["cross_forecast", "cross_validate", "default_times", "forecast_others", "validate_model"]

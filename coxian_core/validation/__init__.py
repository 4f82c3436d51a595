"""How well a model forecasts patients whom it has not seen. See docs/validation.md."""

from typing import TYPE_CHECKING

from coxian_core.lazy import exports

if TYPE_CHECKING:
    from coxian_core.validation.landmarks import default_times
    from coxian_core.validation.procedures import (
        cross_forecast,
        cross_validate,
        forecast_others,
        validate_model,
    )

__all__ = ["cross_forecast", "cross_validate", "default_times", "forecast_others", "validate_model"]

# Loaded on first use, so that reading a saved result brings in no SciPy.
_HOMES = dict.fromkeys(__all__, "procedures") | {"default_times": "landmarks"}
__getattr__, __dir__ = exports(__name__, _HOMES)

"""Mixed models, Coxian phase-type survival and forecasts. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coxian_core.data.cohort import Cohort as Cohort
    from coxian_core.data.spec import ModelSpec as ModelSpec
    from coxian_core.errors import InputError as InputError
    from coxian_core.fitting import fit as fit
    from coxian_core.fitting import warm_up as warm_up
    from coxian_core.forecasting import forecast as forecast
    from coxian_core.model_file import model_from_dict as model_from_dict
    from coxian_core.phase_type.coxian import Coxian as Coxian

# Loaded on first use, so that importing `coxian_core.data.spec` brings in nothing numerical.
_HOMES = {
    "Cohort": "data.cohort",
    "Coxian": "phase_type.coxian",
    "InputError": "errors",
    "ModelSpec": "data.spec",
    "fit": "fitting",
    "forecast": "forecasting",
    "model_from_dict": "model_file",
    "warm_up": "fitting",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'coxian_core' has no attribute '{name}'")
    return getattr(import_module(f"coxian_core.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)

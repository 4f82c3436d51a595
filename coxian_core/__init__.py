"""Mixed models, Coxian phase-type survival and forecasts. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coxian_core.cohort import Cohort as Cohort
    from coxian_core.coxian import Coxian as Coxian
    from coxian_core.errors import InputError as InputError
    from coxian_core.fitting import fit as fit
    from coxian_core.fitting import warm_up as warm_up
    from coxian_core.forecasting import forecast as forecast
    from coxian_core.model_file import model_from_dict as model_from_dict
    from coxian_core.spec import ModelSpec as ModelSpec

# Loaded on first use, so that importing `coxian_core.spec` brings in nothing numerical.
_HOMES = {
    "Cohort": "cohort",
    "Coxian": "coxian",
    "InputError": "errors",
    "ModelSpec": "spec",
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

"""Mixed models, Coxian phase-type survival and forecasts. See docs/python.md."""

from typing import TYPE_CHECKING

from coxian_core.lazy import exports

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
__getattr__, __dir__ = exports(__name__, _HOMES)

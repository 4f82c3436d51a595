"""A first look at an imported cohort, to see that it was read as intended."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from coxian_app.formatting import interval, number, percent
from coxian_app.importing.mapping import Mapping
from coxian_app.importing.names import shortened
from coxian_core.data.cohort import Cohort, Column

_LEVELS_SHOWN = 4


@dataclass(frozen=True)
class Variable:
    name: str
    role: str
    values: str
    missing: int
    out_of: int


def median_follow_up(cohort: Cohort) -> float:
    """Of the times from entry to the event or last contact, as recorded."""
    return float(np.median(cohort.follow_up - cohort.entry)) if len(cohort) else np.nan


def variables(cohort: Cohort, mapping: Mapping) -> list[Variable]:
    markers = [
        _variable(mapping.label(name), "Marker" + ", log scale" * (name in mapping.log_markers), v)
        for name, v in cohort.markers.items()
    ]
    return [
        *markers,
        *(
            _variable(name, "Covariate, by patient", v)
            for name, v in cohort.patient_covariates.items()
        ),
        *(
            _variable(name, "Covariate, by result", v)
            for name, v in cohort.result_covariates.items()
        ),
    ]


def _variable(name: str, role: str, values: Column) -> Variable:
    known = values[~pd.isna(values)]
    if not len(known):
        text = "No values"
    elif isinstance(known, pd.Categorical):
        shares = pd.Series(known).value_counts(normalize=True)
        parts = [f"{shortened(str(level))} {percent(share)}" for level, share in shares.items()]
        text = ", ".join(parts[:_LEVELS_SHOWN]) + ", …" * (len(parts) > _LEVELS_SHOWN)
    elif np.isin(known, (0, 1)).all():
        text = f"1 in {percent(float(np.mean(known)))}, otherwise 0"
    else:
        text = f"{number(float(np.median(known)))} ({interval(known.min(), known.max())})"
    return Variable(name, role, text, len(values) - len(known), len(values))

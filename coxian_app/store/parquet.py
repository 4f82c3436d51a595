"""A `Cohort` as two Parquet files: one row a patient, and one row a result."""

from io import BytesIO

import numpy as np
import pandas as pd

from coxian_core.data.cohort import Cohort, Column

# A user's column may have any name, so it is stored under a prefix that ours lack.
MARKER, COVARIATE, COMPETING = "marker:", "covariate:", "competing:"
PATIENT_FIELDS = ("follow_up", "event", "entry", "transplant_time", "start_day")


def pack(cohort: Cohort) -> tuple[bytes, bytes]:
    fields = {name: getattr(cohort, name) for name in PATIENT_FIELDS}
    patients = {
        "id": pd.array(cohort.ids, dtype="str"),
        "results": cohort.counts,
        **{name: values for name, values in fields.items() if values is not None},
        **{COVARIATE + name: values for name, values in cohort.patient_covariates.items()},
        **{COMPETING + name: had for name, had in cohort.competing.items()},
    }
    results = {
        "time": cohort.times,
        **{MARKER + name: values for name, values in cohort.markers.items()},
        **{COVARIATE + name: values for name, values in cohort.result_covariates.items()},
    }
    frame = pd.DataFrame(patients)
    frame.attrs["left_out"] = list(cohort.left_out)  # kept in the file's metadata
    return frame.to_parquet(), pd.DataFrame(results).to_parquet()


def unpack(patients_parquet: bytes, results_parquet: bytes, time_unit: str) -> Cohort:
    patients = pd.read_parquet(BytesIO(patients_parquet))
    results = pd.read_parquet(BytesIO(results_parquet))
    return Cohort(
        ids=patients["id"].to_numpy(object),
        offsets=np.concatenate([[0], patients["results"].cumsum()]).astype(np.int64),
        times=results["time"].to_numpy(copy=True),
        markers=_columns(results, MARKER),
        patient_covariates=_columns(patients, COVARIATE),
        result_covariates=_columns(results, COVARIATE),
        time_unit=time_unit,
        competing={name: had == 1 for name, had in _columns(patients, COMPETING).items()},
        left_out=tuple(patients.attrs.get("left_out", ())),
        **{name: patients[name].to_numpy(copy=True) for name in PATIENT_FIELDS if name in patients},
    )


def _columns(frame: pd.DataFrame, prefix: str) -> dict[str, Column]:
    return {
        str(name).removeprefix(prefix): (
            values.to_numpy(float, copy=True)
            if pd.api.types.is_numeric_dtype(values)
            else pd.Categorical(values)
        )
        for name, values in frame.items()
        if str(name).startswith(prefix)
    }

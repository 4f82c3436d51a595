"""The three public cohorts, from a folder of CSV files. docs/benchmarks.md says how to make it."""

from pathlib import Path

import pandas as pd

from coxian_core import Cohort, ModelSpec

NAMES = ("pbcseq", "aids", "renal")


def tidy(folder: Path, name: str) -> pd.DataFrame:
    """Columns id, time, marker, follow_up and event, beside the cohort's others."""
    if name == "pbcseq":
        frame = pd.read_csv(folder / "pbcseq.csv")
        return frame.assign(
            time=frame["day"] / 365.25,
            marker=frame["bili"],
            follow_up=frame["futime"] / 365.25,
            event=frame["status"] == 2,
        )
    if name == "aids":
        columns = {"patient": "id", "obstime": "time", "CD4": "marker", "Time": "follow_up"}
        return pd.read_csv(folder / "aids.csv").rename(columns={**columns, "death": "event"})
    results = "renal_visits.csv" if name == "renal" else f"{name}.csv"
    frame = pd.read_csv(folder / results).merge(pd.read_csv(folder / "renal_patients.csv"))
    columns = {"years": "time", "haematocrit": "marker", "fuyears": "follow_up", "failure": "event"}
    return frame.rename(columns=columns)


def cohort_of(
    frame: pd.DataFrame,
    time_unit: str = "years",
    markers: tuple[str, ...] = ("marker",),
    covariates: tuple[str, ...] = (),
) -> Cohort:
    """Of a frame with the columns that `tidy` gives."""
    columns = {name: name for name in ("id", "time", "follow_up", "event")}
    return Cohort.from_frame(
        frame, markers=markers, covariates=covariates, time_unit=time_unit, **columns
    )


def load(folder: Path, name: str) -> tuple[Cohort, ModelSpec]:
    """With the paper's model of the marker on time alone. Bilirubin takes the log scale."""
    spec = ModelSpec(("marker",), ("marker",) if name == "pbcseq" else (), method="two-stage")
    return cohort_of(tidy(folder, name), "months" if name == "aids" else "years"), spec

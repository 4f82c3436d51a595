"""The bootstrap's intervals."""

from dataclasses import astuple, replace

import numpy as np

from coxian_app.figures.base import (
    AVERAGE_PATIENT,
    COHORT_AVERAGE,
    SHARE_AXIS,
    Style,
    Trace,
    band,
    base_figure,
    line,
)
from coxian_app.formatting import MISSING, count, four_figures, plural, tenths
from coxian_app.report.content import Block, Chart, Column, Notice, Section, Table
from coxian_app.report.estimates import LARGEST_FACTOR, factor, has_plain_effects
from coxian_app.report.subject import Subject
from coxian_app.report.wording import as_censoring
from coxian_core.bootstrap import Bootstrap

ADVISED_REPLICATES = 200
TOLERABLE_FAILURES = 0.05  # as a share of the replicates


def blocks(subject: Subject) -> list[Block]:
    found = subject.bootstrap
    if found is None:
        return [Notice(["No bootstrap has been run, so intervals rest on the standard errors."])]
    others: list[Block] = []
    for k, (name, cause) in enumerate(found.competing.items(), start=2):
        others.append(_account(cause, f" of {name}"))
        others += [
            replace(table, key=f"{table.key}-{k}", title=f"{name.capitalize()}: {table.title}")
            for table in _tables(subject, cause)
        ]
    curves = [] if found.withheld else _curves(subject, found)
    return [_account(found), *_tables(subject, found), *curves, *others]


def _tables(subject: Subject, found: Bootstrap) -> list[Table]:
    if found.withheld:
        return []
    limits = ("Percentile lower", "Percentile upper")
    headers = ("exp(−α)", "Standard error", *limits, "Equation 23 lower", "Equation 23 upper")
    multipliers = Table(
        "bootstrap-effects",
        "95% intervals for exp(−α), which is not a hazard ratio",
        [Column("Term", None), *(Column(header, _factor) for header in headers)],
        [[term, *astuple(each), *each.normal] for term, each in found.multipliers.items()],
        "An interval that holds 1 is compatible with no effect. A term that too few replicates "
        "could estimate has none.",
        "Equation 23 of the paper is the estimate ± 1.96 standard errors. The percentile interval "
        "follows any skew and cannot fall below zero. Neither removes any bias of the fit.",
    )
    parameters = Table(
        "bootstrap-parameters",
        "95% intervals for the parameters",
        [Column("Parameter", None), *map(Column, ("Estimate", "Standard error", *limits))],
        [[name, *astuple(each)] for name, each in found.parameters.items()],
        f"Rates are the average patient's, {subject.per_time}.",
        "Very different rates can give almost the same curve, so their intervals may be wide "
        "while the curves' are narrow.",
    )
    return [multipliers, parameters] if has_plain_effects(subject.model) else [parameters]


def _curves(subject: Subject, found: Bootstrap) -> list[Block]:
    """A model that compares each patient with those at risk has no one average patient."""
    has_average = not subject.model.compares_with_those_at_risk
    named = {"Cohort average": ("cohort_average_survival", COHORT_AVERAGE)}
    if has_average:
        named["Average patient"] = ("average_patient_survival", AVERAGE_PATIENT)
    traces = [t for name, (key, pen) in named.items() for t in _banded(found, key, name, pen)]
    survival = base_figure(subject.time_axis, "Survival (%)", *traces, yaxis=SHARE_AXIS)
    censoring = as_censoring(list(subject.model.competing))
    bands = f"With pointwise 95% percentile intervals. {censoring}"
    shown: list[Block] = [Chart("bootstrap-survival", "Survival", survival, bands)]
    if has_average:
        hazard = base_figure(
            subject.time_axis,
            f"Hazard ({subject.per_time})",
            *_banded(found, "average_patient_hazard", "Average patient", AVERAGE_PATIENT),
            yaxis={"rangemode": "tozero"},
        )
        shown.append(Chart("bootstrap-hazard", "Hazard", hazard, bands))
    rows = [
        [name, time, each.estimate, each.lower, each.upper]
        for name, (key, _) in named.items()
        for time, each in list(zip(found.times, found.curves[key], strict=True))[8::8]
    ]
    columns = [Column("Curve", None), Column(f"Time ({subject.unit})")]
    columns += [Column(header, tenths) for header in ("Survival", "Lower", "Upper")]
    return [
        *shown,
        Table("bootstrap-survival", "95% intervals for survival", columns, rows, censoring),
    ]


def _factor(value: float) -> str:
    """Equation 23's lower limit can be negative."""
    if value < -LARGEST_FACTOR:
        return MISSING
    return factor(value) if value > 0 else four_figures(value)


def _account(found: Bootstrap, cause: str = "") -> Notice:
    doubts = []
    if found.withheld:
        doubts.append(
            "The rest are no fair sample, so it gives no intervals. The fit is unstable: use fewer "
            "phases or covariates, or group rare categories."
        )
    elif found.failed > TOLERABLE_FAILURES * found.replicates:
        doubts.append(
            "So many failures mean that the fit is unstable and the intervals too narrow."
        )
    if not found.withheld and found.replicates - found.failed < ADVISED_REPLICATES:
        doubts.append(f"Under {ADVISED_REPLICATES} replicates give rough limits. Run 1,000.")
    done = (
        f"The bootstrap{cause} had {plural(found.replicates, 'replicate')} with seed {found.seed}, "
        f"of which {count(found.failed)} failed and are left out. Each resamples the patients and "
        "fits the whole model again, with the same number of phases."
    )
    return Notice([" ".join([done, *doubts])], "caution" if doubts else "info")


def _banded(found: Bootstrap, key: str, name: str, style: Style) -> list[Trace]:
    estimate, _, lower, upper = np.transpose([astuple(each) for each in found.curves[key]])
    return [band(found.times, lower, upper, None, style), line(found.times, estimate, name, style)]


def _verdict(subject: Subject) -> list[Block]:
    """Only a bootstrap that casts doubt on the fit."""
    found = subject.bootstrap
    return [_account(found)] if found and _account(found).tone == "caution" else []


SECTION = Section("bootstrap", "Bootstrap", blocks, _verdict)

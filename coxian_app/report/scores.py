"""A validation's tables. On a page an estimate stands with its interval; in a file, as numbers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from coxian_app.figures.validation import forecasters, worth_showing
from coxian_app.formatting import (
    count,
    duration,
    interval,
    joined,
    number,
    percent,
    tenths,
    two_places,
)
from coxian_app.report.content import Column, Table
from coxian_app.verdict import side
from coxian_core.validation.result import BASELINE, MODEL, Estimate, Measures, Result

if TYPE_CHECKING:
    import pandas as pd

three_places, four_places = partial(number, decimals=3), partial(number, decimals=4)
_MODEL_IS = {-1: "Better", 0: "Not clearly different", 1: "Worse"}
_MEAN = "Mean"
_NO_COVARIATES = "The model has no covariates, so there is no forecast from them alone."


@dataclass(frozen=True)
class Estimates(Column):
    """Its cells are an `Estimate`, whose interval goes on a second line, or None."""

    def text(self, cell: Estimate | None) -> str:
        if cell is None:
            return super().text(None)
        limits = interval(cell["lower"], cell["upper"], partial(Column.text, self))
        return f"{super().text(cell['estimate'])}\n({limits})"


@dataclass(frozen=True)
class ScoreTable(Table):
    context: Mapping[str, Any] = field(default_factory=dict)  # columns that a file adds to each row
    more_rows: Sequence[Sequence[Any]] = ()  # that only a file has room for

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        records = []
        for row in (*self.rows, *self.more_rows):
            record = {}
            for column, cell in zip(self.columns, row, strict=True):
                if isinstance(column, Estimates):
                    record[column.header] = cell and cell["estimate"]
                    for end in ("lower", "upper"):
                        record[f"{column.header}: 95% {end}"] = cell and cell[end]
                else:
                    record[column.header] = cell
            records.append(record | dict(self.context))
        return pd.DataFrame(records, dtype=object)


def when(result: Result) -> str:
    """2 years ahead from 1, 2 and 3 years"""
    return f"{duration(result['horizon'], result['time_unit'])} ahead {made_at(result)}"


def made_at(result: Result) -> str:
    times = joined([f"{each['landmark']:,g}" for each in result["landmarks"]])
    return f"from {times} {result['time_unit']}"


def comparison_table(result: Result) -> Table:
    scores = result["average"]["scores"]
    return _table(
        result,
        "comparison",
        "Against simpler forecasts",
        [
            Column("Forecast", None),
            Estimates("Brier score", four_places),
            Estimates("Model minus this", four_places),
            Column("The model is", None),
            Estimates("AUC", three_places),
            Estimates("Model's AUC minus this", three_places),
        ],
        [
            [
                *(label, own["brier"], own.get("brier_difference")),
                _MODEL_IS[side(own["brier_difference"])] if name != MODEL else None,
                *(own["auc"], own.get("auc_difference")),
            ]
            for name, label in forecasters(result).items()
            for own in [scores[name]]
        ],
        "Means over the landmarks. A lower Brier score and a higher AUC are better.",
        "" if BASELINE in scores else _NO_COVARIATES,
    )


def summary_table(result: Result) -> Table:
    """The measures that a paper quotes, for the event and each competing event."""
    causes = {result.get("event_name", "The event"): result["average"]}
    causes |= {name: each["average"] for name, each in result.get("competing", {}).items()}
    return _table(
        result,
        "summary",
        "Accuracy and calibration",
        [Column("Risk of", None), *_SUMMARY],
        [[name, *_summary(measures)] for name, measures in causes.items()],
        "Means over the landmarks. Well-sized risks have an intercept of 0 and a slope of 1.",
        "An intercept above 0 means that risks were too low, and a slope below 1 that they were "
        "too extreme.",
    )


def landmark_table(result: Result) -> Table:
    counts = {"at_risk": "At risk", "events": "Events", "censored": "Censored"}
    if competing := bool(result.get("competing_causes")):
        counts["competing_events"] = "Competing events"
    return _table(
        result,
        "landmarks",
        "Patients and risk at each landmark",
        [
            _landmark_column(result),
            *(Column(header, count) for header in counts.values()),
            *_CALIBRATION,
        ],
        [
            [each["landmark"], *map(each.get, counts), *_calibration(each)]
            for each in result["landmarks"]
        ],
        "Events, censoring and risks are within the horizon. The observed risk is "
        f"{'Aalen–Johansen' if competing else 'Kaplan–Meier'}'s.",
    )


def score_table(result: Result) -> Table:
    return _table(
        result,
        "scores",
        "Scores at each landmark",
        [
            _landmark_column(result),
            Column("Forecast", None),
            Estimates("Brier score", four_places),
            Estimates("AUC", three_places),
        ],
        [
            [each["landmark"], label, each["scores"][name]["brier"], each["scores"][name]["auc"]]
            for each in result["landmarks"]
            for name, label in forecasters(result).items()
        ],
    )


def threshold_table(result: Result) -> Table:
    shown = {each["threshold"] for each in worth_showing(result["average"])}
    means = [[*row, _MEAN] for row in _thresholds(result["average"])]
    each_landmark = [
        [*row, each["landmark"]] for each in result["landmarks"] for row in _thresholds(each)
    ]
    return _table(
        result,
        "thresholds",
        "Acting on a threshold",
        [*_THRESHOLDS, _landmark_column(result)],
        [row for row in means if row[0] in shown],
        "If every patient at or above a risk were flagged. Net benefit is the events caught for "
        "each patient at risk, less the false alarms weighted by the threshold's odds.",
        "The file has every threshold, at each landmark too.",
        more_rows=[*(row for row in means if row[0] not in shown), *each_landmark],
    )


def subgroup_table(result: Result) -> Table:
    rows, more = [], []
    for each in result["subgroups"]:
        group = [each["by"], each["group"], each["patients"], each["events"]]
        scored = each["landmarks"]
        if average := each["average"]:
            times = ", ".join(f"{landmark['landmark']:g}" for landmark in scored)
            rows.append([*group, times, *_summary(average)])
        else:
            rows.append([*group, "Too few to score", *[None] * len(_SUMMARY)])
        more += [[*group, own["landmark"], *_summary(own)] for own in scored if len(scored) > 1]
    return _table(
        result,
        "subgroups",
        "By subgroup",
        [
            *_GROUP,
            Column("Patients", count),
            Column("Events", count),
            Column("Landmarks", None),
            *_SUMMARY,
        ],
        rows,
        "The same forecasts, scored within each group. Means over the landmarks that have enough "
        "of its patients.",
        "A Brier score depends on how common the event is, so compare groups by the rest.",
        more_rows=more,
    )


def subgroup_threshold_table(result: Result) -> Table:
    usual = result["average"]["observed_risk"]["estimate"]
    steps = [each["threshold"] for each in result["average"]["thresholds"]]
    shown = {min(steps, key=lambda step: abs(step - usual * times)) for times in (1, 2) if steps}
    rows = [
        [each["by"], each["group"], *row]
        for each in result["subgroups"]
        if each["average"]
        for row in _thresholds(each["average"])
    ]
    return _table(
        result,
        "subgroup-steps",
        "Acting on a threshold, by subgroup",
        [*_GROUP, *_THRESHOLDS],
        [row for row in rows if row[2] in shown],
        "At thresholds near the cohort's risk and twice that. The file has every threshold.",
        more_rows=[row for row in rows if row[2] not in shown],
    )


def for_terminal(table: Table, turned: bool = False) -> Table:
    """With each cell on one line, and `turned` on its side if its measures are too many."""
    rows = [[column.header for column in table.columns]]
    rows += [[cell.replace("\n", " ") for cell in row] for row in table.shown()]
    headers, *body = zip(*rows, strict=True) if turned else rows
    return Table(table.key, table.title, [Column(header, None) for header in headers], body)


def _table(
    result: Result,
    key: str,
    title: str,
    columns: Sequence[Column],
    rows: Sequence[Sequence[Any]],
    description: str = "",
    note: str = "",
    more_rows: Sequence[Sequence[Any]] = (),
) -> Table:
    """It says whom and how far ahead it is of, since a sheet or a file is read on its own."""
    unit, cohort = result["time_unit"], result.get("cohort")
    if cohort and result.get("simulated"):
        cohort += " (simulated data)"
    context = {f"Horizon ({unit})": result["horizon"], "Cohort": cohort, "Check": result["kind"]}
    about = f"{when(result)} in {cohort}" if cohort else when(result)
    described = f"{description} Forecasts {about}, with 95% intervals.".strip()
    return ScoreTable(
        f"validation-{key}", title, columns, rows, described, note, context, more_rows
    )


_GROUP = Column("By", None), Column("Group", None)
_CALIBRATION = (
    Estimates("Forecast risk", tenths),
    Estimates("Observed risk", tenths),
    Estimates("Calibration intercept", two_places),
    Estimates("Calibration slope", two_places),
)
_SUMMARY = (
    Estimates("Brier score", four_places),
    Estimates("AUC", three_places),
    *_CALIBRATION,
)
_THRESHOLDS = (
    Column("Threshold", lambda share: f"{100 * share:g}%"),
    Estimates("Patients flagged", tenths),
    Estimates("Events caught", percent),
    Estimates("Caught in 100 patients", partial(number, decimals=1)),
    Estimates("Flagged who had the event", percent),
    Estimates("Net benefit", three_places),
    Estimates("Of flagging everyone", three_places),
    Estimates("Of landmark Cox", three_places),
)


def _calibration(measures: Measures) -> list[Estimate | None]:
    line = measures.get("calibration_intercept"), measures.get("calibration_slope")
    return [measures["predicted_risk"], measures["observed_risk"], *line]


def _summary(measures: Measures) -> list[Estimate | None]:
    own = measures["scores"][MODEL]
    return [own["brier"], own["auc"], *_calibration(measures)]


def _thresholds(measures: Measures) -> Iterator[list[Any]]:
    for each in measures["thresholds"]:
        hits: Mapping[str, Any] = each["true_positives"]
        yield [
            *(each["threshold"], each["flagged"], each["caught"]),
            {part: 100 * share for part, share in hits.items()},
            *(each["positive_predictive_value"], each["net_benefit"]),
            *(each["net_benefit_of_all"], each["net_benefit_of_landmark_cox"]),
        ]


def _landmark_column(result: Result) -> Column:
    return Column(f"Landmark ({result['time_unit']})", "{:g}".format)

"""How well the model forecasts: each validation's scores, calibration and use in decisions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from coxian_app.figures import validation as figures
from coxian_app.formatting import count, duration, interval, joined, plural, tenths
from coxian_app.report import scores
from coxian_app.report.content import Block, Chart, Notice, Section, Table, Text, Tile, Tiles
from coxian_app.report.wording import METHODS
from coxian_app.verdict import KIND, deciding, side, validations, verdict
from coxian_core.validation.result import CROSS_VALIDATION, LAST_RESULT, MODEL, Estimate, Result

if TYPE_CHECKING:
    from coxian_app.report.subject import Subject

MOST_CURVES = 7  # subgroups in one figure


def validation_blocks(results: Sequence[Result]) -> list[Block]:
    blocks = [block for place, each in enumerate(results) for block in result_blocks(each, place)]
    return blocks or [_verdict_notice(None)]


def result_blocks(result: Result, place: int) -> list[Block]:
    """`place` among the fit's validations keeps their keys, which name files, apart."""
    return [
        replace(block, key=f"{block.key}-{place + 1}")
        if place and isinstance(block, Table | Chart)
        else block
        for block in _result_blocks(result)
    ]


def card_blocks(subject: Subject) -> list[Block]:
    """For the model card: the figures of the validation that gives the verdict."""
    latest = list(deciding(subject.attachments).values())[:1]
    return [
        replace(table, key="card-accuracy", note=f"{_sizes(each)} {table.note}")
        for each in latest
        for table in [scores.summary_table(each)]
    ]


def _sizes(result: Result) -> str:
    """How much the scores rest on."""
    at_risk = joined([count(each["at_risk"]) for each in result["landmarks"]])
    events = joined([count(each["events"]) for each in result["landmarks"]])
    said = f"Patients at risk: {at_risk}. Events within the horizon: {events}."
    if cautions := len(result["cautions"]):
        said += f" The report gives {plural(cautions, 'caution')} on this check."
    return said


def heading(result: Result) -> str:
    kind = "Cross-validation" if result["kind"] == CROSS_VALIDATION else "The model as it stands"
    return f"{kind} on {result['cohort']}" if "cohort" in result else kind


def advice(result: Result) -> list[str]:
    beaten = side(result["average"]["scores"][LAST_RESULT]["brier_difference"]) < 0
    advised = METHODS[result["spec"]["method"]].advice
    return [advised] if advised and not beaten else []


def _result_blocks(result: Result) -> Iterator[Block]:
    yield _verdict_notice(result, heading(result))
    yield Notice(result["cautions"], "caution")
    yield _headline(result)
    yield scores.comparison_table(result)
    yield Notice(advice(result))
    yield scores.summary_table(result)
    for place, landmark in enumerate(result["landmarks"], 1):
        yield Chart(
            f"calibration{place}",
            f"Calibration at {duration(landmark['landmark'], result['time_unit'])}",
            figures.calibration_figure(result, landmark),
            "Above the line, the model understates the risk.",
        )
    yield scores.landmark_table(result)
    if result["average"].get("thresholds"):
        yield Chart(
            "validation-benefit",
            "Net benefit",
            figures.net_benefit_figure(result),
            "The model is of use at thresholds where it is above flagging everyone and no one.",
        )
        yield Chart(
            "validation-flagged",
            "Flagged and caught",
            figures.flagged_figure(result),
            "The work that a threshold makes, and the events that it finds.",
        )
        yield scores.threshold_table(result)
    if result.get("subgroups"):
        yield from _subgroup_blocks(result)
    yield Chart(
        "validation-brier",
        "Error at each landmark",
        figures.score_figure(result, "brier", "Brier score (lower is better)"),
        "Each forecast's own 95% interval.",
    )
    yield Chart(
        "validation-auc",
        "Ranking at each landmark",
        figures.score_figure(result, "auc", "AUC (higher is better)"),
        "An AUC of 0.5 is chance, and 1 is perfect.",
    )
    yield scores.score_table(result)
    yield Text("How the forecasts were checked", _method(result))


def _subgroup_blocks(result: Result) -> Iterator[Block]:
    yield scores.subgroup_table(result)
    first = result["landmarks"][0]["landmark"]
    for place, by in enumerate(dict.fromkeys(each["by"] for each in result["subgroups"]), 1):
        groups = [each for each in result["subgroups"] if each["by"] == by and each["average"]]
        if 0 < len(groups) <= MOST_CURVES:
            yield Chart(
                f"subgroup-calibration{place}",
                f"Calibration at {duration(first, result['time_unit'])}, by {by}",
                figures.subgroup_calibration_figure(result, groups, first),
                "Smooth curves with 95% intervals, or points for a group with few events.",
            )
            yield Chart(
                f"subgroup-benefit{place}",
                f"Net benefit, by {by}",
                figures.subgroup_benefit_figure(result, groups),
                "With 95% intervals. A group with more events has more to gain.",
            )
    if (table := scores.subgroup_threshold_table(result)).rows:
        yield table


def _verdict_notice(result: Result | None, title: str | None = None) -> Notice:
    found = verdict(result)
    return Notice([found.text], found.tone, title)


def _headline(result: Result) -> Tiles:
    average, show = result["average"], scores.three_places

    def tile(label: str, value: Estimate | None) -> Tile:
        if value is None:
            return Tile(label, show(None))
        limits = interval(value["lower"], value["upper"], show)
        return Tile(label, show(value["estimate"]), f"95% interval {limits}")

    return Tiles(
        [
            Tile(
                "Horizon", duration(result["horizon"], result["time_unit"]), scores.made_at(result)
            ),
            tile("Brier score", average["scores"][MODEL]["brier"]),
            tile("AUC", average["scores"][MODEL]["auc"]),
            Tile(
                "Mean forecast risk",
                tenths(average["predicted_risk"]["estimate"]),
                f"against {tenths(average['observed_risk']['estimate'])} observed",
            ),
        ]
    )


def _method(result: Result) -> list[str]:
    size = f"{plural(result['patients'], 'patient')} ({plural(result['events'], 'event')})"
    if result["kind"] == CROSS_VALIDATION:
        *fewer, most = sorted({fold["phases"] for fold in result["folds"] if fold})
        phases = joined([*map(str, fewer), plural(most, "phase")], "or")
        how = "from scratch to the others"
        if result.get("warm_started"):
            how = "to the others, climbing from this fit's estimates"
        design = (
            f"The {size} were dealt into {len(result['folds'])} folds. Each fold was forecast by a "
            f"model fitted {how}; those fits had {phases}. The comparators were fitted in the same "
            "folds, and the AUC compares patients only within a fold."
        )
    else:
        design = (
            f"The model forecast these {size} with no refit. The comparators were cross-validated "
            "in this cohort, so they show what a simple local model would achieve."
        )
    competing = ""
    if causes := result.get("competing_causes"):
        competing = (
            f" A competing event ({joined(causes, 'or')}) is not censoring: that patient is known "
            "not to have had the event."
        )
    return [
        design,
        "At each landmark, every patient still under observation was forecast from their results "
        "up to then. The Brier score is the mean squared error of the forecast risk. The AUC is "
        "the chance that a patient who had the event was given a higher risk than one who did "
        "not. The calibration intercept, slope and curve are logistic regressions of the outcome "
        f"on the forecast's log odds. Every measure is weighted for censoring.{competing}",
        f"Intervals come from {count(result['resamples'])} resamples of the patients "
        f"(seed {result['seed']}), with the forecasts held fixed.",
    ]


def _blocks(subject: Subject) -> list[Block]:
    return validation_blocks(list(validations(subject.attachments).values()))


def _verdict(subject: Subject) -> list[Block]:
    return [Notice([subject.verdict.text], subject.verdict.tone)]


SECTION = Section(KIND, "Validation", _blocks, verdict=_verdict)

"""How well the model forecasts: the scores of each validation, and its calibration."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from coxian_app.figures.validation import FORECASTERS, calibration_figure, score_figure
from coxian_app.formatting import count, duration, interval, joined, number, plural, tenths
from coxian_app.report.content import (
    Block,
    Chart,
    Column,
    Notice,
    Section,
    Table,
    Text,
    Tile,
    Tiles,
)
from coxian_app.verdict import KIND, side, validations, verdict
from coxian_core.validation.result import Result

if TYPE_CHECKING:
    from coxian_app.report.subject import Subject

Estimate = Mapping[str, float] | None

_score, _small = partial(number, decimals=3), partial(number, decimals=4)
_INTERVAL = Column("95% interval", None)
_MODEL_IS = {-1: "Better", 0: "Not clearly different", 1: "Worse"}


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


def _result_blocks(result: Result) -> list[Block]:
    return [
        _verdict_notice(result, _heading(result)),
        Notice(result["cautions"], "caution"),
        _headline(result),
        comparison_table(result),
        Notice(advice(result)),
        Chart(
            "validation-brier",
            "Error at each landmark",
            score_figure(result, "brier", "Brier score (lower is better)"),
            "Each forecast's own 95% interval.",
        ),
        Chart(
            "validation-auc",
            "Ranking at each landmark",
            score_figure(result, "auc", "AUC (higher is better)"),
            "An AUC of 0.5 is chance, and 1 is perfect.",
        ),
        *(
            Chart(
                f"calibration{place}",
                f"Calibration at {_when(result, landmark)}",
                calibration_figure(result, landmark),
                "Above the line, the model understates the risk.",
            )
            for place, landmark in enumerate(result["landmarks"], 1)
        ),
        _landmark_table(result),
        _score_table(result),
        Text("How the forecasts were checked", _method(result)),
    ]


def _heading(result: Result) -> str:
    kind = "Cross-validation" if result["kind"] == "cross-validation" else "The model as it stands"
    return f"{kind} on {result['cohort']}" if "cohort" in result else kind


def comparison_table(result: Result) -> Table:
    scores = result["average"]["scores"]
    return Table(
        "validation-comparison",
        "Against simpler forecasts",
        [
            Column("Forecast", None),
            Column("Brier score", _small),
            Column("Model minus this", _small),
            _INTERVAL,
            Column("The model is", None),
            Column("AUC", _score),
            Column("Model's AUC minus this", _score),
            Column("Its 95% interval", None),
        ],
        [
            [
                label,
                own["brier"]["estimate"],
                *_cells(own.get("brier_difference"), _small),
                _MODEL_IS[side(own["brier_difference"])] if name != "model" else None,
                _cells(own["auc"], _score)[0],
                *_cells(own.get("auc_difference"), _score),
            ]
            for name, label in FORECASTERS.items()
            if (own := scores.get(name))
        ],
        "Means over the landmarks. A lower Brier score and a higher AUC are better.",
        ""
        if "baseline_covariates" in scores
        else "The model has no covariates, so baseline covariates alone would be Kaplan–Meier.",
    )


def advice(result: Result) -> list[str]:
    """What to try, if the model does not clearly beat the last result alone."""
    spec, cox = result["spec"], result["average"]["scores"]["landmark_cox"]
    if (
        side(cox["brier_difference"]) < 0
        or spec["link"] == "value"
        or spec["method"] == "transplant"
    ):
        return []
    return [
        "A fit with the value link, which follows the marker's current level, often forecasts "
        "better. Validate one at the same landmarks, and choose by Brier score rather than AIC."
        + " It needs marker covariates that do not change."
        * bool(spec["covariates"])
    ]


def _verdict_notice(result: Result | None, title: str | None = None) -> Notice:
    found = verdict(result)
    return Notice([found.text], found.tone, title)


def _headline(result: Result) -> Tiles:
    average, unit = result["average"], result["time_unit"]
    own = average["scores"]["model"]

    def tile(label: str, value: Estimate) -> Tile:
        estimate, limits = _cells(value, _score)
        return Tile(label, _score(estimate), limits and f"95% interval {limits}")

    times = joined([f"{each['landmark']:g}" for each in result["landmarks"]])
    return Tiles(
        [
            Tile("Horizon", duration(result["horizon"], unit), f"from {times} {unit}"),
            tile("Brier score", own["brier"]),
            tile("AUC", own["auc"]),
            Tile(
                "Mean forecast risk",
                tenths(average["predicted_risk"]["estimate"]),
                f"against {tenths(average['observed_risk']['estimate'])} observed",
            ),
        ]
    )


def _landmark_table(result: Result) -> Table:
    return Table(
        "validation-landmarks",
        "Patients and risk at each landmark",
        [
            _landmark_column(result),
            *(Column(header, count) for header in ("At risk", "Events", "Censored")),
            Column("Forecast risk", tenths),
            Column("Observed risk", tenths),
            _INTERVAL,
        ],
        [
            [
                *(each[key] for key in ("landmark", "at_risk", "events", "censored")),
                each["predicted_risk"]["estimate"],
                *_cells(each["observed_risk"], tenths),
            ]
            for each in result["landmarks"]
        ],
        "Events, censoring and risks are within the horizon. The observed risk is Kaplan–Meier's.",
    )


def _score_table(result: Result) -> Table:
    return Table(
        "validation-scores",
        "Scores at each landmark",
        [
            _landmark_column(result),
            Column("Forecast", None),
            Column("Brier score", _small),
            _INTERVAL,
            Column("AUC", _score),
            Column("Its 95% interval", None),
        ],
        [
            [each["landmark"], label, *_cells(own["brier"], _small), *_cells(own["auc"], _score)]
            for each in result["landmarks"]
            for name, label in FORECASTERS.items()
            if (own := each["scores"].get(name))
        ],
    )


def _method(result: Result) -> list[str]:
    size = f"{plural(result['patients'], 'patient')} ({plural(result['events'], 'event')})"
    if result["kind"] == "cross-validation":
        *fewer, most = sorted({fold["phases"] for fold in result["folds"] if fold})
        phases = joined([*map(str, fewer), plural(most, "phase")], "or")
        design = (
            f"The {size} were dealt into {len(result['folds'])} folds. Each fold was forecast by a "
            f"model fitted from scratch to the others; those fits had {phases}. "
            "The comparators were fitted in the same folds, and the AUC compares patients only "
            "within a fold."
        )
    else:
        design = (
            f"The model forecast these {size} with no refit. The comparators were cross-validated "
            "in this cohort, so they show what a simple local model would achieve."
        )
    return [
        design,
        "At each landmark, every patient still under observation was forecast from their results "
        "up to then. The Brier score is the mean squared error of the forecast risk. The AUC is "
        "the chance that a patient who had the event was given a higher risk than one who did "
        "not. Both are weighted for censoring, and a transplant counts as censoring.",
        f"Intervals come from {count(result['resamples'])} resamples of the patients "
        f"(seed {result['seed']}), with the forecasts held fixed.",
    ]


def _cells(value: Estimate, show: Any) -> tuple[float | None, str | None]:
    """An estimate and its interval."""
    if value is None:
        return None, None
    return value["estimate"], interval(value["lower"], value["upper"], show)


def _landmark_column(result: Result) -> Column:
    return Column(f"Landmark ({result['time_unit']})", "{:g}".format)


def _when(result: Result, landmark: Mapping[str, Any]) -> str:
    return duration(landmark["landmark"], result["time_unit"])


def _blocks(subject: Subject) -> list[Block]:
    return validation_blocks(list(validations(subject.attachments).values()))


def _verdict(subject: Subject) -> list[Block]:
    return [_verdict_notice(next(iter(validations(subject.attachments).values()), None))]


SECTION = Section(KIND, "Validation", _blocks, verdict=_verdict)

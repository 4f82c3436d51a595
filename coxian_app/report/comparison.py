"""Fits of one cohort side by side."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase as LETTERS
from typing import Any

import numpy as np

from coxian_app.figures.base import SHARE_AXIS, Trace, base_figure, line, series_style, step
from coxian_app.formatting import count, interval, number, per, plural, two_places
from coxian_app.report.content import Block, Chart, Column, Notice, Table
from coxian_app.report.estimates import has_plain_effects
from coxian_app.report.scores import Estimates, four_places, three_places, when
from coxian_app.report.wording import METHODS, as_modelled, variant
from coxian_app.time_scale import TimeScale
from coxian_app.verdict import Verdict, side
from coxian_core.curves import cohort_average
from coxian_core.data.cohort import Cohort
from coxian_core.data.empirical import kaplan_meier
from coxian_core.data.spec import DAYS_IN
from coxian_core.estimands import Estimate
from coxian_core.model import FittedModel
from coxian_core.validation.held_out import Paired
from coxian_core.validation.result import MODEL, Result

_PARTS = {"level": "level", "trend": "trend a year, after a year", "value": "current value"}
_WIDEST = np.log(1e6)  # a factor beyond it says nothing
AVERAGED = 1000  # patients in a curve
_IT_IS = {-1: "Better than", 0: "Not clearly different from", 1: "Worse than"}


@dataclass(frozen=True)
class Rival:
    name: str
    model: FittedModel
    extract: int | None  # the number of the extract that it was fitted to
    verdict: Verdict
    validation: Result | None = None  # on its own cohort
    published: bool = False
    id: str = ""
    against: int | None = None  # the place of the rival that it is paired with
    paired: Paired | None = None
    units: Mapping[str, str] = field(default_factory=dict)  # of its markers
    cohort: Cohort | None = None  # as the model uses it, if it can


def lettered(rivals: Sequence[Rival]) -> list[str]:
    return [f"{letter}. {rival.name}" for letter, rival in zip(LETTERS, rivals, strict=False)]


def comparison(rivals: Sequence[Rival]) -> list[Block]:
    letters = LETTERS[: len(rivals)]
    named = [Column("Fit", None), *(Column(letter, None) for letter in letters)]
    described = [_described(rival) for rival in rivals]
    likelihoods = Table(
        "comparison-likelihoods",
        "Which fits the data best?",
        [Column("Fit", None), Column("Parameters", count)]
        + [
            Column(header, two_places)
            for header in ("Log-likelihood", "AIC", "BIC", "AIC above the best")
        ]
        + [Column("Comparable with", None)],
        _likelihoods(rivals, letters),
        "Lower AIC is better, but only among comparable fits, and it need not forecast better.",
        "That needs the same method, patients, results and markers. The published link is not a "
        "likelihood, so it is never ranked against another. A rolling fit has no AIC.",
    )
    effects = Table(
        "comparison-effects",
        "Effects on the rates",
        [Column("Term", None), Column("Difference", None), *named[1:]],
        _effects(rivals),
        "The factor exp(−α) on every rate, with its 95% interval from the standard error.",
        "It is not a hazard ratio, and changes with the method and the number of phases. "
        "A rolling fit's are on its own page. Each fit's Effects tab gives ratios of risks.",
    )
    return [
        _accuracy(rivals),
        Table("comparison", "The models", named, _by_label(described)),
        *_doubts(rivals),
        *([likelihoods] if any(rival.model.chosen.aic is not None for rival in rivals) else []),
        *([effects] if effects.rows else []),
        *_curves(rivals, letters),
    ]


def comparable(rival: Rival) -> Hashable | None:
    """Equal for fits whose likelihoods are of the same data. None: it can be ranked with none."""
    model, spec = rival.model, rival.model.spec
    if model.chosen.aic is None or not model.converged:
        return None
    markers = frozenset(spec.markers), frozenset(spec.log_markers)
    return rival.extract, model.scope.size, markers, spec.method, model.holds_multiplier


def _likelihoods(rivals: Sequence[Rival], letters: str) -> list[list[Any]]:
    keys, rows = [comparable(rival) for rival in rivals], []
    for place, (rival, key) in enumerate(zip(rivals, keys, strict=True)):
        fit = rival.model.chosen
        likelihood = None if fit.aic is None else fit.log_likelihood
        peers = [k for k, other in enumerate(keys) if key and other == key and k != place]
        aics = [rivals[k].model.chosen.aic or 0.0 for k in (place, *peers)]
        rows.append(
            [
                f"{letters[place]}. {rival.name}",
                *(fit.parameter_count, likelihood, fit.aic, fit.bic),
                aics[0] - min(aics) if peers else None,
                ", ".join(letters[k] for k in peers) or "none",
            ]
        )
    return rows


def _described(rival: Rival) -> dict[str, str]:
    model, spec, scope = rival.model, rival.model.spec, rival.model.scope
    fitted, own = rival.extract is not None, variant(spec)
    size = f"{count(scope.patients)} patients, {count(scope.events)} events"
    return {
        "Name": rival.name + " (published)" * rival.published,
        "Data": f"Extract {rival.extract}: {size}, in {model.time_unit}" if fitted else "None",
        "Method": METHODS[spec.method].title if fitted else "Entered",
        "Link or model": own.title if own else "None",
        "Markers": ", ".join(as_modelled(spec, name) for name in spec.markers),
        "Own trends": "Yes" if spec.random_slope else "No",
        "Covariates of the markers": ", ".join(spec.covariates) or "None",
        "Covariates of the risk": ", ".join(spec.risk_covariates) or "None",
        "Covariates of the trends": ", ".join(spec.trend_covariates) or "None",
        "Competing events": ", ".join(model.competing) or "None",
        "Phases": str(model.phases),
        "Cautions": str(len(rival.verdict.doubts)) if model.converged else "Did not converge",
        "Validation": rival.verdict.text,
    }


def _accuracy(rivals: Sequence[Rival]) -> Table:
    rows: list[list[Any]] = []
    bases = {rival.against for rival in rivals if rival.paired}
    for place, (name, rival) in enumerate(zip(lettered(rivals), rivals, strict=True)):
        if (result := rival.validation) is None:
            rows.append([name, "Not validated on this cohort", None, None, None, None])
            continue
        own = result["average"]["scores"][MODEL]
        scored = f"{plural(result['patients'], 'patient')}, {when(result)}"
        difference = rival.paired.difference if rival.paired else None
        if rival.paired and rival.against is not None:
            words = _IT_IS[side(rival.paired.difference)]
            said = (
                f"{words} {LETTERS[rival.against]}, on {plural(rival.paired.patients, 'patient')}"
            )
        else:
            said = "The reference" if place in bases else "Not paired"
        rows.append([name, scored, own["auc"], own["brier"], difference, said])
    return Table(
        "comparison-accuracy",
        "Which forecasts best?",
        [
            Column("Fit", None),
            Column("Scored on", None),
            Estimates("AUC", three_places),
            Estimates("Brier score", four_places),
            Estimates("Minus the reference's", four_places),
            Column("It is", None),
        ],
        rows,
        "A lower Brier score is better. Judge by the 95% interval of the difference, which is "
        "paired: it uses the patients whom both fits forecast.",
        "To pair two fits, validate both on one extract, with the same landmarks and horizon.",
    )


def _doubts(rivals: Sequence[Rival]) -> list[Block]:
    return [
        Notice(rival.verdict.doubts, "caution", f"Cautions about {name}")
        for name, rival in zip(lettered(rivals), rivals, strict=True)
    ]


def _effects(rivals: Sequence[Rival]) -> list[list[str | None]]:
    """A row for each term on each scale, for the same difference in every fit that has it."""
    found = [dict(_named_effects(rival)) for rival in rivals]
    rows: list[list[str | None]] = []
    for label in dict.fromkeys(label for each in found for label in each):
        effects = [each.get(label) for each in found]
        size = float(f"{next(filter(None, effects)).estimand.step or 1:.1g}")
        rows.append([label, f"+{size:g}", *(each and _factor(each, size) for each in effects)])
    return rows


def _named_effects(rival: Rival) -> Iterator[tuple[str, Estimate]]:
    """With time in years, whatever the fit's unit."""
    model = rival.model
    yearly = DAYS_IN["years"] / DAYS_IN[model.time_unit]
    for effect in model.effects if has_plain_effects(model) else ():
        term = effect.estimand
        label = term.label
        if term.part == "drift":
            effect = Estimate(term, effect.value * yearly, effect.standard_error * yearly)
            label += ", after a year"
        elif term.part == "covariate":
            reference = model.design.reference_levels.get(term.column)
            label += f", against {reference}" if reference else ""
        else:
            unit = rival.units.get(term.column) if term.column not in model.spec.log_markers else ""
            marker = as_modelled(model.spec, term.column) + (f" ({unit})" if unit else "")
            label = f"{marker}: {_PARTS[term.part]}"
        if term.part == "trend":  # it multiplies a trend by a time, so it has no unit of time
            effect = effect._replace(estimand=term._replace(step=term.step * yearly))
        yield label, effect


def _factor(effect: Estimate, size: float) -> str:
    logs = -size * np.array([effect.value, *effect.limits[::-1]])
    factor, lower, upper = np.where(np.abs(logs) < _WIDEST, np.exp(logs.clip(max=_WIDEST)), np.nan)
    return number(factor) + f" ({interval(lower, upper)})" * bool(upper > lower)


def _by_label(each: Sequence[dict[str, str]]) -> list[list[str | None]]:
    labels = dict.fromkeys(label for values in each for label in values)
    return [[label, *(values.get(label) for values in each)] for label in labels]


def _curves(rivals: Sequence[Rival], letters: str) -> list[Block]:
    """Averages over the cohort, since "the average patient" differs from method to method.

    They are in the first fit's unit of time, as a later extract may have another.
    """
    survival: list[Trace] = []
    unit, hazard = rivals[0].model.time_unit, []
    for place, rival in enumerate(rivals):
        model, style = rival.model, series_style(place)
        if (cohort := rival.cohort) is None:
            continue
        scale = DAYS_IN[model.time_unit] / DAYS_IN[unit]
        end = model.scope.until(np.quantile(cohort.follow_up, 0.95))
        times = np.linspace(cohort.entry.min(), end, 61)
        if not survival:
            seen = kaplan_meier(cohort.follow_up, cohort.event, cohort.entry).at(times)
            survival.append(
                step(times * scale, seen.survival, f"Kaplan–Meier ({letters[place]}'s patients)")
            )
        curves = cohort_average(model, cohort, times, AVERAGED)
        survival.append(line(times * scale, curves.survival, letters[place], style))
        hazard.append(line(times * scale, curves.hazard / scale, letters[place], style))
    if not survival:
        return []
    axis = TimeScale(unit, rivals[0].model.origin).title
    return [
        Chart(
            "comparison-survival",
            "The cohort's average survival",
            base_figure(axis, "Survival (%)", *survival, yaxis=SHARE_AXIS),
            "Any competing event is taken as censoring.",
        ),
        Chart(
            "comparison-hazard",
            "The cohort's hazard",
            base_figure(axis, f"Hazard ({per(unit)})", *hazard, yaxis={"rangemode": "tozero"}),
            "Of the event, among those still at risk.",
        ),
    ]

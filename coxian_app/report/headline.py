"""The verdict that opens a report: can the fit be trusted, and what does it say?"""

import numpy as np

from coxian_app.figures.checks import round_steps
from coxian_app.formatting import (
    capitalised,
    count,
    four_figures,
    joined,
    number,
    percent,
    plural,
)
from coxian_app.report.content import Block, Notice, Tile, Tiles
from coxian_app.report.example import PAPER
from coxian_app.report.multiplier import multiplier
from coxian_app.report.subject import Subject
from coxian_app.report.wording import METHODS, as_censoring
from coxian_core import worked_example
from coxian_core.model import FittedModel


def judgement(subject: Subject) -> list[Block]:
    tallies = subject.model.tallies
    counted = [Notice(tallies, "info", "Data that the fit did without")] if tallies else []
    return [*_soundness(subject), *counted]


def _soundness(subject: Subject) -> list[Block]:
    model, found = subject.model, subject.agreement
    doubts = [*subject.verdict.doubts, *other_patients(subject)]
    largest = f"{number(100 * found.largest_gap, decimals=1)} percentage points"
    close = (
        [] if found.strays else [f"Its average survival stays within {largest} of Kaplan–Meier."]
    )
    if model.entered:
        title = "Entered by its parameters"
        if worked_example.is_example(model):
            factor = multiplier(worked_example.model(), np.array(PAPER.deviations), PAPER.at)
            title = (
                f"The paper's own estimates: {worked_example.PATIENT.lower()} moves "
                f"{four_figures(factor)} times as fast as the average patient"
            )
        shown = f"It was not fitted to {subject.source}, but is shown against those patients."
        return [Notice([shown, *close, *doubts], "caution" if found.strays else "info", title)]
    if not model.converged:
        return [Notice([*doubts, *close], "error", "Do not rely on this fit: it did not converge")]
    if found.strays:
        return [Notice(doubts, "caution", "The fit converged, but strays from the data")]
    if (chosen := model.chosen).starts > 1:
        close.insert(0, f"{chosen.starts_agreed} of {chosen.starts} starts reached this fit.")
    if doubts:
        title = f"The fit converged, with {plural(len(doubts), 'caution')}"
        return [Notice(doubts, "caution", title), Notice([" ".join(close)])]
    return [Notice([" ".join(close)], "success", "The fit converged, with no cautions")]


def totals(subject: Subject) -> Tiles:
    model, cohort, event = subject.model, subject.cohort, subject.mapping.event_name
    others = [f"{count(int(had.sum()))} of {name}" for name, had in cohort.competing.items()]
    events = int(cohort.event.sum())
    share = f"{percent(events / len(cohort))} ended in {event}"
    end, seen = round_steps(subject.times[-1], 8, subject.times[0])[-2], subject.observed_risks
    fitted = np.interp(end, subject.times, subject.fitted_risks[0])
    return Tiles(
        [
            Tile("Patients", count(len(cohort)), plural(len(cohort.times), "result")),
            Tile(
                "Events", count(events), f"Of {event}; also {joined(others)}" if others else share
            ),
            Tile("Phases", str(model.phases), _choice(model)),
            Tile(
                f"{capitalised(event)} by {subject.scale.point(end)}",
                percent(seen.risks[0, seen.steps(end)]),
                f"The model says {percent(fitted, certain=False)}. "
                + as_censoring(subject.censored),
            ),
        ]
    )


def other_patients(subject: Subject) -> list[str]:
    scope = subject.model.scope
    if subject.model.entered or scope.could_be(subject.cohort):
        return []
    return [
        f"The model was fitted to {plural(scope.patients, 'patient')} with "
        f"{plural(scope.events, 'event')} and {plural(scope.results, 'result')}, which are not the "
        "data shown here. Its estimates are from that fit; the observed curves, the diagnostics "
        "and the cohort's tables are not."
    ]


def _choice(model: FittedModel) -> str:
    if model.entered:
        return "As entered"
    if model.spec.phases:
        return "Set by the analyst"
    if model.chosen.bic is None:  # a further phase may score better, but not clearly
        return f"Chosen by {METHODS[model.spec.method].chooses_by}"
    best = f"Best by {METHODS[model.spec.method].chooses_by}"
    by_bic = min(model.candidates, key=lambda fit: (not fit.converged, fit.bic)).phases
    return f"{best} and BIC" if by_bic == model.phases else f"{best}; BIC prefers {by_bic}"

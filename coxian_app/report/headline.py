"""The verdict that opens a report: can the fit be trusted, and what does it say?"""

import numpy as np

from coxian_app.formatting import count, duration, four_figures, number, percent, plural
from coxian_app.report.content import Block, Notice, Tile, Tiles
from coxian_app.report.example import PAPER
from coxian_app.report.multiplier import multiplier
from coxian_app.report.subject import Subject
from coxian_app.report.survival import median
from coxian_app.verdict import verdict_on
from coxian_core import worked_example

NOTABLE_GAP = 0.05  # between the fitted and the observed survival


def judgement(subject: Subject) -> list[Block]:
    model, (agreement, strays) = subject.model, _agreement(subject)
    doubts = [*verdict_on(model, subject.attachments).doubts, *other_patients(subject)]
    if subject.entered:
        title = "Entered by its parameters"
        if worked_example.is_example(model):
            factor = multiplier(subject.linear, np.array(PAPER.deviations), PAPER.at)
            title = (
                f"The paper's own estimates: {worked_example.PATIENT.lower()} moves "
                f"{four_figures(factor)} times as fast as the average patient"
            )
        shown = f"It was not fitted to {subject.source}, but is shown against those patients."
        return [Notice([shown, agreement, *doubts], "caution" if strays else "info", title)]
    if not model.converged:
        return [
            Notice([*doubts, agreement], "error", "Do not rely on this fit: it did not converge")
        ]
    chosen = model.chosen
    search = ""
    if chosen.starts > 1:
        search = f"{chosen.starts_agreed} of {chosen.starts} starts reached this fit. "
    if strays:
        return [
            Notice([agreement, *doubts], "caution", "The fit converged, but strays from the data")
        ]
    if doubts:
        title = f"The fit converged, with {plural(len(doubts), 'caution')}"
        return [Notice(doubts, "caution", title), Notice([search + agreement])]
    return [Notice([search + agreement], "success", "The fit converged, with no cautions")]


def totals(subject: Subject) -> Tiles:
    model, cohort = subject.model, subject.cohort
    half, events = median(subject.times, subject.cohort_average.survival), int(cohort.event.sum())
    tiles = [
        Tile("Patients", count(len(cohort)), plural(len(cohort.times), "result")),
        Tile(
            "Events",
            count(events),
            f"{percent(events / len(cohort))} ended in {subject.mapping.event_name}",
        ),
        Tile("Phases", str(model.phases), _choice(subject)),
        Tile(
            "Median survival",
            duration(half, subject.unit) if half else "Not reached",
            "Of the fitted cohort average",
        ),
    ]
    return Tiles(tiles)


def _agreement(subject: Subject) -> tuple[str, bool]:
    """A sentence on the fitted survival against Kaplan-Meier, and whether it is a bad one."""
    seen, fitted = subject.observed.at(subject.times), subject.cohort_average.survival
    gaps = np.abs(seen.survival - fitted)
    outside = (fitted < seen.lower) | (fitted > seen.upper)
    # Pointwise limits are crossed here and there by chance, and in a large cohort by a hair.
    strays = bool((outside & (gaps > NOTABLE_GAP)).mean() > 0.2)
    largest = f"{number(100 * gaps.max(), decimals=1)} percentage points"
    if strays:
        return f"Its average survival is up to {largest} from Kaplan–Meier. See Figure 6.", True
    return f"Its average survival stays within {largest} of Kaplan–Meier.", False


def other_patients(subject: Subject) -> list[str]:
    scope, cohort = subject.model.scope, subject.cohort
    then = scope.patients, scope.events, scope.results
    if subject.entered or then == (len(cohort), cohort.event.sum(), len(cohort.times)):
        return []
    return [
        f"The model was fitted to {plural(then[0], 'patient')} with {plural(then[1], 'event')} "
        f"and {plural(then[2], 'result')}, which are not the data shown here. Its estimates are "
        "from that fit; Table 1, the observed curves and the diagnostics are from these data."
    ]


def _choice(subject: Subject) -> str:
    model = subject.model
    if subject.entered:
        return "As entered"
    if model.spec.phases:
        return "Set by the analyst"
    by_bic = min(model.candidates, key=lambda fit: (not fit.converged, fit.bic)).phases
    return "Best by AIC and BIC" if by_bic == model.phases else f"Best by AIC; BIC prefers {by_bic}"

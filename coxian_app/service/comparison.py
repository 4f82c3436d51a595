"""Fits of one cohort, with the evidence to choose between them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy.orm import Session

from coxian_app.report.comparison import Rival
from coxian_app.service.access import ANALYST, Account, require_cohort
from coxian_app.service.fits import described, extract_of
from coxian_app.service.suitability import mismatch
from coxian_app.service.validation import latest_verdict
from coxian_app.store import cache, fits, held_out
from coxian_app.store.database import transaction
from coxian_app.store.tables import CohortRow, FitRow
from coxian_app.verdict import KIND, on_own_cohort
from coxian_core.data.eligibility import eligible
from coxian_core.errors import InputError
from coxian_core.validation.held_out import paired_brier
from coxian_core.validation.result import Result, times_of


def rivals(account: Account, cohort_id: str, fit_ids: Sequence[str]) -> list[Rival]:
    """Each is paired with one of them: the published fit if it can be, or else the first."""
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        rows = {row.id: row for row in fits.of_cohort(db, cohort.id)}
        chosen = [rows[each] for each in fit_ids if each in rows]
        made = [on_own_cohort(fits.attachments(db, fit.id, KIND)) for fit in chosen]
        shared = Counter(_terms(result) for each in made for result in each.values())
        found, forecasts = [], {}
        for place, (fit, results) in enumerate(zip(chosen, made, strict=True)):
            # Of a fit's two validations, the one that most of the others can be set against.
            sharing = {kind: shared[_terms(result)] for kind, result in results.items()}
            kind = max(sharing, key=sharing.__getitem__, default="")
            found.append(_rival(db, cohort, fit, results.get(kind)))
            if (frame := held_out.read(db, fit.id, kind)) is not None:
                forecasts[place] = _terms(results[kind]), frame
    if not forecasts:
        return found
    base = max(forecasts, key=lambda k: (shared[forecasts[k][0]] > 1, found[k].published))
    for place, (terms, frame) in forecasts.items():
        if place != base and terms == forecasts[base][0]:
            paired = paired_brier(frame, forecasts[base][1])
            found[place] = replace(found[place], against=base, paired=paired)
    return found


def _rival(db: Session, cohort: CohortRow, row: FitRow, result: Result | None) -> Rival:
    fit, extract = described(db, cohort, row), extract_of(db, cohort, row)
    data = cache.extract_data(db, cohort, extract.id).in_unit(fit.model.time_unit)
    try:  # the cohort may have changed under an entered model
        used = None if mismatch(cohort, row, extract) else eligible(data, fit.model.spec)[0]
    except InputError:
        used = None
    return Rival(
        fit.name,
        fit.model,
        fit.extract_number,
        latest_verdict(db, cohort, row),
        result,
        fit.published,
        fit.id,
        units=row.model["mapping"]["marker_units"],
        cohort=used,
    )


def _terms(result: Result) -> tuple:
    return result.get("extract"), times_of(result)

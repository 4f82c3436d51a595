"""The one way in which a stored cohort changes: from the dashboard, a scheduler or the API.

`plan` does the slow work and writes nothing. `commit` writes everything in its caller's
transaction, so an update that is cut short leaves the old extract whole.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from sqlalchemy.orm import Session

from coxian_app.formatting import day, plural
from coxian_app.importing.assemble import Imported, check
from coxian_app.importing.mapping import Mapping
from coxian_app.importing.names import listed, loosely
from coxian_app.importing.problems import problem_rows
from coxian_app.importing.table import Source
from coxian_app.service import watch
from coxian_app.service.access import ANALYST, Account, record, require_cohort
from coxian_app.service.cohorts import pack_problems, report_of
from coxian_app.service.fits import extract_of, model_of
from coxian_app.service.suitability import mismatch
from coxian_app.store import cache, cohorts, erased, fits, retention, uploads
from coxian_app.store.columns import now
from coxian_app.store.database import transaction
from coxian_app.store.tables import CohortRow, Document, ExtractRow
from coxian_app.updating import merging, wording
from coxian_app.updating.changes import (
    Changes,
    Concern,
    about,
    after_events,
    compare,
    skipped_file,
    too_far_ahead,
)
from coxian_app.updating.effect import effect
from coxian_app.updating.ids import places
from coxian_app.updating.mappings import after_adding, with_columns_of
from coxian_app.updating.watch import Watch
from coxian_core.data.cohort import Cohort
from coxian_core.errors import InputError

Way = Literal["replace", "append", "restore"]
USUAL_STRANGERS = 0.1  # of a lab's patients, who reach it before they reach the unit's extract


@dataclass(frozen=True, eq=False)
class Arrival:
    way: Way
    data: Cohort
    mapping: Document
    report: Document  # counts only
    problems: pd.DataFrame | None

    @classmethod
    def of(cls, imported: Imported, append: bool) -> Arrival:
        way: Way = "append" if append else "replace"
        mapping, problems = imported.mapping.to_dict(), problem_rows(imported.findings)
        return cls(way, imported.cohort, mapping, report_of(imported), problems)


@dataclass(frozen=True, eq=False)
class Plan:
    cohort_id: str
    state: tuple[int, str | None]  # the cohort's revision and published fit, when it was made
    arrival: Arrival
    result: Arrival  # as it would be stored
    changes: Changes
    unchanged: bool
    keeps_files: bool
    watch: Watch | None


@dataclass(frozen=True)
class Outcome:
    state: Literal["saved", "unchanged", "stopped"]
    extract: int  # the number of the current one
    changes: Changes


def checked(
    account: Account, cohort_id: str, files: Sequence[Source], mapping: Mapping, append: bool
) -> Imported:
    """The results file, and any patients file, read as an update of this cohort."""
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        stored = cache.extract_data(db, cohort, extract_of(db, cohort).id) if append else None
    return check(files[0], mapping, *files[1:], adding_to=stored)


def plan(account: Account, cohort_id: str, arrival: Arrival) -> Plan:
    with transaction() as db:
        return _plan(db, require_cohort(db, account, cohort_id, ANALYST), arrival)


def commit(
    db: Session,
    account: Account,
    planned: Plan,
    accepted: Collection[str] | None = (),
    upload_ids: Sequence[str] = (),
) -> Outcome:
    """Saves, if every stop is among those that a person has `accepted`. None accepts any."""
    cohorts.lock(db, planned.cohort_id)
    cohort = require_cohort(db, account, planned.cohort_id, ANALYST)
    db.refresh(cohort)
    if _state(db, cohort) != planned.state:  # another update, an erasure or a new model came first
        planned = _plan(db, cohort, planned.arrival)
    changes, result, extract = planned.changes, planned.result, extract_of(db, cohort)
    if accepted is not None and not set(changes.stops) <= set(accepted):
        return Outcome("stopped", extract.number, changes)
    if planned.unchanged:
        cohort.mapping = result.mapping  # a rule may have been chosen that left every row out
        uploads.close_empty(db, upload_ids, extract)
        record(db, account, "imported nothing new", cohort)
        return Outcome("unchanged", extract.number, changes)
    sources = list(upload_ids) if result.way == "replace" else []  # that reproduce it on their own
    made = {"way": result.way, "changes": changes.anonymous().to_dict(), "uploads": sources}
    extract = cohorts.add_extract(
        db,
        cohort.id,
        result.data,
        by=account.name,
        mapping=result.mapping,
        report=result.report | made,
        problems=None if result.problems is None else pack_problems(result.problems),
        upload_ids=upload_ids,
    )
    if not planned.keeps_files:
        uploads.close_empty(db, upload_ids, extract)
    if planned.watch and planned.state[1]:
        watch.keep(db, planned.state[1], extract.id, planned.watch)
    retention.start_clocks(db, cohort.id)
    action = {"replace": "imported", "append": "added to", "restore": "restored"}[result.way]
    despite = ", ".join(dict.fromkeys(each.kind for each in changes.concerns if each.stop))
    detail = f"number {extract.number}" + f", accepting: {despite}" * bool(despite)
    record(db, account, f"{action} extract", cohort, detail=detail)
    return Outcome("saved", extract.number, changes)


def restore(account: Account, cohort_id: str, number: int, current: int) -> Outcome:
    """Make a copy of an earlier extract the current one, so that the step can be undone too.

    Naming the `current` number keeps a stale page from undoing an update that it has not shown.
    """
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        cohorts.lock(db, cohort.id)
        db.refresh(cohort)
        latest, *earlier = cohorts.extracts(db, cohort.id)
        source = next((each for each in earlier if each.number == number), None)
        if source is None or latest.number != current:
            raise InputError("The extracts have changed since this page was shown. Reload it.")
        data, report = cohorts.read_data(db, source.id), source.report | {"restored": number}
        planned = _plan(db, cohort, Arrival("restore", data, source.mapping, report, None))
        return commit(db, account, planned, accepted=None)


def readmit(account: Account, cohort_id: str, patient_id: str) -> None:
    """Let later files bring back a patient who was erased by mistake, or has consented again."""
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        if not erased.forget(db, cohort.id, patient_id.strip()):
            raise InputError("No patient with that id has been erased from this cohort.")
        record(db, account, "readmitted patient", cohort, patient=patient_id.strip())


def next_mapping(db: Session, cohort: CohortRow) -> Mapping:
    """For other services: the mapping that the cohort's next file is expected to fit."""
    mapping = Mapping.from_dict(cohort.mapping or extract_of(db, cohort).mapping)
    if fit := fits.published_fit(db, cohort.id):
        return with_columns_of(mapping, Mapping.from_dict(fit.model["mapping"]))
    return mapping


def _plan(db: Session, cohort: CohortRow, arrival: Arrival) -> Plan:
    state, extract = _state(db, cohort), extract_of(db, cohort)
    old = cache.extract_data(db, cohort, extract.id)
    result, concerns, any_erased = _without_erased(db, cohort, old, arrival)
    touched, event_name = None, extract.mapping["event_name"]
    if arrival.way == "append":
        touched = result.data.ids
        mapping = after_adding(*map(Mapping.from_dict, (extract.mapping, result.mapping)))
        data = _added(old, result.data, event_name, concerns)
        result = replace(result, data=data, mapping=mapping.to_dict())
    elif arrival.way == "replace" and (old.start_day is None) == (result.data.start_day is None):
        result = replace(result, data=merging.with_results_ahead(old, result.data))
    new = result.data
    if not len(new):
        raise InputError("Every patient in this file has been erased from the cohort.")
    same_mapping = Mapping.from_dict(result.mapping) == Mapping.from_dict(extract.mapping)
    unchanged = merging.identical(old, new) and (same_mapping or arrival.way == "append")
    changes, sentence, watched = compare(old, new, touched, event_name), "", None
    if not unchanged and (fit := fits.published_fit(db, cohort.id)):
        title = f"The published model '{fit.name}'"
        if problem := mismatch(cohort, fit, ExtractRow(mapping=result.mapping)):
            summary = f"{title} could forecast for nobody: the file {problem}."
            concerns.append(Concern("unreadable", summary, "Export the file as the model had it."))
        else:
            before, after = (
                each if touched is None else each.take(places(each.ids, touched) >= 0)
                for each in (old, new)
            )
            readable = None if mismatch(cohort, fit, extract) else before
            try:
                sentence, found = effect(model_of(cohort, fit), title, readable, after)
            except InputError as error:
                found = [
                    Concern("unreadable", f"{title} cannot read the file.", example=str(error))
                ]
            watched = watch.on(db, cohort, fit, new)
            alerts = wording.warnings(watched, result.mapping["event_name"])
            concerns += [*found, *(Concern("watch", alert, stop=False) for alert in alerts)]
    ranked = sorted([*concerns, *changes.concerns], key=lambda concern: not concern.stop)
    changes = replace(changes, concerns=tuple(ranked), model=sentence)
    return Plan(cohort.id, state, arrival, result, changes, unchanged, not any_erased, watched)


def _without_erased(
    db: Session, cohort: CohortRow, old: Cohort, arrival: Arrival
) -> tuple[Arrival, list[Concern], bool]:
    """And whether the cohort has had an erasure, after which any file may hold that patient."""
    if not (recognise := erased.recogniser(db, cohort.id)):
        return arrival, [], False

    def gone(ids: np.ndarray) -> np.ndarray:
        absent = places(ids, old.ids) < 0  # 'ab1' stays when 'AB1' is erased
        absent[absent] = recognise(ids[absent])
        return absent

    out, problems = gone(arrival.data.ids), arrival.problems
    data = arrival.data.take(~out).without_unused_levels() if out.any() else arrival.data
    if problems is not None:
        problems = problems[~gone(problems["patient"].fillna("").to_numpy(object))]
    # A category that only they had, such as a surname, must not come back in the mapping.
    columns, had = data.covariates, cohort.mapping or {}
    levels = {
        name: [
            level
            for level in spellings
            if level in getattr(columns.get(name), "categories", ())
            or level in had.get("levels", {}).get(name, ())
        ]
        for name, spellings in arrival.mapping["levels"].items()
    }
    result = replace(
        arrival, data=data, mapping=arrival.mapping | {"levels": levels}, problems=problems
    )
    summary = f"Left out: {plural(int(out.sum()), 'patient')} erased earlier."
    return result, [Concern("erased", summary, stop=False)] * bool(out.any()), True


def _added(old: Cohort, added: Cohort, event_name: str, concerns: list[Concern]) -> Cohort:
    if old.start_day is None and added.start_day is not None:
        raise InputError("These rows have dates, and the cohort has none. Send the whole history.")
    if old.start_day is not None and added.start_day is None:  # times since the stored starts
        starts = np.append(old.start_day, np.nan)[places(added.ids, old.ids)]
        follow_up = np.where(np.isnan(starts), np.nan, added.follow_up)  # no start, no joining
        added = replace(added, start_day=starts, follow_up=follow_up)
    if extra := [name for name in added.markers if name not in old.markers]:
        summary = f"Left out: {listed(extra)}, which the cohort lacks."
        advice = "Only a file with the whole history can add a marker."
        concerns.append(Concern("marker_unknown", summary, advice, stop=False))
    merged = merging.merge(old, added.in_unit(old.time_unit))
    known = set(map(loosely, old.ids)) if len(merged.strangers) else set()
    concerns += about(
        "strangers",
        merged.strangers,
        "Left out: {patients} new to the cohort, with no outcome or no result in this file.",
        "Check the ids. A new patient needs a result and an end of follow-up.",
        stop=len(merged.strangers) > USUAL_STRANGERS * len(added)
        or not known.isdisjoint(map(loosely, merged.strangers)),
    )
    concerns += after_events(merged.late, merged.cohort, event_name, "")
    concerns += [*too_far_ahead(old, merged.cohort), *skipped_file(old, merged.cohort)]
    left_out = (f"Of the rows added on {day(now())}: {each}" for each in added.left_out)
    return replace(merged.cohort, left_out=tuple(dict.fromkeys((*old.left_out, *left_out))))


def _state(db: Session, cohort: CohortRow) -> tuple[int, str | None]:
    fit = fits.published_fit(db, cohort.id)
    return cohort.revision, fit.id if fit else None

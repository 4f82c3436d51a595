"""What a new extract would change, and the reasons to stop for a person."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from coxian_app.formatting import percent, plural
from coxian_app.importing.dates import today
from coxian_app.importing.names import listed, loosely
from coxian_app.importing.wording import says_death
from coxian_app.updating import supply
from coxian_app.updating.ids import places
from coxian_app.updating.matching import Matched, Matcher
from coxian_app.updating.timeline import at_risk, closed, ended, patient_days, result_days, slack
from coxian_core.data.cohort import Cohort
from coxian_core.standing import todays

FEW_CORRECTIONS = 3  # a unit corrects a few records every month
CORRECTED_SHARE = 0.02
SURGE = 5  # times the cohort's past rate of events


@dataclass(frozen=True)
class Concern:
    kind: str
    summary: str  # with counts, and nothing about any one patient
    advice: str = ""
    stop: bool = True  # False: it is only pointed out
    example: str = ""  # names patients, so it is never stored with an extract


@dataclass(frozen=True)
class Count:
    before: int
    gained: int
    lost: int

    @property
    def after(self) -> int:
        return self.before + self.gained - self.lost


@dataclass(frozen=True)
class Changes:
    patients: Count
    events: Count
    results: dict[str, Count]  # by marker
    concerns: tuple[Concern, ...]
    model: str = ""  # what it does to the published model's forecasts

    @property
    def stops(self) -> list[str]:
        return [concern.summary for concern in self.concerns if concern.stop]

    def anonymous(self) -> Changes:
        return replace(self, concerns=tuple(replace(c, example="") for c in self.concerns))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Changes:
        return cls(
            Count(**stored["patients"]),
            Count(**stored["events"]),
            {name: Count(**count) for name, count in stored["results"].items()},
            tuple(Concern(**concern) for concern in stored["concerns"]),
            stored["model"],
        )


def about(
    kind: str, ids: np.ndarray, summary: str, advice: str, stop: bool = True
) -> list[Concern]:
    """A concern about these patients, if there are any. '{patients}' becomes their count."""
    if not len(ids := pd.unique(ids)):
        return []
    summary = summary.replace("{patients}", plural(len(ids), "patient"))
    return [
        Concern(kind, summary, advice, stop, f"Patient{'s' * (len(ids) > 1)} {listed(ids, 5)}.")
    ]


def after_events(ids: np.ndarray, cohort: Cohort, event_name: str, what: str) -> list[Concern]:
    """About results, one for each id, that come after an event has ended their follow-up.

    A lab goes on testing after kidney failure or a transplant, but not after a death.
    """
    endings = [(event_name, cohort.event), *cohort.competing.items()]
    dead = np.any([had & says_death(name) for name, had in endings], axis=0)
    dead = dead[places(ids, cohort.ids)]
    concerns = []
    for kind, chosen, ending, advice in (
        ("posthumous", dead, "the death", "Check the ids and the dates."),
        ("after_event", ~dead, "an event ended the follow-up", ""),
    ):
        results = plural(int(chosen.sum()), "result") + what
        summary = f"Left out: {results} after {ending} of {{patients}}."
        concerns += about(kind, ids[chosen], summary, advice, stop=kind == "posthumous")
    return concerns


def too_far_ahead(old: Cohort, new: Cohort) -> list[Concern]:
    """For added rows, which are too few to show on their own that a time is out of place."""
    was, now = todays(old), todays(new)
    longest = was.max() - old.entry.min()
    ahead = now - np.append(was, was.max())[places(new.ids, old.ids)] > longest
    # Dates that were shifted for privacy may be in the future already.
    if old.start_day is not None and patient_days(old, was).max() <= today():
        ahead |= patient_days(new, now) > today()
    summary = "A new date or time is in the future, or far beyond all follow-up, for {patients}."
    return about("too_far_ahead", new.ids[ahead], summary, "Check the year, or the unit of time.")


def skipped_file(old: Cohort, new: Cohort) -> list[Concern]:
    """For added rows. What an unsent file held, deaths included, would never arrive."""
    if not (gap := supply.silence(old, new)):
        return []
    summary = (
        f"A file seems to have been skipped: the {gap.days:,.0f} days before these rows hold "
        f"{plural(gap.observed, 'result')}, where any such time before held {gap.least:,} or more."
    )
    return [Concern("skipped", summary, "Send that file first, or the whole history.", gap.covered)]


def compare(
    old: Cohort, new: Cohort, touched: np.ndarray | None = None, event_name: str = "death"
) -> Changes:
    """If only the patients with the `touched` ids can differ, the rest are not looked at."""
    whole = old
    twins = _twins(old, new)
    if touched is not None:
        old, new = (each.take(places(each.ids, touched) >= 0) for each in (old, new))
    concerns = list(_columns(old, new))
    if (old.start_day is None) != (new.start_day is None):
        old, new = replace(old, start_day=None), replace(new, start_day=None)
    place = places(old.ids, new.ids)
    stays = place >= 0
    before, after = old.take(stays), new.take(place[stays])
    concerns += about(
        "patients_vanish",
        old.ids[~stays],
        f"The file lacks {{patients}} of the cohort's {len(whole):,}, with "
        f"{plural(int(old.event[~stays].sum()), 'event')}.",
        "If it holds only new rows, add them to the cohort instead (--append).",
    )
    concerns += [*twins, *_outcomes(before, after), *_details(before, after)]
    matcher, results = Matcher(old, new), {}
    ends = np.full(len(old), np.inf)
    ends[stays] = np.where(closed(after), patient_days(after, after.follow_up), np.inf)
    late = result_days(old) > ends[old.patient] + slack(old)
    for name in {**old.markers, **new.markers}:
        matched = matcher.match(name)
        held = int(np.isfinite(whole.markers[name]).sum()) if name in whole.markers else 0
        results[name] = Count(held, len(matched.gained), len(matched.lost))
        if name in old.markers and name in new.markers:
            explained = old.ids[old.patient[matched.lost[late[matched.lost]]]]
            concerns += after_events(explained, new, event_name, f" of '{name}', held until now,")
            concerns += _results(name, old, matched, stays[old.patient] & ~late)
            concerns += _supply(name, before, after, new, matched)
    kept_events = int((before.event & after.event).sum())
    return Changes(
        Count(len(whole), len(new) - len(after), len(old) - len(before)),
        Count(
            int(whole.event.sum()),
            int(new.event.sum()) - kept_events,
            int(old.event.sum()) - kept_events,
        ),
        results,
        tuple(concerns),
    )


def _many(changed: int, among: int) -> bool:
    return bool(changed > max(FEW_CORRECTIONS, CORRECTED_SHARE * among))


def _columns(old: Cohort, new: Cohort) -> Iterator[Concern]:
    had, has = ({**c.markers, **c.covariates} for c in (old, new))
    if lost := [name for name in had if name not in has]:
        yield Concern("column_lost", f"The cohort would lose {listed(lost)}.", "Export it again.")
    if old.start_day is not None and new.start_day is None:
        yield Concern("dates_lost", "The cohort has dates, but the file has only elapsed times.")


def _twins(old: Cohort, new: Cohort) -> list[Concern]:
    arrivals = new.ids[places(new.ids, old.ids) < 0]
    known = set(map(loosely, old.ids)) if len(arrivals) else set()
    return about(
        "twins",
        arrivals[[loosely(each) in known for each in arrivals]],
        "The ids of {patients} who would be new differ from the cohort's only by leading zeros, "
        "spaces or letter case.",
        "Export the ids as text, written as they were before.",
    )


def _outcomes(before: Cohort, after: Cohort) -> Iterator[Concern]:
    """The same patients in both."""
    nobody = np.zeros(len(after), bool)
    undone = before.event & ~after.event
    undone |= ~np.isnan(before.transplant_time) & np.isnan(after.transplant_time)
    for name, had in before.competing.items():
        undone |= had & ~after.competing.get(name, nobody)
    older = "Check that this is not an older file."
    yield from about(
        "event_undone", before.ids[undone], "A recorded event is undone for {patients}.", older
    )
    step = patient_days(after, after.follow_up) - patient_days(before, before.follow_up)
    back, forward = step < -slack(before), step > slack(before)
    fresh = at_risk(before) & ~at_risk(after)  # often reported after the date that it happened
    yield from about(
        "follow_up_backwards",
        before.ids[back & ~fresh & ~undone],
        "Follow-up goes backwards for {patients}.",
        older,
    )
    yield from about(
        "event_moved",
        before.ids[forward & ended(before) & ~undone],
        "A recorded event moves to a later time for {patients}.",
        "Check the column for the end of follow-up.",
    )
    yield from about(
        "event_backdated",
        before.ids[back & fresh],
        "A new event comes before the last recorded contact for {patients}.",
        "That is usual when events are reported late.",
        stop=False,
    )
    events = int((after.event & ~before.event).sum())
    exposure = patient_days(before, before.follow_up) - patient_days(before, before.entry)
    living = at_risk(before)
    if events >= max(10, living.sum() / 2) and before.event.any():
        usual = before.event.sum() * step[living].clip(0).sum() / exposure.sum()
        if events > SURGE * usual:
            yield Concern(
                "event_surge",
                f"{events:,} of the {plural(int(living.sum()), 'patient')} at risk would have the "
                f"event, where the cohort's past suggests about {usual:,.0f}.",
                "Check what the status column means in this file.",
            )


def _details(before: Cohort, after: Cohort) -> Iterator[Concern]:
    """What should stay as it is for a patient. A few changes are corrections."""
    changed = {}
    if before.start_day is not None and after.start_day is not None:
        changed["The start date"] = np.abs(after.start_day - before.start_day) > slack(before)
    for name in before.patient_covariates:
        if name in after.patient_covariates:
            was, now = (np.asarray(each.patient_covariates[name]) for each in (before, after))
            numeric = was.dtype == now.dtype == float
            changed[f"'{name}'"] = pd.notna(was) & ~(
                np.isclose(was, now) if numeric else was == now
            )
    for what, chosen in changed.items():
        many = _many(chosen.sum(), len(before))
        advice = "Check that the column means what it did." * many
        yield from about(
            "detail_changed", before.ids[chosen], f"{what} changes for {{patients}}.", advice, many
        )


def _results(name: str, old: Cohort, matched: Matched, due: np.ndarray) -> Iterator[Concern]:
    """`due` marks the old results that the new extract should still hold."""
    lost = old.patient[matched.lost[due[matched.lost]]]
    yield from about(
        "results_vanish",
        old.ids[lost],
        f"{plural(len(lost), 'result')} of '{name}' would vanish from {{patients}}.",
        "Check that the file has each patient's whole history.",
    )
    changed = old.patient[matched.changed[0]]
    many = _many(len(changed), len(changed) + len(matched.same[0]))
    yield from about(
        "values_changed",
        old.ids[changed],
        f"{plural(len(changed), 'earlier result')} of '{name}' would get another value, in "
        "{patients}.",
        "Check the unit, and that each row has the right id." * many,
        many,
    )


def _supply(
    name: str, before: Cohort, after: Cohort, new: Cohort, matched: Matched
) -> Iterator[Concern]:
    if shortfall := supply.dried_up(before, after, name):
        yield Concern(
            "test_dried_up",
            f"'{name}' has dried up: about {shortfall.expected:,.0f} patients were due a result, "
            f"and {shortfall.observed:,} had one.",
            "If the lab has renamed the test, choose its new name among the columns.",
        )
    if jump := supply.jumped(new, name, matched.gained):
        yield Concern(
            "level_jumped",
            f"New results of '{name}' are {'above' if jump.upward else 'below'} the patient's "
            f"previous one for {percent(jump.share)} of {plural(jump.patients, 'patient')}, and by "
            "much more than usual.",
            "Check for a change of unit or of assay.",
        )

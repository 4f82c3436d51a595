"""What a new extract does to the published model's forecasts."""

import numpy as np

from coxian_app.clinic.horizons import Horizon, horizons_of
from coxian_app.formatting import plural, tenths
from coxian_app.updating.changes import Concern, about
from coxian_app.updating.ids import places
from coxian_app.updating.timeline import at_risk
from coxian_core.assessment import assess
from coxian_core.data.cohort import Cohort, even_sample
from coxian_core.data.eligibility import measured, usable_results
from coxian_core.model import FittedModel
from coxian_core.standing import obstacles, todays

LARGE_MOVE = 0.1
MOST_COMPARED = 5000


def effect(
    model: FittedModel, title: str, old: Cohort | None, new: Cohort
) -> tuple[str, list[Concern]]:
    """A sentence on the forecasts, and any concerns. `old` is None if the model cannot read it.

    `title` names the model in a sentence.
    """
    new = new.take(at_risk(new)).in_unit(model.time_unit)
    reasons = obstacles(model, new)
    able = reasons == ""
    if old is None:
        return f"{title} forecasts again, for {plural(int(able.sum()), 'patient')}.", []
    old = old.in_unit(model.time_unit)
    place = places(new.ids, old.ids)
    was_able = np.append((obstacles(model, old) == "") & at_risk(old), False)[place]
    arrivals = place < 0
    # Some new patients always lack a result or a covariate at first.
    usual = np.count_nonzero(~able & arrivals) <= max(2, arrivals.sum() / 2)
    concerns = []
    for kind, chosen, summary, stop in (
        ("unscorable", was_able, "could no longer forecast {patients}.", True),
        ("unscorable_new", arrivals, "cannot forecast {patients} new to the cohort.", not usual),
    ):
        lost = chosen & ~able
        for found in about(kind, new.ids[lost], f"{title} {summary}", "", stop):
            example = f"{found.example} First: {reasons[lost][0]}."
            concerns.append(Concern(kind, found.summary, "", stop, example))
    kept = np.flatnonzero(able & was_able)
    before, after = old.take(place[kept]), new.take(kept)
    concerns += _unread(model, title, before, after)
    return _moves(model, title, before, after), concerns


def shortest_horizon(model: FittedModel, cohort: Cohort) -> Horizon:
    return horizons_of(model, todays(cohort.in_unit(model.time_unit)).max())[0]


def _unread(model: FittedModel, title: str, before: Cohort, after: Cohort) -> list[Concern]:
    """New results without the model's covariates would leave forecasts quietly out of date."""
    gained = int(measured(after, model.spec).sum() - measured(before, model.spec).sum())
    was, now = (len(usable_results(each, model.spec).times) for each in (before, after))
    if (unread := gained - (now - was)) <= max(0, gained / 2):
        return []
    summary = f"{title} cannot use {plural(unread, 'result')}, for want of a covariate."
    return [Concern("unread", summary, "Send each result with the covariates that it needs.")]


def _moves(model: FittedModel, title: str, before: Cohort, after: Cohort) -> str:
    if not (size := len(after)):
        return ""
    horizon = shortest_horizon(model, after)
    some = even_sample(size, MOST_COMPARED)
    was, now = (
        assess(model, each, ahead=[horizon.length], band=False).forecast.risk[:, 0]
        for each in (before.take(some), after.take(some))
    )
    who = plural(size, "continuing patient")
    who = who if len(some) == size else f"{len(some):,} of the {who}"
    rises, falls = (np.count_nonzero(move >= LARGE_MOVE) for move in (now - was, was - now))
    far = f"by {100 * LARGE_MOVE:g} points or more"
    moves = f"It rises {far} for {rises:,}, and falls as far for {falls:,}."
    moves = moves if rises or falls else f"It moves {far} for nobody."
    means = f"{tenths(np.nanmean(now))}, against {tenths(np.nanmean(was))} before"
    return f"{title} gives {who} a mean risk within {horizon.label} of {means}. {moves}"

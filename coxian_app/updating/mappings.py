"""The mapping that reads a cohort's next file."""

from dataclasses import fields, replace
from typing import Any

from coxian_app.importing.assemble import Imported
from coxian_app.importing.mapping import SETTLED, Mapping
from coxian_app.importing.names import code, same_unit
from coxian_core.errors import InputError

_LEARNT = (*SETTLED, "kinds", "marker_units")
_DECIDED = ("rules", "seen", "aliases")


def with_columns_of(mapping: Mapping, model: Mapping) -> Mapping:
    """With any marker or covariate that the model reads and an earlier file lost."""
    markers, covariates = (
        (*mapping.markers, *model.markers),
        (*mapping.covariates, *model.covariates),
    )
    learnt = {name: getattr(model, name) | getattr(mapping, name) for name in _LEARNT}
    return replace(mapping, markers=markers, covariates=covariates, **learnt)


def overridden(saved: Mapping, given: Mapping) -> Mapping:
    """The given mapping, with all that has been learnt and decided about the cohort.

    A scheduler may pass the same file every month, long after an analyst settled a new unit.
    """
    if given.time_unit != saved.time_unit:
        raise InputError(
            f"The cohort counts time in {saved.time_unit}, and the mapping in {given.time_unit}. "
            "Leave the mapping out, or import these files as a new cohort."
        )
    merged = _together(saved, given, later_wins=False)
    return replace(given, others_censored=saved.others_censored, **merged)


def after_adding(saved: Mapping, used: Mapping) -> Mapping:
    """The cohort's own columns, with what was decided for some added rows.

    Those rows may lack any column or status value, which the next file will have again.
    """
    for marker, unit in saved.marker_units.items():
        if unit and not same_unit(given := used.marker_units.get(marker) or unit, unit):
            raise InputError(
                f"The cohort has '{marker}' in {unit}, so rows in {given} cannot be added. "
                "Convert them, or send the whole history."
            )
    merged = _together(saved, used, later_wins=True)
    return replace(saved, **merged).only([*saved.markers, *saved.covariates])


def _together(saved: Mapping, later: Mapping, later_wins: bool) -> dict[str, Any]:
    """The status values of both, and the entries of both in each dictionary."""
    merged: dict[str, Any] = {}
    for name in (field.name for field in fields(Mapping)):
        if isinstance(ours := getattr(saved, name), dict):
            theirs = getattr(later, name)
            ours_win = not later_wins and name in (*_LEARNT, *_DECIDED)
            merged[name] = theirs | ours if ours_win else ours | theirs
    named = {code(value) for values in later.status_values.values() for value in values}
    for meaning, values in saved.status_values.items():
        field, others = f"{meaning}_values", [each for each in values if code(each) not in named]
        if field in merged:
            kept = {value: getattr(saved, field)[value] for value in others}
            merged[field] = kept | getattr(later, field)
        elif others or later.status_values[meaning]:
            merged[field] = (*later.status_values[meaning], *others)
    return merged


def with_statuses_fixed(imported: Imported) -> Imported:
    """A mapping that censors every other status would hide a new one in a later file."""
    if not imported.mapping.others_censored:
        return imported
    seen = [status.value for status in imported.statuses if status.meaning == "censored"]
    mapping = replace(imported.mapping, censored_values=tuple(seen), others_censored=False)
    return replace(imported, mapping=mapping)

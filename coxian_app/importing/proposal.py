"""The analyst's form speaks in this file's headers; a cohort keeps its names from file to file."""

from collections.abc import Sequence
from typing import Any

from coxian_app.importing import names
from coxian_app.importing.mapping import FIRST_RESULT, MEANINGS, SETTLED, TIME_ROLES, Mapping
from coxian_app.importing.profile import MOST_TESTS, ColumnProfile, Profile
from coxian_app.importing.suggestions import suggest
from coxian_core.errors import InputError

Form = dict[str, Any]
"""Fields of a `Mapping`, perhaps incomplete, with `categories` in place of `kinds`."""

_ROLES = ("id", "patients_id", *TIME_ROLES, "status", "start", "test", "value", "unit")


def find_column(profiles: Sequence[Profile], name: str | None) -> ColumnProfile | None:
    """From the patients table if both have it, as the import does."""
    return next(filter(None, (profile.column(name) for profile in profiles[::-1])), None)


def marker_choices(results: Profile, test: str | None) -> list[str]:
    if column := results.column(test):
        return sorted((value.text for value in column.values), key=str.casefold)
    return [column.header for column in results.columns if column.kind in ("number", "text")]


def propose(profiles: Sequence[Profile], saved: Mapping | None) -> tuple[Form, list[str]]:
    """The saved mapping as far as it fits, or a guess; and the saved names that are not there."""
    form = suggest(*profiles)
    if saved is None:
        return form, []
    lost: list[str] = []

    def present(wanted: Sequence[str], known: Sequence[str]) -> dict[str, str]:
        found = {
            name: known[at]
            for name in wanted
            for spelling in (*saved.aliases.get(name, ()), name)
            for at in names.matches(spelling, known)[:1]
        }
        lost.extend(name for name in wanted if name not in found)
        return found

    headers = [header for profile in profiles for header in profile.headers]
    for role in _ROLES:
        name = getattr(saved, role)
        if name == FIRST_RESULT or (name is None and not lost and role != "patients_id"):
            form[role] = name
        elif name:
            form[role] = present([name], headers).get(name, form.get(role))
    tests = marker_choices(profiles[0], form.get("test"))
    markers = present(saved.markers, tests)
    covariates = present(saved.covariates, list(dict.fromkeys([*headers, *tests])))
    if markers:
        form["markers"] = list(markers.values())
        form["log_markers"] = [markers[name] for name in saved.log_markers if name in markers]
        form["marker_units"] = {
            markers[k]: v for k, v in saved.marker_units.items() if k in markers
        }
    for field in (*(f"{meaning}_values" for meaning in MEANINGS), "event_name", "others_censored"):
        form[field] = getattr(saved, field)
    columns = present(list(saved.competing_times), headers)
    form["competing_times"] = {columns[name]: saved.competing_times[name] for name in columns}
    return form | {
        "covariates": list(covariates.values()),
        "categories": [covariates[n] for n in covariates if saved.kinds.get(n) == "category"],
        "time_unit": saved.time_unit,
        "aliases": {name: None for name in (*saved.markers, *saved.covariates) if name in lost},
        "column_units": _column_units(form, saved),
    }, lost


def _column_units(form: Form, saved: Mapping) -> dict[str, str]:
    """Each time column's saved unit, unless its name now states another."""
    units = {}
    for role in TIME_ROLES:
        if header := form.get(role):
            name, stated = getattr(saved, role) or "", names.time_unit_in(header)
            changed = stated and stated != names.time_unit_in(name)
            unit = stated if changed else saved.column_units.get(name)
            if unit and unit != saved.time_unit:
                units[header] = unit
    return units


def to_mapping(form: Form, profiles: Sequence[Profile], saved: Mapping | None) -> Mapping:
    """Markers and covariates keep their saved names, and what the first import settled."""
    markers, covariates = [*(form.get("markers") or ())], [*(form.get("covariates") or ())]
    if (test := profiles[0].column(form.get("test"))) and test.distinct and not test.values:
        raise InputError(
            f"Column '{test.header}' has too many values to be the test's name. Choose another, or "
            f"call it 'test' if it has up to {MOST_TESTS:,}."
        )
    aliases, logs = dict(saved.aliases) if saved else {}, [*form.get("log_markers", ())]
    for old, new in form.get("aliases", {}).items():
        if saved and new:
            aliases[old] = [*aliases.get(old, ()), new]
            (markers if old in saved.markers else covariates).append(new)
            logs = [name for name in logs if name != new] + [new] * (old in saved.log_markers)
    known = marker_choices(profiles[0], form.get("test"))
    renamed = {}
    for header in markers:
        bare = names.split_unit(header)[0]
        if [known[at] for at in names.matches(bare, known)] == [header]:
            renamed[header] = bare
    chosen = list(dict.fromkeys([*markers, *covariates]))
    for name in (*saved.markers, *saved.covariates) if saved else ():
        for spelling in (name, *aliases.get(name, ())):
            renamed |= {chosen[at]: name for at in names.matches(spelling, chosen)[:1]}

    def named(headers: Sequence[str]) -> list[str]:
        return [renamed.get(header, header) for header in headers]

    categories = set(named(form.get("categories", ())))
    numbers = {name for name, kind in saved.kinds.items() if kind == "number"} if saved else set()
    units = form.get("marker_units", {})
    taken = {*markers, *form.get("competing_times", ()), *(form.get(role) for role in _ROLES)}
    fields: Form = {name: value for name, value in form.items() if name != "categories"} | {
        "id": form.get("id"),
        "sheet_guessed": saved.sheet_guessed if saved else True,
        "time": form.get("time"),
        "markers": named(markers),
        "log_markers": named(logs),
        "marker_units": {renamed.get(name, name): unit for name, unit in units.items() if unit},
        "covariates": named([name for name in covariates if name not in taken]),
        "kinds": dict.fromkeys(numbers, "number") | dict.fromkeys(categories, "category"),
    }
    if saved:
        # Fitted models and entered results count in the cohort's unit, so it cannot change.
        fields |= {name: getattr(saved, name) for name in (*SETTLED, "rules", "seen", "time_unit")}
        fields["marker_units"] = saved.marker_units | fields["marker_units"]
        for name, unit in fields["marker_units"].items():
            if names.units_differ(unit, saved.marker_units.get(name, "")):
                raise InputError(
                    f"This cohort has '{name}' in {saved.marker_units[name]}, not {unit}. "
                    "Convert the column, or import these files as a new cohort."
                )
    return Mapping.from_dict({"others_censored": False} | fields | {"aliases": aliases})

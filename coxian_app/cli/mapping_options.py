"""The mapping that a command's data options describe."""

import argparse
from dataclasses import replace
from typing import Any

from coxian_app.cli.data_options import COLUMNS, STATUS_VALUES, option
from coxian_app.cli.saved_model import read_json
from coxian_app.importing import names, wording
from coxian_app.importing.mapping import TIME_ROLES, Mapping
from coxian_app.importing.rules import RULES, split_key
from coxian_core.data.spec import DAYS_IN
from coxian_core.errors import InputError


def mapping_from(args: argparse.Namespace) -> Mapping:
    saved = read_mapping(args.mapping).to_dict() if args.mapping else {}
    given: dict[str, Any] = {
        name: getattr(args, name)
        for name in (*COLUMNS, "time_unit", "event_name")
        if getattr(args, name) is not None
    }
    if args.competing_time:
        given["competing_times"] = _named(args.competing_time)
    rivals = _named([*args.competing, *args.competing_time])
    if not args.event_name and any(wording.says_death(n or v) for v, n in rivals.items()):
        # The event is called death by default, which cannot be right if death competes with it.
        own = wording.event_name([*args.event, args.event_time or "event"][0])
        if saved.get("event_name", "death") == "death":
            given["event_name"] = own
    if args.marker:
        given |= {"markers": args.marker, "log_markers": args.log}
    elif args.log:
        given["log_markers"] = args.log
    fields: dict[str, Any] = saved | given | {"covariates": [*args.covariate, *args.risk_covariate]}
    needed = ["id", "time", "markers"] + ["follow_up", "status"] * (not fields.get("event_time"))
    absent = [option(name.replace("markers", "marker")) for name in needed if not fields.get(name)]
    if "status" in needed and not (args.event or fields.get("event_values")):
        absent.append("--event")
    if absent:
        raise InputError(f"Give {', '.join(absent)}, or a saved mapping (--mapping FILE).")
    if "time_unit" not in fields:
        named = (names.time_unit_in(fields[role]) for role in TIME_ROLES if fields.get(role))
        fields["time_unit"] = next((unit for unit in named if unit in DAYS_IN), Mapping.time_unit)
    mapping = Mapping.from_dict(fields).only([*fields["markers"], *fields["covariates"]])
    for name in args.category:
        if name not in mapping.covariates:
            raise InputError(f"--category {name} is not a covariate. Add --covariate {name}.")
        mapping.kinds[name] = "category"
    for pair in args.unit_of:
        name, _, unit = pair.rpartition("=")
        if name not in (*mapping.markers, *mapping.time_columns):
            raise InputError(f"--unit-of {pair}: write COL=UNIT, with a marker or a time column.")
        (mapping.marker_units if name in mapping.markers else mapping.column_units)[name] = unit
    if not args.time_unit:
        _refuse_guessed_unit(args, mapping)
    return with_file_options(mapping, args)


def _refuse_guessed_unit(args: argparse.Namespace, mapping: Mapping) -> None:
    """Without --time-unit the unit is only a label, so no time may need converting."""
    if not args.mapping and (mapping.start or mapping.column_units):
        raise InputError(
            "Dates, and columns with a unit of their own, are converted to one unit of time. "
            "Choose it (--time-unit days, months or years)."
        )
    given = [] if mapping.start else filter(None, (getattr(args, role) for role in TIME_ROLES))
    stated = {
        f"column '{name}' suggests": unit
        for name in given
        if name not in mapping.column_units and (unit := names.time_unit_in(name))
    }
    if args.mapping:
        stated[f"{args.mapping} has"] = mapping.time_unit
    if len(set(stated.values())) > 1:
        raise InputError(
            f"The unit of time is unclear: {', '.join(map(' '.join, stated.items()))}. "
            "Give --time-unit, and --unit-of COL=UNIT for any column in another unit."
        )


def read_mapping(path: str) -> Mapping:
    """From a mapping's own file, or from the model.json that carries one."""
    saved = read_json(path, "a saved mapping. Download it again")
    return Mapping.from_dict(saved.get("mapping", saved) if isinstance(saved, dict) else saved)


def with_file_options(mapping: Mapping, args: argparse.Namespace) -> Mapping:
    rules = dict(pair for name in RULES for pair in getattr(args, f"rule_{name}"))
    columns = [*mapping.columns, "results", "patients"]
    for _, column in map(split_key, rules):
        if column and names.key(column) not in map(names.key, columns):
            raise InputError(f"A rule names '{column}', which is not a column in use. Correct it.")
    aliases = dict(mapping.aliases)
    for old, new in _named(args.renamed).items():
        if not new or old not in mapping.columns:
            raise InputError(f"--renamed {old}: write OLD=NEW, with a name that the mapping has.")
        aliases[old] = [*aliases.get(old, ()), new]
    changes = _status_values(mapping, args)
    for name in ("patients_id", "sheet", "patients_sheet"):
        if (given := getattr(args, name)) is not None:
            changes[name] = given or None  # '' clears a saved one
    return replace(mapping.with_rules(rules), aliases=aliases, **changes)


def _status_values(mapping: Mapping, args: argparse.Namespace) -> dict[str, Any]:
    """A value given on the command line loses the meaning that it was saved with."""
    given = {meaning: getattr(args, meaning) for meaning in STATUS_VALUES}
    given["competing"] = _named(args.competing)
    taken = {names.code(value) for values in given.values() for value in values}
    kept = {
        meaning: [value for value in values if names.code(value) not in taken]
        for meaning, values in mapping.status_values.items()
    }
    recoded = args.event and set(args.event) != set(mapping.event_values)
    censored = [*([] if recoded else kept["censored"]), *args.censored]
    saved_names = {value: mapping.competing_values[value] for value in kept["competing"]}
    return {
        "event_values": args.event or kept["event"],
        "transplant_values": args.transplant or kept["transplant"],
        "competing_values": saved_names | given["competing"],
        "censored_values": censored or (None if recoded else mapping.censored_values and ()),
    }


def _named(pairs: list[str]) -> dict[str, str]:
    """From TEXT or TEXT=NAME."""
    return {text: name for text, _, name in (pair.partition("=") for pair in pairs) if text}

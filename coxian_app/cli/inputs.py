"""The options that say how to read a cohort's files, shared by every command that reads them."""

from __future__ import annotations

import argparse
import math
import sys
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from coxian_app.cli.saved_model import read_json
from coxian_app.formatting import plural
from coxian_app.importing import names, wording
from coxian_app.importing.mapping import FIRST_RESULT, TIME_ROLES, Mapping
from coxian_app.importing.rules import RULES, rule_key, split_key
from coxian_core.data.spec import DAYS_IN
from coxian_core.errors import InputError

if TYPE_CHECKING:
    from coxian_app.importing.assemble import Imported
    from coxian_core.data.cohort import Cohort

_COLUMNS = {
    "id": "the patient's id",
    "time": "the time or date of each result",
    "follow_up": "the time or date of the event or of last contact",
    "status": "how follow-up ended",
    "event_time": "the time or date of the event, empty if none (in place of --status)",
    "start": f"the date that is time zero, or '{FIRST_RESULT}' (needed with dates)",
    "entry": "the time or date of coming under observation, if later than zero",
    "transplant_time": "the time or date of transplant, empty if none",
    "test": "in a lab extract, the test's name; --marker then names tests",
    "value": "in a lab extract, the test's value",
    "unit": "in a lab extract, the test's unit",
}
_COLUMN_LISTS = {
    "marker": "a repeated measurement",
    "log": "a marker to model on the log scale",
    "covariate": "a covariate of the markers",
    "risk_covariate": "a covariate of the risk, taken at the first result",
    "category": "a covariate whose numbers are codes for categories",
}
_OTHER_FILES = ("results", "patients", "model", "mapping", "validation", "out")
_STATUS_VALUES = {
    "event": "a status that means the event",
    "competing": "a status that means a competing event; VALUE=NAME names it",
    "transplant": "a status that means follow-up ended in a transplant",
    "censored": "a status that means censored; needed when more than one is left unexplained",
}


def add_data_options(parser: argparse.ArgumentParser) -> None:
    """RESULTS and all that describes it, for a command that fits."""
    add_file_options(parser)
    group = parser.add_argument_group("meaning of the columns")
    group.add_argument(
        "--mapping",
        metavar="FILE",
        help="a mapping saved from the dashboard, or a model.json; other options override it",
    )
    for name, meaning in _COLUMNS.items():
        group.add_argument(_option(name), metavar="COL", help=meaning)
    for name, meaning in _COLUMN_LISTS.items():
        _add_repeatable(group, _option(name), "COL", meaning)
    _add_repeatable(
        group, "--competing-time", "COL", "the time or date of a competing event; COL=NAME names it"
    )
    group.add_argument(
        "--time-unit",
        choices=DAYS_IN,
        help="of numeric times and every output (default: as the times' names say, or years)",
    )
    _add_repeatable(group, "--unit-of", "COL=UNIT", "a marker's unit, or a time column's own unit")
    group.add_argument("--event-name", metavar="TEXT", help="in sentences (default: death)")


def add_file_options(parser: argparse.ArgumentParser) -> None:
    """RESULTS, for a command that reads it with a model's mapping. Add the model's first."""
    parser.add_argument("results", metavar="RESULTS", help="a table with a row for each result")
    group = parser.add_argument_group("files")
    group.add_argument("--patients", metavar="FILE", help="a table with a row for each patient")
    group.add_argument(
        "--patients-id", metavar="COL", help="the id in that table, if it has another name there"
    )
    group.add_argument("--sheet", metavar="NAME", help="the workbook's sheet of results")
    group.add_argument("--patients-sheet", metavar="NAME", help="the workbook's sheet of patients")
    group.add_argument("--problem-rows", metavar="FILE", help="write each finding's rows as CSV")
    _add_repeatable(group, "--renamed", "OLD=NEW", "the new name of a column or a test")
    group = parser.add_argument_group("status values")
    for name, meaning in _STATUS_VALUES.items():
        _add_repeatable(group, _option(name), "VALUE", meaning)
    group = parser.add_argument_group(
        "rules for doubtful data", "Those shown with [COL=] can be repeated, once for each column."
    )
    for name, rule in RULES.items():
        choices = ",".join([*rule.choices, *([rule.typed.placeholder] if rule.typed else [])])
        group.add_argument(
            rule.option,
            dest=f"rule_{name}",
            metavar="[COL=]" * rule.per_column + f"{{{choices}}}",
            type=partial(_rule_choice, name),
            action="append",
            default=[],
            help=rule.subject + (f" (default: {rule.default})" if rule.default else ""),
        )


def _rule_choice(name: str, text: str) -> tuple[str, str]:
    column, _, choice = text.rpartition("=")
    if not RULES[name].action(choice):
        typed = RULES[name].typed
        choices = ", ".join([*RULES[name].choices, *([typed.label] if typed else [])])
        raise argparse.ArgumentTypeError(f"invalid choice: '{choice}' (give {choices})")
    return rule_key(name, column), choice


def load_cohort(args: argparse.Namespace) -> tuple[Cohort, Mapping]:
    """For `add_data_options`. The mapping holds just the markers and covariates asked for."""
    cohort, mapping = _load(args, mapping_from(args), scoring=False)
    if not (args.time_unit or args.mapping):
        print(
            f"Note: times are labelled as {mapping.time_unit}. If they are not, give --time-unit.",
            file=sys.stderr,
        )
    return cohort, mapping


def load_with_mapping(
    args: argparse.Namespace, mapping: Mapping, *, scoring: bool, until: float = math.inf
) -> tuple[Cohort, Mapping]:
    """For `add_file_options`. `scoring` and `until` are as for `importing.check`."""
    return _load(args, with_file_options(mapping, args), scoring, until)


def mapping_from(args: argparse.Namespace) -> Mapping:
    saved = read_mapping(args.mapping).to_dict() if args.mapping else {}
    given: dict[str, Any] = {
        name: getattr(args, name)
        for name in (*_COLUMNS, "time_unit", "event_name")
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
    absent = [_option(name.replace("markers", "marker")) for name in needed if not fields.get(name)]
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
    given = {meaning: getattr(args, meaning) for meaning in _STATUS_VALUES}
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


def _load(
    args: argparse.Namespace, mapping: Mapping, scoring: bool, until: float = math.inf
) -> tuple[Cohort, Mapping]:
    from coxian_app.importing.assemble import check

    imported = check(args.results, mapping, args.patients, scoring=scoring, until=until)
    write_problem_rows(args, imported)
    cohort = imported.cohort
    print(*_account(imported), sep="\n", file=sys.stderr)
    return cohort, imported.mapping


def write_problem_rows(args: argparse.Namespace, imported: Imported) -> None:
    if args.problem_rows:
        from coxian_app.cli.output import output_file
        from coxian_app.importing.problems import problem_rows
        from coxian_app.spreadsheet import to_csv

        with output_file(args.problem_rows, map(vars(args).get, _OTHER_FILES)) as draft:
            draft.write_bytes(to_csv(problem_rows(imported.findings)))


def _account(imported: Imported) -> list[str]:
    """What was read, left out and found."""
    lines = []
    for step in imported.flow:
        whole = step is imported.flow[0] or step is imported.flow[-1]
        label = step.label if whole else f"  left out, {step.label.lower()}"
        lines.append(f"{label}: {step.counts()}")
    if imported.statuses:
        meanings = [
            f"{each.shown()} = {each.meaning}{each.name and f', {each.name}'} "
            f"({plural(each.patients, 'patient')})"
            for each in imported.statuses[:20]
        ]
        lines.append(f"Status: {', '.join(meanings)}")
    return lines + [f"{each.level.capitalize()}: {each.message()}" for each in imported.findings]


def _add_repeatable(group: argparse._ArgumentGroup, option: str, value: str, meaning: str) -> None:
    group.add_argument(
        option, metavar=value, action="append", default=[], help=f"{meaning} (repeatable)"
    )


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")

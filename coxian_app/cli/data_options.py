"""The options that say how to read a cohort's files, for every command that reads them."""

import argparse
from functools import partial

from coxian_app.importing.mapping import FIRST_RESULT
from coxian_app.importing.rules import RULES, rule_key
from coxian_core.data.spec import DAYS_IN

COLUMNS = {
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
STATUS_VALUES = {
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
    for name, meaning in COLUMNS.items():
        group.add_argument(option(name), metavar="COL", help=meaning)
    for name, meaning in _COLUMN_LISTS.items():
        _add_repeatable(group, option(name), "COL", meaning)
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
    for name, meaning in STATUS_VALUES.items():
        _add_repeatable(group, option(name), "VALUE", meaning)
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


def _add_repeatable(group: argparse._ArgumentGroup, option: str, value: str, meaning: str) -> None:
    group.add_argument(
        option, metavar=value, action="append", default=[], help=f"{meaning} (repeatable)"
    )


def option(name: str) -> str:
    return "--" + name.replace("_", "-")

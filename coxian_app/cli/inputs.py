"""Reading a command's cohort, and saying what was found in its files."""

from __future__ import annotations

import argparse
import math
import sys
from typing import TYPE_CHECKING

from coxian_app.cli.mapping_options import mapping_from, with_file_options
from coxian_app.formatting import plural
from coxian_app.importing.mapping import Mapping

if TYPE_CHECKING:
    from coxian_app.importing.assemble import Imported
    from coxian_core.data.cohort import Cohort

_OTHER_FILES = ("results", "patients", "model", "mapping", "validation", "out")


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

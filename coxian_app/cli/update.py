"""`coxian import`: update a cohort from a scheduler, with the dashboard's checks."""

from __future__ import annotations

import argparse
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from coxian_app.cli.data_dir import add_data_dir, settings_of
from coxian_app.cli.data_options import add_file_options
from coxian_app.cli.inputs import write_problem_rows
from coxian_app.cli.mapping_options import read_mapping, with_file_options
from coxian_core.errors import InputError

if TYPE_CHECKING:
    from coxian_app.service.feeds import Receipt


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "import",
        help="send a cohort its next extract",
        description="Check the files, compare them with the cohort, and save them. Exits 1, with "
        "nothing changed, when a person must decide; the files then wait in the dashboard.",
    )
    add_file_options(parser)
    parser.add_argument("--cohort", required=True, metavar="NAME", help="its name or id")
    parser.add_argument(
        "--mapping",
        metavar="FILE",
        help="a saved mapping or a model.json; with one, a cohort that does not exist is created",
    )
    parser.add_argument(
        "--append", action="store_true", help="add the rows to the cohort, and do not replace it"
    )
    parser.add_argument("--simulated", action="store_true", help="label a new cohort as simulated")
    add_data_dir(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from coxian_app.service import feeds
    from coxian_app.service.access import Denied
    from coxian_app.service.feeds import SCHEDULER, Sent
    from coxian_app.store import database
    from coxian_app.updating.mappings import overridden

    given = read_mapping(arguments.mapping) if arguments.mapping else None
    with ExitStack() as stack:
        files = []
        for path in map(Path, filter(None, (arguments.results, arguments.patients))):
            if path.is_fifo():
                raise InputError(f"{path} is a pipe. Save the table as a file, and name that.")
            files.append(Sent(stack.enter_context(path.open("rb")), path.name, path.stat().st_size))
        (database.connect if given else database.connect_to_existing)(settings_of(arguments))
        cohort_id, saved = feeds.cohort_named(SCHEDULER, arguments.cohort) or (None, None)
        if not (mapping := given or saved):
            raise InputError(
                f"There is no cohort '{arguments.cohort}'. Check its name, or create it by giving "
                "--mapping FILE."
            )
        mapping = overridden(saved, given) if saved and given else mapping
        mapping = with_file_options(mapping, arguments)
        try:
            if cohort_id:
                receipt = feeds.send(SCHEDULER, cohort_id, files, arguments.append, mapping)
            else:
                receipt = feeds.found(
                    SCHEDULER, arguments.cohort, files, mapping, arguments.simulated
                )
        except Denied as ended:  # by an erasure
            raise InputError(str(ended)) from None
    _say(receipt, arguments.cohort, created=not cohort_id)
    if receipt.imported:
        write_problem_rows(arguments, receipt.imported)
    return int(receipt.state == "stopped")


def _say(receipt: Receipt, name: str, created: bool) -> None:
    from coxian_app.formatting import plural
    from coxian_app.updating.wording import anonymous, counts

    findings = receipt.imported.findings if receipt.imported else ()
    with_options = {anonymous(each): replace(each, example="").message() for each in findings}
    for label, sentences in (("Stop", receipt.stops), ("Warning", receipt.warnings)):
        for sentence in sentences:
            print(f"{label}: {with_options.get(sentence, sentence)}", file=sys.stderr)
    if receipt.state == "stopped":
        where = " The files wait for an analyst on the cohort's page." * receipt.waits
        print(f"coxian: nothing was changed.{where}", file=sys.stderr)
    elif receipt.state == "unchanged":
        print(f"'{name}' already holds these rows, as extract {receipt.extract}.")
    elif created and receipt.imported:
        data = receipt.imported.cohort
        held = f"{plural(len(data), 'patient')} and {plural(int(data.event.sum()), 'event')}"
        print(f"Created '{name}', with {held}. Nobody sees it until it is granted to them.")
    elif changes := receipt.changes:
        print(f"Saved extract {receipt.extract} of '{name}'.")
        for label, each in counts(changes).items():
            print(f"{label}: {each.after:,} ({each.gained:,} gained, {each.lost:,} lost)")
        if changes.model:
            print(changes.model)

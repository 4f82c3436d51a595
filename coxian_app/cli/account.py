"""`coxian account`: add an account, or let someone who is locked out back in."""

import argparse
import sys

from coxian_app.accounts.account import ROLES
from coxian_app.cli.data_dir import add_data_dir, settings_of
from coxian_core.errors import InputError


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "account",
        help="add an account or reset its password",
        description="Add an account, or enable an existing one and reset its password. "
        "Prints a one-time link on which its owner chooses a password.",
    )
    parser.add_argument("name", metavar="NAME", help="the user name")
    parser.add_argument(
        "--role", action="append", default=[], choices=ROLES, help="a role to add; repeatable"
    )
    parser.add_argument(
        "--cohort", action="append", default=[], help="a cohort's name or id to grant; repeatable"
    )
    parser.add_argument("--all-cohorts", action="store_true", help="grant every existing cohort")
    how = parser.add_mutually_exclusive_group()
    how.add_argument(
        "--keep-password",
        action="store_true",
        help="only add roles and cohorts to an existing account",
    )
    how.add_argument(
        "--password-stdin", action="store_true", help="read the password from standard input"
    )
    how.add_argument(
        "--password-link", action="store_true", help="move the account from single sign-on"
    )
    how.add_argument(
        "--single-sign-on",
        action="store_true",
        help="no password here; the next sign-in ties the account to the provider's id afresh",
    )
    add_data_dir(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from coxian_app.accounts import directory, passwords
    from coxian_app.service import cohort_names, people, sign_in
    from coxian_app.service.people import OPERATOR
    from coxian_app.store import database

    settings, name = settings_of(arguments), directory.normal_name(arguments.name)
    database.connect_to_existing(settings)
    password = sys.stdin.readline().rstrip("\r\n") if arguments.password_stdin else None
    if password is not None:
        passwords.check(password, name)
    cohorts = {cohort_names.id_of(OPERATOR, given) for given in arguments.cohort}
    cohorts.update(people.cohort_names(OPERATOR) if arguments.all_cohorts else ())
    if person := next((each for each in people.everyone(OPERATOR) if each.name == name), None):
        roles, cohorts = {*person.roles, *arguments.role}, {*person.cohorts, *cohorts}
        to_password = arguments.password_stdin or arguments.password_link
        single_sign_on = arguments.single_sign_on or (person.single_sign_on and not to_password)
        disabled = person.disabled and arguments.keep_password
        person = people.change(
            OPERATOR, person.id, roles, cohorts, disabled, single_sign_on, person.rights
        )
        if arguments.single_sign_on:
            people.untie(OPERATOR, person.id)
    elif arguments.keep_password:
        raise InputError(f"There is no account '{name}'. Check its name.")
    else:
        person = people.add(OPERATOR, name, arguments.role, cohorts, arguments.single_sign_on)
    print(f"{person.name}: {', '.join(person.roles)}; cohorts granted: {len(person.cohorts)}.")
    if password is not None:
        sign_in.choose_password(people.issue_link(OPERATOR, person.id), name, password, "")
    elif not (person.single_sign_on or arguments.keep_password):
        address = settings.public_url.rstrip("/") or "http://127.0.0.1:8050"
        print(f"Choose a password at {address}/welcome/{people.issue_link(OPERATOR, person.id)}")

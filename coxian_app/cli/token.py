"""`coxian token`: issue, list and revoke tokens for the HTTP API."""

import argparse

from coxian_app.accounts.account import ANALYST, CLINICIAN
from coxian_app.cli.data_dir import add_data_dir, settings_of
from coxian_core.errors import InputError


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("token", help="issue, list or revoke tokens for the HTTP API")
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    issue = actions.add_parser("issue", help="print a new token, which is never shown again")
    issue.add_argument("account", metavar="ACCOUNT", help="the user name that it acts for")
    issue.add_argument("--cohort", required=True, metavar="NAME", help="its name or id")
    issue.add_argument(
        "--role",
        choices=(CLINICIAN, ANALYST),
        default=CLINICIAN,
        help="clinician reads forecasts; analyst also sends data (default: %(default)s)",
    )
    issue.add_argument("--name", required=True, metavar="TEXT", help="what will use it")
    issue.add_argument("--days", type=int, metavar="N", help="end it then, even if it is in use")
    listing = actions.add_parser(
        "list", help="print each token's id, name, account, limits and expiry"
    )
    revoke = actions.add_parser("revoke", help="end a token at once")
    revoke.add_argument("id", metavar="ID", help="as 'coxian token list' prints it")
    for each in (issue, listing, revoke):
        add_data_dir(each)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from coxian_app.service import api_tokens, cohort_names
    from coxian_app.service.people import OPERATOR
    from coxian_app.store import database

    database.connect_to_existing(settings_of(arguments))
    if arguments.action == "issue":
        given = arguments.account, arguments.role, cohort_names.id_of(OPERATOR, arguments.cohort)
        print(api_tokens.issue(OPERATOR, *given, arguments.name, arguments.days))
    elif arguments.action == "list":
        for token in api_tokens.every(OPERATOR):
            limits = token.role, token.cohort, token.expires_at.date()
            print(token.id, token.name, token.owner, *limits, sep="\t")
    elif arguments.id.isalnum():
        api_tokens.revoke(OPERATOR, arguments.id)
        print("Revoked.")
    else:
        raise InputError("Give the token's id, as 'coxian token list' prints it.")

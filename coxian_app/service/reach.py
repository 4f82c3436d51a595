"""What an open page asks, to learn whether it may go on showing what it shows."""

from coxian_app.accounts.account import ROLES
from coxian_app.service.access import (
    ADMINISTRATOR,
    ANALYST,
    CLINICIAN,
    Account,
    require_cohort,
    require_role,
)
from coxian_app.store import cohorts, presence
from coxian_app.store.database import transaction


def erasures(account: Account) -> dict[str, int]:
    """How many patients have been erased from each cohort that is granted to the account."""
    require_role(account, *ROLES)
    with transaction() as db:
        return {cohort.id: cohort.erasures for cohort in cohorts.granted_to(db, account.id)}


def erasures_in_trail(account: Account) -> dict[str, int]:
    """The same for every cohort, since the audit trail names the patients of all."""
    require_role(account, ADMINISTRATOR)
    with transaction() as db:
        return {cohort.id: cohort.erasures for cohort in cohorts.every(db)}


def lacks(account: Account, cohort_id: str, patient_id: str) -> bool:
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, CLINICIAN, ANALYST)
        return bool(presence.absent(db, cohort, [patient_id]))

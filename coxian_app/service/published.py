"""Forecasts for other programs: what a clinician's pages show, from the same functions."""

from dataclasses import dataclass, replace

from coxian_app.clinic.flags import flags
from coxian_app.clinic.listing import Listing
from coxian_app.clinic.outlook import Outlook
from coxian_app.clinic.setting import Setting
from coxian_app.formatting import plural
from coxian_app.service import patients, unit, validation
from coxian_app.service.access import (
    CLINICIAN,
    Account,
    record,
    record_listed,
    require_cohort,
    require_role,
)
from coxian_app.service.caseload import VIEWERS
from coxian_app.store.database import transaction
from coxian_core.assessment import ENDED


@dataclass(frozen=True)
class Forecast:
    outlook: Outlook
    reason: str  # why there is no forecast; if there is one, read no figure of the outlook
    warnings: list[str]


def cohorts(account: Account) -> dict[str, str]:
    """Names by id."""
    reached = patients.cohort_choices(account).items()
    return {id: name for id, name in reached if account.only_cohort in (None, id)}


def forecast(account: Account, cohort_id: str, patient_id: str) -> Forecast:
    outlook = patients.view(_as_clinician(account), cohort_id, patient_id).outlook
    reason = ENDED.get(outlook.standing) or outlook.obstacle
    own = [] if reason else flags(outlook)
    return Forecast(outlook, reason, [*own, *_warnings(outlook.setting)])


def unit_page(
    account: Account, cohort_id: str, listing: Listing, start: int, stop: int
) -> tuple[unit.Page, list[str]]:
    """And the warnings about the model. The rows leave Coxian, so each patient is audited."""
    with transaction() as db:  # first, so that an erasure from here on is noticed
        cohort = require_cohort(db, account, cohort_id, *VIEWERS)
    page = unit.page(_as_clinician(account), cohort_id, listing, start, stop)
    with transaction() as db:
        record(db, account, "exported unit list", cohort, detail=plural(len(page.rows), "row"))
        record_listed(db, account, cohort, page.rows["id"])
    return page, _warnings(page.setting)


def _as_clinician(account: Account) -> Account:
    """An analyst would be shown an unpublished model where there is no other."""
    require_role(account, *VIEWERS)
    return replace(account, roles=frozenset([CLINICIAN]))


def _warnings(setting: Setting) -> list[str]:
    with transaction() as db:
        verdict = validation.verdict_of(db, setting.fit_id)
    found = [
        "This is simulated data." if setting.simulated else "",
        setting.watch,
        verdict.text if verdict.tone == "caution" else "",
        *verdict.warnings,
        *verdict.doubts,
    ]
    return list(dict.fromkeys(filter(None, found)))

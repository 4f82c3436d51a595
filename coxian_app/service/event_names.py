"""Correcting what a cohort calls its event, which every page and file then says."""

from coxian_app import verdict
from coxian_app.importing.mapping import Mapping
from coxian_app.importing.names import plain
from coxian_app.service.access import ANALYST, Account, record, require_cohort
from coxian_app.service.fits import extract_of
from coxian_app.store import cohorts, fits, uploads
from coxian_app.store.database import transaction
from coxian_app.store.tables import Document
from coxian_core.errors import InputError

LONGEST_NAME = 60


def rename(account: Account, cohort_id: str, name: str) -> None:
    """In every extract, import, fit and validation with the current name. No number changes."""
    with transaction() as db:
        cohort = require_cohort(db, account, cohort_id, ANALYST)
        if not 0 < len(name := plain(name)) <= LONGEST_NAME:
            raise InputError(f"Name the event in up to {LONGEST_NAME} letters.")
        cohorts.revise(db, cohort.id)
        current = extract_of(db, cohort).mapping
        if (old := current["event_name"]) == name:
            return

        def renamed(named: Document) -> Document:
            return named | {"event_name": name} if named.get("event_name") == old else named

        def remapped(mapping: Document) -> Document:
            try:
                Mapping.from_dict(renamed(mapping))
            except InputError:
                raise InputError(
                    f"A competing event is called '{name}'. Choose another name."
                ) from None
            return renamed(mapping)

        cohort.mapping = remapped(cohort.mapping or current)
        for extract in cohorts.extracts(db, cohort.id):
            extract.mapping = remapped(extract.mapping)
        for fit in fits.of_cohort(db, cohort.id):
            if mapping := fit.model.get("mapping"):
                fit.model = fit.model | {"mapping": renamed(mapping)}
            for kind, result in fits.attachments(db, fit.id, verdict.KIND).items():
                fits.attach(db, fit.id, kind, renamed(result))
        for upload in uploads.under_way(db, cohort_id=cohort.id):  # or saving one would undo this
            state = upload.details or {}
            parts = {part: renamed(state[part]) for part in ("saved", "form") if state.get(part)}
            upload.details = state | parts
        record(db, account, "renamed event", cohort, detail=f"{old} to {name}")

"""Backing up and restoring a whole installation. Only the command line offers these."""

from pathlib import Path

from coxian_app.service.access import Account, Denied, record
from coxian_app.service.people import OPERATOR
from coxian_app.store import backup, soundness
from coxian_app.store.database import Damaged, transaction


def back_up(account: Account, path: Path, replacing: Path | None = None) -> None:
    """`replacing` is the file that `path` will be renamed to."""
    _require_operator(account)
    with soundness.blaming(Damaged):
        backup.require_worth_saving(replacing or path)
        with transaction() as db:
            record(db, account, "exported backup")
    backup.write(path)


def restore(account: Account, path: Path) -> bool:
    """False if the backup is too old to have a checksum."""
    _require_operator(account)
    sealed = backup.restore(path)
    with transaction() as db:
        record(db, account, "restored backup", detail=path.name)
    return sealed


def _require_operator(account: Account) -> None:
    if account is not OPERATOR:
        raise Denied("Backups are made on the server, with 'coxian backup'.")

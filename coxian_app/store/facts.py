"""Facts about the installation that every process must agree on."""

from sqlalchemy import update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from coxian_app.store.database import changed
from coxian_app.store.tables import FactRow, Row

COOKIE_KEY = "cookie key"


def insert_if_new(db: Session, table: type[Row], **values: object) -> bool:
    """False if a row with that key exists. Of two processes that race, one gets True."""
    insert = sqlite.insert if db.get_bind().dialect.name == "sqlite" else postgresql.insert
    return bool(changed(db, insert(table).values(values).on_conflict_do_nothing()))


def settle(db: Session, name: str, value: str) -> bool:
    """Record a fact unless it is already recorded, and say whether this call did."""
    return insert_if_new(db, FactRow, name=name, value=value)


def write(db: Session, name: str, value: str) -> None:
    """Other transactions that write this fact wait for the end of this one."""
    if not settle(db, name, value):
        db.execute(update(FactRow).filter_by(name=name).values(value=value))


def read(db: Session, name: str) -> str | None:
    row = db.get(FactRow, name)
    return row.value if row else None

"""Whether the installation can do its work. It needs no account, and reads no patient data."""

from sqlalchemy.exc import DBAPIError

from coxian_app.jobs import queue
from coxian_app.store.database import transaction


def check() -> dict[str, bool]:
    try:
        with transaction() as db:
            return {"database": True, "worker": queue.worker_is_alive(db)}
    except DBAPIError:
        return {"database": False, "worker": False}

"""Logging that holds no patient's id or values.

An exception's message may quote either, so only its type and the lines that it passed through
are written, whichever library logs it.
"""

import logging
import secrets
import traceback

log = logging.getLogger("coxian")

# gunicorn's messages that go on to quote a URL, which may hold a patient's id.
QUOTING_THE_ADDRESS = ("Error handling request", "Invalid request")


def configure() -> None:
    """Send this process's log to standard error."""
    handler = logging.StreamHandler()
    handler.addFilter(_scrub)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=[handler])
    log.setLevel(logging.INFO)
    logging.getLogger("gunicorn.error").addFilter(_scrub)


def report_fault(error: BaseException) -> str:
    """Log an unexpected error, and return what to tell the user."""
    reference = secrets.token_hex(4)
    log.error("Fault %s\n%s", reference, _trace(error))
    return (
        "Something went wrong on the server. Try again; if it happens again, "
        f"give your administrator the reference {reference}."
    )


def _scrub(record: logging.LogRecord) -> bool:
    for opening in QUOTING_THE_ADDRESS:
        if str(record.msg).startswith(opening):
            record.msg, record.args = opening, ()
    if record.exc_info and record.exc_info[1]:
        record.exc_text, record.exc_info = _trace(record.exc_info[1]), None
    return True


def _trace(error: BaseException) -> str:
    return "".join(traceback.format_tb(error.__traceback__)) + type(error).__qualname__

"""Answers that the browser saves as a file."""

from collections.abc import Iterable

from flask import Response


def attachment(content: bytes | Iterable[bytes], name: str, kind: str = "text/csv") -> Response:
    """`name` goes into a header as it is, so it must be one of our own."""
    headers = {"Content-Disposition": f"attachment; filename={name}"}
    return Response(content, mimetype=kind, headers=headers)

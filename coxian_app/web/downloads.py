"""Answers that the browser saves as a file."""

from flask import Response


def attachment(content: bytes, name: str, kind: str = "text/csv") -> Response:
    """`name` goes into a header as it is, so it must be one of our own."""
    headers = {"Content-Disposition": f"attachment; filename={name}"}
    return Response(content, mimetype=kind, headers=headers)

"""Column types that behave the same on SQLite and PostgreSQL."""

import json
import secrets
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import DateTime, Dialect, Text, TypeDecorator


def new_id() -> str:
    """Random, so that an id is never reused and a cache can be keyed by it."""
    return secrets.token_hex(8)


def now() -> datetime:
    return datetime.now(UTC)


class Json(TypeDecorator[Any]):
    """JSON kept as text: PostgreSQL's own type refuses the NaN of an undefined standard error."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else json.dumps(value, default=lambda array: array.tolist())

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


class Moment(TypeDecorator[datetime]):
    """A time with its zone, kept as UTC."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)

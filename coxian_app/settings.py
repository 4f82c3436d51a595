"""An installation's settings. Each is an environment variable; see docs/administrator.md."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from platformdirs import user_data_path

from coxian_core.errors import InputError


@dataclass(frozen=True)
class Settings:
    """The field `idle_seconds` is read from COXIAN_IDLE_SECONDS, and so on."""

    data_dir: Path
    database_url: str = field(default="", repr=False)  # empty: SQLite in the data directory
    public_url: str = ""  # what people type, when a proxy stands in front
    proxies: int = 0  # reverse proxies whose X-Forwarded-For is believed
    idle_seconds: int = 1200
    job_threads: int = 2  # jobs that this process runs at once
    demo: bool = True
    oidc_issuer: str = ""
    oidc_client_id: str = ""
    oidc_client_secret: str = field(default="", repr=False)
    oidc_name_claim: str = "preferred_username"

    def __post_init__(self) -> None:
        if self.public_url and urlsplit(self.public_url).scheme not in ("http", "https"):
            raise InputError("COXIAN_PUBLIC_URL must start with https:// or http://.")
        if self.idle_seconds < 1:
            raise InputError("COXIAN_IDLE_SECONDS must be more than zero.")
        if self.database_url and find_spec("psycopg") is None:
            raise InputError("'psycopg' is missing. Install Coxian with its 'postgres' extra.")
        provider = (self.oidc_issuer, self.oidc_client_id, self.oidc_client_secret)
        if any(provider) and not all(provider):
            raise InputError(
                "Single sign-on needs COXIAN_OIDC_ISSUER, COXIAN_OIDC_CLIENT_ID and "
                "COXIAN_OIDC_CLIENT_SECRET. Set all three, or none."
            )

    @classmethod
    def from_environment(cls, data_dir: Path | None = None) -> "Settings":
        """`data_dir`, from the command line, wins over COXIAN_DATA_DIR."""
        given = {
            name.removeprefix("COXIAN_").lower(): value
            for name, value in os.environ.items()
            if name.startswith("COXIAN_") and value
        }
        return cls(
            data_dir=Path(data_dir or given.get("data_dir") or user_data_path("coxian")).absolute(),
            database_url=given.get("database_url", ""),
            public_url=given.get("public_url", ""),
            proxies=_whole_number(given, "proxies", 1 if "public_url" in given else 0),
            idle_seconds=_whole_number(given, "idle_seconds", cls.idle_seconds),
            job_threads=_whole_number(given, "job_threads", cls.job_threads),
            demo=bool(_whole_number(given, "demo", 1)),
            oidc_issuer=given.get("oidc_issuer", ""),
            oidc_client_id=given.get("oidc_client_id", ""),
            oidc_client_secret=given.get("oidc_client_secret", ""),
            oidc_name_claim=given.get("oidc_name_claim", cls.oidc_name_claim),
        )

    @property
    def prefix(self) -> str:
        """The sub-path that the dashboard is served under, such as "/coxian", or ""."""
        return urlsplit(self.public_url).path.rstrip("/")

    @property
    def https(self) -> bool:
        return urlsplit(self.public_url).scheme == "https"


def _whole_number(given: Mapping[str, str], name: str, default: int) -> int:
    text = given.get(name, str(default))
    if not text.isdecimal():
        raise InputError(f"COXIAN_{name.upper()} must be a whole number, not '{text}'.")
    return int(text)

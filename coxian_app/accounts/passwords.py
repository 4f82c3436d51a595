"""Passwords, kept only as Argon2 hashes."""

from threading import BoundedSemaphore

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from coxian_core.errors import InputError

SHORTEST, LONGEST = 12, 200

_hasher = PasswordHasher()
_turns = BoundedSemaphore(2)  # each hash takes 64 MB


def check(password: str, name: str) -> None:
    """Refuse a new password that is not good enough for the account called `name`."""
    if not SHORTEST <= len(password) <= LONGEST:
        raise InputError(
            f"A password needs {SHORTEST} to {LONGEST} characters. A few unrelated words will do."
        )
    if len(set(password)) < 5 or password.casefold() == name:
        raise InputError("That password is too easy to guess. Use a few unrelated words.")


def hashed(password: str, name: str) -> str:
    check(password, name)
    with _turns:
        return _hasher.hash(password)


def matches(password_hash: str | None, password: str) -> bool:
    """It takes as long with no hash, so that timing does not show which accounts exist."""
    with _turns:
        if password_hash is None:
            _hasher.hash(password)
            return False
        try:
            return _hasher.verify(password_hash, password)
        except VerificationError:
            return False

"""The signed-in person, as every service function receives them."""

from dataclasses import dataclass

CLINICIAN, ANALYST, ADMINISTRATOR = ROLES = ("clinician", "analyst", "administrator")


@dataclass(frozen=True)
class Account:
    id: str
    name: str
    roles: frozenset[str]
    address: str = ""  # where the request came from, for the audit trail
    only_cohort: str | None = None  # an API token reaches no other
    on_server: bool = False  # runs a command there, so needs no grant

    def holds(self, *roles: str) -> bool:
        """Whether they have any of these roles."""
        return not self.roles.isdisjoint(roles)

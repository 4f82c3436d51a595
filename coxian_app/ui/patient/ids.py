"""The patient page's component ids. assets/patient.js knows the same names."""

from typing import Any

PAGE = "patient-page"
COHORT = "patient-cohort"
SEARCH = "patient-search"
BANNER = "patient-banner"
MODE = "patient-mode"
NOTICES = "patient-notices"
CHANCES = "patient-chances"
MULTIPLIER = "patient-multiplier"
DRIVERS = "patient-drivers"
VIEW = "patient-view"
CAPTION = "patient-caption"
SURVIVOR = "patient-survivor"
HAZARD = "patient-hazard"
CUMULATIVE_HAZARD = "patient-cumulative-hazard"
PHASES = "patient-phases"
METHOD = "patient-method"
TRIAL_NOTE = "patient-trial-note"
OUTCOME = "patient-outcome"
ENTRIES = "patient-entries"

ADD_DIALOG = "patient-add-dialog"
ADD_ID = "patient-add-id"
ADD_SAVE = "patient-add-save"
ADD_NOTE = "patient-add-note"

# Stores. The browser writes REQUEST and COMMAND, and the server answers in SHOWN and DONE.
SETTING = "patient-setting"
REQUEST = "patient-request"
SHOWN = "patient-shown"
COMMAND = "patient-command"
DONE = "patient-done"
ADDED = "patient-added"

TRIAL, NEWCOMER = "patient-trial", "patient-new"  # the two forms


def marker_graph(index: int) -> str:
    return f"patient-marker-{index}"


def time_field(form: str) -> str:
    return f"{form}-time"


def value_field(form: str, index: Any) -> dict[str, Any]:
    return {"type": f"{form}-value", "index": index}


def detail_field(form: str, index: Any) -> dict[str, Any]:
    return {"type": f"{form}-detail", "index": index}


def option(name: Any) -> dict[str, Any]:
    """An input of a method's own panel."""
    return {"type": "patient-option", "name": name}


def data(**attributes: object) -> dict[str, Any]:
    """Attributes for the page's script and styles: `**data(action="next")`."""
    return {f"data-{name}": value for name, value in attributes.items()}

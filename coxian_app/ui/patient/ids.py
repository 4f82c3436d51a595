"""The patient page's component ids. assets/patient.js knows the same names."""

PAGE = "patient-page"
COHORT = "patient-cohort"
SEARCH = "patient-search"
BANNER = "patient-banner"
MODE = "patient-mode"
NOTICES = "patient-notices"
CHANCES = "patient-chances"
MULTIPLIER = "patient-multiplier"
CHANGE = "patient-change"
DRIVERS = "patient-drivers"
CAPTION = "patient-caption"
PHASES = "patient-phases"
WAITING = "patient-waiting"
TRIAL_NOTE = "patient-trial-note"
OUTCOME = "patient-outcome"
ENTRIES = "patient-entries"

# Graphs
HISTORY = "patient-history"
SURVIVOR = "patient-survivor"
INCIDENCE = "patient-incidence"
HAZARD = "patient-hazard"
CUMULATIVE_HAZARD = "patient-cumulative-hazard"

# Forms
VIEW, MARKER, OPTIONS, TRIAL = "patient-view", "patient-marker", "patient-options", "patient-trial"
NEWCOMER, EDIT = "patient-new", "patient-edit"

# Stores. The browser writes REQUEST, and the server answers in SHOWN.
SETTING = "patient-setting"
REQUEST = "patient-request"
SHOWN = "patient-shown"


def marker_graph(index: int) -> str:
    return f"patient-marker-{index}"

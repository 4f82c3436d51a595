"""Updates and the watch in sentences, for the pages, the command line and the API alike."""

import re
from datetime import date

from coxian_app.formatting import number, plural, trimmed
from coxian_app.importing.findings import Finding
from coxian_app.updating.changes import Changes, Concern, Count
from coxian_app.updating.drift import Drift
from coxian_app.updating.watch import Gap, Watch


def counts(changes: Changes) -> dict[str, Count]:
    results = {f"Results of {name}": count for name, count in changes.results.items()}
    return {"Patients": changes.patients, "Events": changes.events, **results}


def anonymous(found: Concern | Finding) -> str:
    return f"{found.summary} {found.advice}".strip()


def without_cells(message: str) -> str:
    """A refusal with its rows and columns, but not what they hold or whose they are."""
    message = re.sub(r"(, column '.*?') has '.*?'(?=[.)]| \(patient)", r"\1", message)
    return re.sub(r" \(patient .*?\)(?=\.)| In .*?, patient .*?'\.", "", message)


def month_name(month: str) -> str:
    return f"{date.fromisoformat(f'{month}-01'):%B %Y}"


def gap_sentence(gap: Gap, event_name: str) -> str:
    way = "low" if gap.observed > gap.expected else "high"
    return (
        f"Since {month_name(gap.since)} there have been {plural(gap.observed, 'event')} "
        f"({event_name}) where this model expected {number(gap.expected, decimals=1)}, so its "
        f"risks {'are' if gap.clear else 'may be'} too {way}."
    )


def drift_sentence(drift: Drift) -> str:
    return (
        f"The median of the latest '{drift.marker}' has moved from "
        f"{trimmed(drift.then.median, 3)} to {trimmed(drift.now.median, 3)} since the model was "
        "fitted."
    )


def warnings(watch: Watch | None, event_name: str) -> list[str]:
    """For the analyst."""
    if watch is None:
        return []
    found = [gap_sentence(gap, event_name)] if (gap := watch.gap) else []
    return found + [drift_sentence(drift) for drift in watch.markers if drift.shifted]

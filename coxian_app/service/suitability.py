"""Whether a model can read an extract other than the one that it was made with."""

from collections.abc import Mapping

from coxian_app.importing.names import same_unit
from coxian_app.store import cache
from coxian_app.store.tables import CohortRow, ExtractRow, FitRow
from coxian_core.data.spec import ModelSpec

_units: cache.CohortCache[dict[str, str]] = cache.CohortCache(size=64)


def mismatch(cohort: CohortRow, fit: FitRow, extract: ExtractRow) -> str | None:
    """What the extract lacks or measures differently, in words that follow "it"."""
    spec, given = ModelSpec(**fit.spec), extract.mapping
    absent = [name for name in spec.markers if name not in given["markers"]]
    absent += [n for n in spec.covariates + spec.risk_covariates if n not in given["covariates"]]
    if absent:
        return f"has no column '{absent[0]}'"
    # From the fit's own record, since an entered model has no extract to ask.
    fitted = _units.get(cohort, fit.id, lambda: fit.model["mapping"]["marker_units"])
    for marker in spec.markers:
        if unit := former_unit(marker, fitted, given["marker_units"]):
            return f"has '{marker}' in {given['marker_units'][marker]}, not {unit}"
    return None


def former_unit(marker: str, then: Mapping[str, str], now: Mapping[str, str]) -> str:
    """The marker's earlier unit if it has changed. A unit that was not stated contradicts none."""
    old, new = then.get(marker), now.get(marker)
    return old if old and new and not same_unit(old, new) else ""

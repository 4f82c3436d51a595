"""Whether a fit strays from its data, as a doubt to stand above its figures."""

import numpy as np
from sqlalchemy.orm import Session

from coxian_app.service.fits import model_of
from coxian_app.store import cache
from coxian_app.store.tables import CohortRow, FitRow
from coxian_app.verdict import STRAYS, Attachments, validations
from coxian_core.agreement import agreement
from coxian_core.data.cohort import Cohort
from coxian_core.data.eligibility import eligible
from coxian_core.errors import InputError
from coxian_core.model import FittedModel

_found: cache.CohortCache[str | None] = cache.CohortCache(size=256)


def strays(model: FittedModel, data: Cohort) -> str | None:
    try:
        with np.errstate(all="ignore"):
            return agreement(model, eligible(data.in_unit(model.time_unit), model.spec)[0]).caution
    except InputError:  # erasures may have left nobody
        return None


def with_strays(db: Session, cohort: CohortRow, fit: FitRow, made: Attachments) -> Attachments:
    """For `verdict_on`. A check records the answer, but those stored by version 0.1 did not."""
    extract_id = fit.extract_id
    if extract_id is None or any(STRAYS in each for each in validations(made).values()):
        return made
    model = model_of(cohort, fit)
    found = _found.get(
        cohort, fit.id, lambda: strays(model, cache.extract_data(db, cohort, extract_id))
    )
    return {**made, STRAYS: found}

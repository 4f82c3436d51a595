from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from support.installations import add_cohort, small_cohort

from coxian_app.service import publishing
from coxian_app.service.access import CLINICIAN, Denied, require_fit
from coxian_app.store import fits
from coxian_app.store.database import transaction
from coxian_core.errors import InputError


def add_fits(cohort_id, count, **model):
    fit = {"extract_id": None, "name": "A fit", "spec": {}, "model": model, "by": "analyst"}
    with transaction() as db:
        return [fits.add(db, cohort_id, **fit).id for _ in range(count)]


def test_clinicians_see_the_published_fit_and_then_the_one_before(accounts):
    cohort_id = add_cohort(small_cohort(4))
    first, second = add_fits(cohort_id, 2)

    def visible():
        for fit_id in (first, second):
            with suppress(Denied), transaction() as db:
                yield require_fit(db, accounts.clinician, fit_id, CLINICIAN)[1].id

    assert list(visible()) == []
    versions = [publishing.publish(accounts.analyst, f).version for f in (first, second, second)]
    assert (versions, list(visible())) == ([1, 2, 2], [second])

    publishing.roll_back(accounts.analyst, cohort_id, 2)
    with pytest.raises(InputError, match="no longer"):
        publishing.roll_back(accounts.analyst, cohort_id, 2)
    assert list(visible()) == [first]
    publishing.roll_back(accounts.analyst, cohort_id, 1)
    assert list(visible()) == []
    assert publishing.publish(accounts.analyst, second).version == 3


def test_analysts_who_publish_at_once_get_their_own_versions(accounts):
    fit_ids = add_fits(add_cohort(small_cohort(4)), 6)
    with ThreadPoolExecutor(6) as pool:
        published = pool.map(lambda fit_id: publishing.publish(accounts.analyst, fit_id), fit_ids)
        assert sorted(each.version for each in published) == [1, 2, 3, 4, 5, 6]


def test_a_fit_that_did_not_converge_cannot_be_published(accounts):
    [fit_id] = add_fits(add_cohort(small_cohort(4)), 1, converged=False)
    with pytest.raises(InputError, match="did not converge"):
        publishing.publish(accounts.analyst, fit_id)

"""No fit reaches clinicians unchecked, and what they read is what was published."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support.installations import add_cohort, fit_by_job, small_cohort
from support.stored import publish_unchecked

from coxian_app.jobs import queue
from coxian_app.jobs.running import run_next
from coxian_app.service import (
    bootstraps,
    comparison,
    jobs,
    patients,
    publishing,
    reports,
    validation,
)
from coxian_app.service import fits as fitting
from coxian_app.service.access import CLINICIAN, Denied, require_fit
from coxian_app.store import cohorts, fits
from coxian_app.store.database import transaction
from coxian_app.verdict import KIND, validations
from coxian_core import Coxian, InputError, ModelSpec, fit
from coxian_core.validation import cross_validate

SPEC = ModelSpec(("hb",), method="two-stage", phases=1)


@cache
def model():
    return fit(small_cohort(120), SPEC)


@cache
def _checked():
    return json.dumps(cross_validate(small_cohort(120), SPEC))


def check(**differences):
    """A real validation, but for these limits of the model's Brier score less a comparator's."""
    result = json.loads(_checked())
    for name, (lower, upper) in differences.items():
        limits = {"estimate": (lower + upper) / 2, "lower": lower, "upper": upper}
        result["average"]["scores"][name]["brier_difference"] = limits
    return result


def add_fit(cohort_id, result, fitted=None):
    with transaction() as db:
        extract = cohorts.current_extract(db, cohort_id)
        fit_id = fitting.store_model(db, extract, fitted or model(), by="analyst").id
        if result:
            fits.attach(db, fit_id, KIND, result)
    return fit_id


@pytest.fixture
def cohort_id(accounts):
    return add_cohort(small_cohort(120))


def read_by(clinician, cohort_id):
    return patients.setting(clinician, cohort_id)[1]


def test_clinicians_see_the_published_fit_and_then_the_one_before(accounts, cohort_id):
    first, second = (add_fit(cohort_id, check()) for _ in range(2))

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


def test_analysts_who_publish_at_once_get_their_own_versions(accounts, cohort_id):
    fit_ids = [add_fit(cohort_id, check()) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        published = pool.map(lambda fit_id: publishing.publish(accounts.analyst, fit_id), fit_ids)
        assert sorted(each.version for each in published) == [1, 2, 3, 4, 5, 6]


def test_a_fit_that_did_not_converge_cannot_be_published(accounts, cohort_id):
    unsettled = replace(model(), candidates=(replace(model().chosen, converged=False),))
    with pytest.raises(InputError, match="did not converge"):
        publishing.publish(accounts.analyst, add_fit(cohort_id, check(), unsettled))


def test_a_fit_is_checked_unasked_even_across_a_restart(accounts, cohort_id, run_jobs):
    analyst = accounts.analyst
    job_id = fitting.start(analyst, cohort_id, replace(SPEC, phases=2))
    run_next()
    fit_id = jobs.status(analyst, job_id).result["fit_id"]
    with transaction() as db:  # a worker takes up the check, and dies
        queue.claim(db).heartbeat_at -= timedelta(hours=1)
    with pytest.raises(InputError, match="being validated"):
        publishing.publish(analyst, fit_id)

    with transaction() as db:
        queue.recover(db)
    fewer_phases = fitting.choose_phases(analyst, fit_id, 1)
    run_jobs()
    assert [publishing.publish(analyst, each).version for each in (fit_id, fewer_phases)] == [1, 2]
    assert "held back from the fit" in read_by(accounts.clinician, cohort_id).text


def test_an_entered_model_that_is_worse_than_kaplan_meier_is_refused(accounts, cohort_id, run_jobs):
    far_too_fast = Coxian.from_rates(np.array([3.0]))
    fit_id = fitting.enter(accounts.analyst, cohort_id, SPEC, model().markers, far_too_fast, [0, 0])
    run_jobs()
    with pytest.raises(InputError, match="clearly worse than Kaplan–Meier"):
        publishing.publish(accounts.analyst, fit_id)
    verdict = validation.verdict(accounts.analyst, fit_id)
    assert "strays from the data" in verdict.warnings[0] and verdict.warnings[0] in verdict.doubts


def test_kinder_times_do_not_hide_a_failed_check(accounts, cohort_id, run_jobs):
    fit_id = add_fit(cohort_id, check(kaplan_meier=(0.01, 0.03)))
    validation.start(accounts.analyst, fit_id, cohort_id, [0.5], 3)
    run_jobs()
    assert "3 years ahead were more accurate" in validation.verdict(accounts.analyst, fit_id).text
    with pytest.raises(InputError, match="1 year ahead were clearly worse"):
        publishing.publish(accounts.analyst, fit_id)


@pytest.mark.parametrize(
    ("limits", "words"),
    [((0.01, 0.03), "The gap is clear"), ((-0.01, 0.03), "could be chance"), ((-0.03, 0.01), None)],
)
def test_the_step_says_if_it_is_behind_the_last_result(accounts, cohort_id, limits, words):
    step = publishing.step(accounts.analyst, add_fit(cohort_id, check(landmark_cox=limits)))
    assert step.obstacle is None
    assert words in step.verdict.behind if words else step.verdict.behind is None


def test_a_cohort_too_small_to_validate_needs_another(accounts, cohort_id, run_jobs):
    analyst, tiny = accounts.analyst, add_cohort(small_cohort(9, seed=2))
    fit_id = fit_by_job(analyst, tiny, SPEC)
    with pytest.raises(InputError, match=r"fewer than 10 patients.*another cohort counts"):
        publishing.publish(analyst, fit_id)

    validation.start(analyst, fit_id, add_cohort(small_cohort(40, seed=2)))
    run_jobs()
    publishing.publish(analyst, fit_id)
    assert "outside the model's own cohort" in read_by(accounts.clinician, tiny).text


def test_clinicians_read_the_verdict_made_at_publication(accounts, cohort_id, run_jobs):
    analyst, fit_id = accounts.analyst, add_fit(cohort_id, None)
    publish_unchecked(fit_id)  # by an earlier version, so it stays published

    def after_validating(horizon):
        validation.start(analyst, fit_id, cohort_id, [1], horizon)
        run_jobs()
        return read_by(accounts.clinician, cohort_id).text

    assert "not been checked" in after_validating(2)
    assert publishing.publish(analyst, fit_id).version == 2
    assert "2 years ahead" in after_validating(3)
    assert publishing.publish(analyst, fit_id).version == 3
    assert "3 years ahead" in read_by(accounts.clinician, cohort_id).text
    publishing.roll_back(analyst, cohort_id, 3)
    assert "2 years ahead" in read_by(accounts.clinician, cohort_id).text


def test_every_doubt_travels_with_the_fit(accounts, cohort_id, run_jobs):
    analyst, doubtful = accounts.analyst, replace(model(), notes=("A doubt from the fit.",))
    fit_id = add_fit(cohort_id, check(landmark_cox=(0.01, 0.03)), doubtful)
    other = add_cohort(small_cohort(120, seed=1), "South")
    validation.start(analyst, fit_id, other)
    run_jobs()
    publishing.publish(analyst, fit_id)
    document = json.loads(reports.export(analyst, fit_id).content)
    workbook = io.BytesIO(reports.export(analyst, fit_id, "tables.xlsx").content)

    for doubts in (
        publishing.step(analyst, fit_id).verdict.doubts,
        read_by(accounts.clinician, cohort_id).doubts,
        document["doubts"],
        pd.read_excel(workbook, engine="openpyxl").query("Title == 'Caution'")["Notes"].tolist(),
    ):
        assert "A doubt from the fit." in doubts
        assert any("less accurate than a simple model" in doubt for doubt in doubts)
    assert [each.get("cohort") for each in validations(document).values()] == [None, "South"]


def test_a_fit_stored_without_the_caution_is_still_said_to_stray(accounts, cohort_id):
    fit_id = add_fit(cohort_id, check(), model().with_estimates(model().chosen.estimates * 4))
    publish_unchecked(fit_id)
    assert "strays from the data" in read_by(accounts.clinician, cohort_id).warnings[0]
    (rival,) = comparison.rivals(accounts.analyst, cohort_id, [fit_id])
    document = json.loads(reports.export(accounts.analyst, fit_id).content)
    assert "strays" in rival.verdict.doubts[0] and "strays" in document["doubts"][0]


def test_a_page_cannot_publish_what_has_changed_since_it_was_read(accounts, cohort_id, run_jobs):
    analyst, colleague, fit_id = accounts.analyst, accounts.everything, add_fit(cohort_id, check())
    seen = publishing.step(analyst, fit_id).state
    validation.start(colleague, fit_id, cohort_id, [0.5], 3)
    run_jobs()
    with pytest.raises(InputError, match="Nothing was published"):
        publishing.publish(analyst, fit_id, seen)

    seen = publishing.step(analyst, fit_id).state
    publishing.publish(colleague, add_fit(cohort_id, check()))
    with pytest.raises(InputError, match="Nothing was published"):
        publishing.publish(analyst, fit_id, seen)

    seen = publishing.step(analyst, fit_id).state
    assert [publishing.publish(analyst, fit_id, seen).version for _ in range(2)] == [2, 2]


def test_a_second_click_makes_no_second_job_or_fit(accounts, cohort_id, run_jobs):
    analyst, spec = accounts.analyst, replace(SPEC, phases=2)

    def twice(act, *given):
        (made,) = {act(analyst, *given) for _ in range(2)}
        return made

    job_id = twice(fitting.start, cohort_id, spec)
    assert fitting.start(accounts.everything, cohort_id, spec) != job_id
    run_jobs()
    fit_id = jobs.status(analyst, job_id).result["fit_id"]
    twice(validation.start, fit_id, cohort_id, [1], 2)
    twice(bootstraps.start, fit_id, 20)
    twice(fitting.choose_phases, fit_id, 1)
    entered = cohort_id, SPEC, model().markers, model().baseline
    others = [([0, 0], ""), ([1, 0], ""), ([1, 0], "Named")]
    assert len({twice(fitting.enter, *entered, *each) for each in others}) == 3
    assert fitting.start(analyst, cohort_id, spec) != job_id

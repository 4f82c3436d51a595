"""Cross-validation and validation on another cohort, from cohort to result."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sksurv.metrics import brier_score
from sksurv.util import Surv
from support.installations import small_cohort

from coxian_core import Cohort, InputError, ModelSpec, fit, forecast
from coxian_core.simulate import Truth, simulate
from coxian_core.transplant.simulate import LIVER, simulated_cohort
from coxian_core.validation import cross_validate, default_times, validate_model
from coxian_core.validation.study import Study

SPEC = ModelSpec(("hb",), method="two-stage", phases=1)
WITH_SEX = replace(SPEC, risk_covariates=("sex",))


@pytest.fixture(scope="module")
def cohort():
    return small_cohort(200)


@pytest.fixture(scope="module")
def model(cohort):
    return fit(cohort, WITH_SEX)


def brier_of(result, name="model"):
    return result["average"]["scores"][name]["brier"]["estimate"]


def with_ward(cohort, wards):
    """Everyone is on ward A but for the patients in `wards`, by position."""
    values = pd.Categorical([wards.get(place, "A") for place in range(len(cohort))])
    return replace(cohort, patient_covariates={"ward": values})


def test_cross_validation_equals_five_fits_made_by_hand(cohort):
    lost = np.random.default_rng(1).uniform(1, 9, len(cohort))
    cohort = replace(
        cohort,
        follow_up=np.minimum(cohort.follow_up, lost),
        event=cohort.event & (cohort.follow_up < lost),
    )
    fold, alive = np.arange(len(cohort)) % 5, cohort.follow_up > 1
    survival = np.full(len(cohort), np.nan)
    for k in range(5):
        fitted, held = fit(cohort.take(fold != k), SPEC), alive & (fold == k)
        survival[held] = forecast(fitted, cohort.take(held), 1, 2).survival[:, 0]
    outcomes = Surv.from_arrays(cohort.event[alive], cohort.follow_up[alive])

    result = cross_validate(cohort, SPEC, [1], 2)
    expected = brier_score(outcomes, outcomes, survival[alive], 3)[1][0]
    assert brier_of(result) == pytest.approx(expected, rel=1e-9)
    assert result["landmarks"][0]["at_risk"] == alive.sum()
    assert result == cross_validate(cohort, SPEC, [1], 2)
    assert "MRN" not in json.dumps(result, allow_nan=False)


def test_nothing_after_the_landmark_reaches_a_forecast(cohort, model):
    """The first fold's future is rewritten: its later results, and who died when."""
    held = (np.arange(len(cohort)) % 5 == 0) & (cohort.follow_up > 1)
    later = held[cohort.patient] & (cohort.times > 1)
    rewritten = replace(
        cohort,
        markers={"hb": cohort.markers["hb"] + 50 * later},
        follow_up=cohort.follow_up + 3 * held,
        event=cohort.event ^ held,
    )

    def risks(data):
        study = Study.of(data, WITH_SEX, [1], 2)
        own = held[study.risk_sets[0].patients]
        others = [chances[1, own] for chances in study.comparator_chances()[0].values()]
        return np.array([study.model_chances(model, held)[0, 1, held], *others])

    assert later.any() and np.isfinite(risks(cohort)).all()
    assert np.array_equal(risks(rewritten), risks(cohort))
    today = cohort.markers["hb"] + held[cohort.patient] * (cohort.times <= 1)
    moved = risks(replace(cohort, markers={"hb": today})) != risks(cohort)
    assert moved.all(axis=1).tolist() == [True, False, False, True]


def test_who_is_at_risk_and_what_became_of_them():
    nan, patients = np.nan, {}
    #        entry, first result, follow-up, event, transplant
    patients["enters after the landmark"] = (3, 0, 9, False, nan)
    patients["enters at the landmark"] = (2, 0, 3, True, nan)
    patients["first result after it"] = (0, 2.5, 9, False, nan)
    patients["dies at the landmark"] = (0, 0, 2, True, nan)
    patients["transplanted before it"] = (0, 0, 9, False, 1)
    patients["transplanted, then dies"] = (0, 0, 4, True, 3)
    patients |= {f"survivor {k}": (0, 2, 9, False, nan) for k in range(10)}
    entry, times, follow_up, event, transplant = zip(*patients.values(), strict=True)
    cohort = Cohort.from_arrays(
        ids=list(patients),
        patient=range(len(patients)),
        times=times,
        markers={"hb": np.ones(len(patients))},
        follow_up=follow_up,
        event=event,
        entry=entry,
        transplant_time=transplant,
    )
    study = Study.of(cohort, SPEC, [2], 3)
    (risk_set,) = study.risk_sets
    names, outcomes = study.cohort.ids[risk_set.patients], risk_set.outcomes

    assert names[outcomes.died].tolist() == ["enters at the landmark"]
    assert names[outcomes.censored].tolist() == ["transplanted, then dies"]
    assert names[outcomes.survived].tolist() == [f"survivor {k}" for k in range(10)]


def test_a_patient_left_out_moves_nobody_else_to_another_fold(cohort):
    study = Study.of(cohort.keep_results(cohort.patient != 1), SPEC, [1], 2)
    assert study.folds[:5].tolist() == [0, 2, 3, 4, 0]


def test_a_correct_model_is_calibrated_and_beats_kaplan_meier_under_late_entry():
    truth = Truth(alpha=(0.6, 0.4), covariate_effects=False, latest_entry=24)
    spec = ModelSpec(("haemoglobin",), method="joint", phases=2)
    average = cross_validate(simulate(1500, 3, truth).cohort, spec)["average"]

    assert average["risk_difference"]["lower"] < 0 < average["risk_difference"]["upper"]
    assert average["scores"]["kaplan_meier"]["brier_difference"]["upper"] < 0
    assert average["scores"]["kaplan_meier"]["auc"]["estimate"] == pytest.approx(0.5)


def test_the_transplant_method_is_scored_on_those_still_waiting():
    cohort = simulated_cohort(400, 0, LIVER)
    spec = ModelSpec(tuple(cohort.markers), method="transplant", phases=1)
    model = fit(simulated_cohort(150, 1, LIVER), spec)
    (landmark,) = validate_model(model, cohort, [12], 18)["landmarks"]

    assert landmark["at_risk"] == (np.fmin(cohort.follow_up, cohort.transplant_time) > 12).sum()
    assert landmark["scores"]["model"]["auc"]["lower"] > 0.5


def test_a_category_seen_only_in_one_fold(cohort):
    alive = np.flatnonzero(cohort.follow_up > 1)
    spec = replace(SPEC, risk_covariates=("ward",), reference_levels={"ward": "C"})

    wards = dict.fromkeys(range(0, 200, 3), "B") | {alive[0]: "C"}
    result = cross_validate(with_ward(cohort, wards), spec, [1], 2)
    assert result["landmarks"][0]["at_risk"] == len(alive) - 1
    assert "never saw one of their categories" in result["cautions"][0]

    # Without that patient the covariate is constant, so their fold is fitted without it.
    result = cross_validate(with_ward(cohort, {alive[0]: "C"}), spec, [1], 2)
    assert result["landmarks"][0]["at_risk"] == len(alive)


def test_a_fold_that_cannot_be_fitted_is_left_out_and_reported(cohort):
    fold, deaths = np.arange(200) % 5, cohort.event & (cohort.follow_up > 1)
    event = deaths & (fold == 0)
    event[np.flatnonzero(deaths & (fold == 1))[0]] = True
    result = cross_validate(replace(cohort, event=event), SPEC, [1], 4.9)

    assert [each is None for each in result["folds"]] == [True, False, False, False, False]
    assert "could not be fitted in 1 of the 5 folds" in result["cautions"][0]
    assert result["landmarks"][0]["at_risk"] == ((cohort.follow_up > 1) & (fold != 0)).sum()


def test_too_few_events_for_any_fold_is_refused_with_the_reason(cohort):
    event = np.zeros(200, bool)
    event[np.flatnonzero(cohort.event & (cohort.follow_up > 1))[:2]] = True
    with pytest.raises(InputError, match=r"cannot be fitted in 5 of the 5 folds.*too few events"):
        cross_validate(replace(cohort, event=event), SPEC, [1], 4.9)


def test_landmarks_that_cannot_be_scored_are_skipped_with_the_reason(cohort):
    quiet = replace(cohort, event=cohort.event & (cohort.follow_up > 2))
    study = Study.of(quiet, SPEC, [50, 2, 0.5, 5.5, 2], 1)

    assert [each.landmark for each in study.risk_sets] == [2]
    for caution, reason in zip(
        study.cautions, ("nobody has the event", "nobody is followed", "fewer than 10"), strict=True
    ):
        assert reason in caution


@pytest.mark.parametrize(
    ("landmarks", "horizon", "message"),
    [
        ([50], 1, "Choose other landmarks or another horizon, in years"),
        ([1], 0, "horizon must be"),
        ([1], np.nan, "horizon must be"),
        ([np.nan], 1, "landmark must be"),
        (range(13), 1, "12 or fewer"),
    ],
)
def test_impossible_times_are_refused(cohort, landmarks, horizon, message):
    with pytest.raises(InputError, match=message):
        cross_validate(cohort, SPEC, landmarks, horizon)


def test_default_times_follow_the_cohort(cohort):
    assert default_times(cohort, SPEC) == ([1, 2, 3], 2)
    late = replace(
        cohort, times=cohort.times + 20, entry=cohort.entry + 20, follow_up=cohort.follow_up + 20
    )
    assert default_times(late, SPEC) == ([21, 22, 23], 2)


def test_a_stored_model_scores_another_cohort_in_any_unit(model):
    other = small_cohort(150, seed=1)
    alive = other.take(other.follow_up > 1)
    risk = 1 - forecast(model, alive, 1, 2).survival[:, 0]
    result = validate_model(model, other, [1], 2)

    # Nobody is censored before year 6, so the scores need no weights.
    died = alive.follow_up <= 3
    assert brier_of(result) == pytest.approx(np.mean((died - risk) ** 2))
    concordant = np.mean(risk[died, None] > risk[~died])
    assert result["average"]["scores"]["model"]["auc"]["estimate"] == pytest.approx(concordant)
    assert not result["looks_like_own_cohort"]

    months = replace(
        other, times=other.times * 12, follow_up=other.follow_up * 12, time_unit="months"
    )
    in_months = validate_model(model, months, [12], 24)
    for name in result["average"]["scores"]:
        assert brier_of(in_months, name) == pytest.approx(brier_of(result, name))


def test_a_stored_model_warns_of_its_own_cohort_and_of_another_marker_unit(cohort, model):
    result = validate_model(model, replace(cohort, markers={"hb": cohort.markers["hb"] * 10}))
    assert result["looks_like_own_cohort"]
    assert "same unit" in result["cautions"][0]
    assert "flatter the model" in result["cautions"][1]


def with_rival(cohort):
    """A competing event at a constant rate of 0.25 a year."""
    when = np.random.default_rng(2).exponential(4, len(cohort))
    first = when < cohort.follow_up
    ends = np.minimum(cohort.follow_up, when)
    return replace(cohort, follow_up=ends, event=cohort.event & ~first, competing={"rival": first})


def test_a_model_of_each_cause_is_calibrated_and_one_that_censors_the_other_is_not():
    cohort = with_rival(small_cohort(600))
    both = cross_validate(cohort, ModelSpec(("hb",), method="rolling", phases=1), [0.5], 3)
    for scored in (both, both["competing"]["rival"]):
        bias = scored["average"]["risk_difference"]
        assert bias["lower"] < 0 < bias["upper"]
    assert not any("allow" in caution for caution in both["cautions"])

    one = validate_model(fit(small_cohort(400, seed=1), SPEC), cohort, [0.5], 3)
    assert one["average"]["risk_difference"]["lower"] > 0.05
    assert one["competing"] == {} and "does not allow for rival" in one["cautions"][0]


def test_a_model_with_a_cause_that_the_cohort_lacks_says_so(cohort):
    result = validate_model(fit(with_rival(cohort), SPEC), small_cohort(100, seed=1))
    assert "does not record" in result["cautions"][0]


@pytest.mark.parametrize("origin", [-3, 70])
def test_the_origin_of_time_changes_no_score(cohort, origin):
    cohort = with_rival(cohort)
    plain = cross_validate(cohort, SPEC, [1], 2)
    moved = cross_validate(cohort.since(-origin), SPEC, [1 + origin], 2)
    for name in plain["average"]["scores"]:
        assert brier_of(moved, name) == pytest.approx(brier_of(plain, name), rel=1e-5)


def test_on_an_age_scale_the_default_horizon_is_within_a_patients_stay(cohort):
    age = np.random.default_rng(0).uniform(40, 90, len(cohort))
    aged = replace(
        cohort,
        times=cohort.times + age[cohort.patient],
        entry=age,
        follow_up=cohort.follow_up + age,
    )
    landmarks, horizon = default_times(aged, SPEC)
    assert horizon <= 3 and 40 < min(landmarks) < 90


def test_a_small_cohort_is_checked_from_its_start():
    cohort = small_cohort(11, seed=3)
    assert (cohort.follow_up > 0.5).sum() < 10
    result = cross_validate(cohort, SPEC)
    assert [each["landmark"] for each in result["landmarks"]] == [0]

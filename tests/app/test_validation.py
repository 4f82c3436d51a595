"""Validation through the service and the command line, and the sentence that sums it up."""

import json
from dataclasses import replace

import pytest
from support import installations
from support.installations import SMALL_MAPPING

from coxian_app.cli import main
from coxian_app.report.content import Chart, Table
from coxian_app.report.validation import validation_blocks
from coxian_app.service import fits, jobs, validation
from coxian_app.service.access import Denied
from coxian_app.verdict import KIND, verdict
from coxian_core import InputError, ModelSpec, fit
from coxian_core.validation import cross_validate, validate_model

SPEC = ModelSpec(("hb",), phases=1)
COLUMNS = ["--id", "id", "--time", "years", "--follow-up", "follow_up", "--status", "died"]
TIMES = ["--landmark", "1", "--landmark", "2", "--horizon", "2"]


def brier(result):
    return result["average"]["scores"]["model"]["brier"]["estimate"]


@pytest.fixture(scope="module")
def expected():
    """The Brier scores that the core gives: cross-validated, and on a second cohort."""
    own, other = installations.small_cohort(120), installations.small_cohort(120, seed=1)
    results = cross_validate(own, SPEC, [1, 2], 2), validate_model(fit(own, SPEC), other, [1, 2], 2)
    return [pytest.approx(brier(result)) for result in results]


@pytest.fixture
def csv(tmp_path):
    def write(seed, **renamed):
        path = tmp_path / f"cohort{seed}.csv"
        installations.small_frame(120, seed).rename(columns=renamed).to_csv(path, index=False)
        return path

    return write


@pytest.fixture
def add_cohort(accounts, csv):
    def add(seed, marker="hb", unit="g/dL"):
        mapping = replace(SMALL_MAPPING, markers=(marker,), marker_units={marker: unit})
        return installations.import_file(
            accounts.analyst, f"Unit {seed}", csv(seed, hb=marker), mapping
        )

    return add


@pytest.fixture
def stored(accounts, add_cohort):
    cohort_id = add_cohort(0)
    installations.grant_to_all(cohort_id)
    return fits.get(accounts.analyst, installations.fit_by_job(accounts.analyst, cohort_id, SPEC))


def test_a_fit_is_checked_on_its_own_cohort_and_on_another(
    accounts, stored, add_cohort, run_jobs, expected
):
    analyst, other = accounts.analyst, add_cohort(1)
    for cohort_id in (stored.cohort_id, other):
        validation.start(analyst, stored.id, cohort_id, [1, 2], 2)
        run_jobs()
    results = validation.results(analyst, stored.id)
    del results[KIND]
    results = list(results.values())

    assert [brier(result) for result in results] == expected
    assert "held back from the fit" in validation.verdict(analyst, stored.id).text
    assert validation.suggestion(analyst, stored.id, other).landmarks == (1, 2)
    keys = [block.key for block in validation_blocks(results) if isinstance(block, Table | Chart)]
    assert len(keys) == len(set(keys)) == 22


def test_a_cancelled_or_failed_check_stores_nothing(accounts, stored, run_jobs):
    analyst = accounts.analyst
    jobs.cancel(analyst, validation.start(analyst, stored.id, stored.cohort_id))
    validation.start(analyst, stored.id, stored.cohort_id, [40], 1)
    run_jobs()

    assert "Choose other landmarks" in jobs.latest_of_fit(analyst, stored.id, "validation").error
    assert list(validation.results(analyst, stored.id)) == [KIND]


def test_the_other_cohort_must_be_granted_and_have_the_same_marker(accounts, stored, add_cohort):
    with pytest.raises(Denied):
        validation.start(accounts.everything, stored.id, add_cohort(1))
    assert len(validation.targets(accounts.everything, stored.id)) == 1
    with pytest.raises(InputError, match="has no column 'hb'"):
        validation.start(accounts.analyst, stored.id, add_cohort(2, marker="albumin"))
    with pytest.raises(InputError, match="in g/L, not g/dL"):
        validation.start(accounts.analyst, stored.id, add_cohort(3, unit="g/L"))


def test_the_command_cross_validates_and_checks_a_stored_model(csv, tmp_path, capsys, expected):
    out, model = tmp_path / "validation.json", str(tmp_path / "model.json")
    options = [str(csv(0)), *COLUMNS, "--event", "1", "--marker", "hb", "--phases", "1"]
    assert not main(["validate", *options, *TIMES, "--out", str(out)])
    result = json.loads(out.read_text())
    assert brier(result) == expected[0]
    assert result["summary"] in capsys.readouterr().out

    assert not main(["fit", *options, "--out", model])
    other = [str(csv(1, hb="Hb", id="mrn")), "--id", "mrn", "--marker", "Hb", "--model", model]
    assert not main(["validate", *other, *TIMES, "--by", "sex", "--out", str(out)])
    assert [each["group"] for each in json.loads(out.read_text())["subgroups"]] == ["F", "M"]
    assert brier(json.loads(out.read_text())) == expected[1]

    frame = installations.small_frame(120, 1)
    frame.assign(month=frame["years"] * 12, follow_up=frame["follow_up"] * 12).to_csv(other[0])
    months = [other[0], "--model", model, "--time", "month", "--horizon", "24"]
    assert main(["validate", *months, "--out", str(out)])
    assert "unit of time is unclear" in capsys.readouterr().err
    months += ["--time-unit", "months", "--bootstrap", "200"]
    assert not main(["validate", *months, "--landmark=12", "--landmark=24", "--out", str(out)])
    assert brier(json.loads(out.read_text())) == expected[1]

    assert main(["validate", *other, "--link", "value", "--out", str(out)])
    assert "--link cannot change it" in capsys.readouterr().err


def result_with(kaplan_meier, landmark_cox, bias=(-0.02, 0.02)):
    def between(lower, upper):
        return {"estimate": (lower + upper) / 2, "lower": lower, "upper": upper}

    scores = {
        "model": {"auc": between(0.7, 0.9), "brier": between(0.1, 0.2)},
        "kaplan_meier": {"brier_difference": between(*kaplan_meier)},
        "landmark_cox": {"brier_difference": between(*landmark_cox), "brier": between(0.1, 0.2)},
    }
    risks = {
        "observed_risk": between(0.2, 0.2),
        "predicted_risk": between(0.2 + bias[0], 0.2 + bias[1]),
        "risk_difference": between(*bias),
    }
    average = {"scores": scores, **risks}
    return {"kind": "cross-validation", "horizon": 3, "time_unit": "years", "average": average}


BETTER, UNCLEAR, WORSE = (-0.02, -0.001), (-0.02, 0.001), (0.001, 0.02)


@pytest.mark.parametrize(
    ("result", "tone", "words"),
    [
        (
            result_with(BETTER, BETTER),
            "success",
            "more accurate than the cohort's average risk and",
        ),
        (result_with(BETTER, UNCLEAR), "info", "not clearly better or worse than a simple model"),
        (result_with(BETTER, WORSE), "caution", "less accurate than a simple model"),
        (result_with(UNCLEAR, UNCLEAR), "caution", "not clearly better or worse than the cohort's"),
        (result_with(BETTER, BETTER, (-0.09, -0.01)), "caution", "too low (15% forecast, 20% obs"),
    ],
)
def test_the_sentence_claims_only_what_the_intervals_show(result, tone, words):
    found = verdict(result)
    assert found.tone == tone
    assert words in found.text and "80% of the time" in found.text


def test_the_command_refuses_another_cohorts_marker_in_another_unit(csv, tmp_path, capsys):
    model, out = str(tmp_path / "model.json"), str(tmp_path / "validation.json")
    options = [*COLUMNS, "--event", "1", "--marker", "hb", "--phases", "1", "--out", model]
    assert not main(["fit", str(csv(0, hb="Hb (g/dL)")), *options])
    other = str(csv(1, hb="Hgb (mmol/L)"))
    assert main(["validate", other, "--model", model, "--marker", "hgb", *TIMES, "--out", out])
    assert "'hgb' is in mmol/L, but the model has 'hb' in g/dL" in capsys.readouterr().err

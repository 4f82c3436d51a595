"""What each version has stored still opens, and still gives the forecasts that it gave then."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.installations import PASSWORD
from support.stored import published_forecast

import coxian_core
from coxian_app import importing
from coxian_app.accounts import directory
from coxian_app.importing.mapping import Mapping
from coxian_app.service import sign_in
from coxian_app.settings import Settings
from coxian_app.store import cohorts, database, entries


@pytest.fixture(params=sorted((Path(__file__).parent / "saved").iterdir()), ids=lambda p: p.name)
def saved(request, tmp_path):
    yield shutil.copytree(request.param, tmp_path / "saved")
    database.disconnect()


def forecast_then(saved):
    return np.array(json.loads((saved / "forecast.json").read_text()))


def test_a_data_directory_opens(saved):
    database.connect_to_existing(Settings(saved))
    assert sign_in.with_password("clinician", PASSWORD, "")
    with database.transaction() as db:
        clinician = directory.as_account(directory.named(db, "clinician"))
        [cohort] = cohorts.granted_to(db, clinician.id)
        assert [result.value for result in entries.results(db, cohort.id)] == [9.5]
    np.testing.assert_allclose(published_forecast(clinician, cohort.id), forecast_then(saved), 1e-6)


def test_a_model_file_opens(saved):
    content = json.loads((saved / "model.json").read_text())
    data = importing.check(saved / "results.csv", Mapping.from_dict(content["mapping"])).cohort
    now = coxian_core.forecast(coxian_core.model_from_dict(content), data, 1.0, [0.5, 1.0, 3.0])
    np.testing.assert_allclose([now.survival, now.lower, now.upper], forecast_then(saved), 1e-6)

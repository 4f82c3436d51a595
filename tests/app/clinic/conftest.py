import pytest
from support import clinic

from coxian_app.clinic.outlook import Question
from coxian_app.service import patients


@pytest.fixture
def cohort_id(accounts):
    return clinic.add_unit()


@pytest.fixture
def who(accounts, cohort_id):
    return accounts.clinician, cohort_id


@pytest.fixture
def look(who):
    return lambda name, **asked: patients.view(*who, name, None, Question(**asked)).outlook

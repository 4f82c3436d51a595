"""A cohort kept in days reads on the page and the list as the same cohort kept in years."""

import re
from dataclasses import replace

import numpy as np
import pytest
from support import clinic, installations

from coxian_app.clinic.forms import Form
from coxian_app.clinic.outlook import Question
from coxian_app.report.comparison import Rival, comparison
from coxian_app.service import entries, patients, unit
from coxian_app.ui.patient.transplant import panel
from coxian_app.verdict import UNCHECKED
from coxian_core import ModelSpec, fit
from coxian_core.standing import LIVING, standings
from coxian_core.transplant.simulate import LIVER, simulated_cohort

YEAR = 365.25
SPEC = ModelSpec(("hb",), method="two-stage", phases=1)


@pytest.fixture(scope="module")
def in_days():
    table = clinic.frame()
    table[["years", "follow_up", "transplant"]] *= YEAR
    return clinic.cohort_of(table, "days")


def test_results_ages_and_trends_do_not_depend_on_the_unit(accounts, in_days):
    shown = []
    for name, data, year in (("Y", clinic.cohort_of(clinic.frame()), 1), ("D", in_days, YEAR)):
        who = accounts.clinician, installations.add_cohort(data, name)
        clinic.publish(who[1], fit(data, SPEC))
        entries.save_result(*who, "falling", Form(2 * year, {"hb": 8}, confirmed=True))
        outlook = patients.view(*who, "falling").outlook
        assert outlook.at == pytest.approx(2 * year)
        assert outlook.labels.gap(year / 2) == "6 months"
        rows = unit.page(*who).rows.set_index("id")
        shown.append(rows.loc[["falling", "stale"], ["trend0", "age", "multiplier"]].to_numpy())
    assert shown[1] == pytest.approx(shown[0], 1e-3)
    assert shown[0][1, 1] == pytest.approx((4.6 - 0.5) * YEAR)


def test_fits_in_two_units_are_compared_in_one(in_days):
    both = clinic.cohort_of(clinic.frame()), in_days
    rivals = [Rival("A fit", fit(data, SPEC), 1, UNCHECKED, cohort=data) for data in both]
    for chart in comparison(rivals)[-2:]:
        years, days = chart.figure["data"][-2:]
        assert [*days["x"], *days["y"]] == pytest.approx([*years["x"], *years["y"]], 1e-3)


def test_offers_are_counted_by_the_year_and_the_wait_in_months(accounts, dashboard):
    data = replace(simulated_cohort(80, 0, LIVER), time_unit="months").in_unit("days")
    spec = ModelSpec(["marker"], method="transplant", phases=1)
    who = accounts.clinician, installations.add_cohort(data)
    clinic.publish(who[1], fit(data, replace(spec, transplant_variant="separate")))
    name = data.ids[standings(data) == LIVING][0]
    outlook = patients.view(*who, name, None, Question(at=0)).outlook
    shown = str(panel(outlook.model).render(outlook, {"offers": "1", "wait": "12"}))
    assert "For a transplant at 365 days" in shown
    # Still waiting: alive, and with no offer from a Poisson process.
    [chance] = [each for each in outlook.chances if each.horizon.label == "1 year"]
    still = f"{chance.survival / np.e:.0%}"
    assert re.search(r"1 year.*?\]", shown, re.S)[0].endswith(f"'{still}', className='numeric')]")

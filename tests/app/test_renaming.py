"""A new name shows at once wherever the old one was kept in memory."""

from support import clinic

from coxian_app.service import cohort_names, fits, patients, reports


def test_a_renamed_cohort_and_fit_are_renamed_in_a_forecast_and_a_report_already_opened(accounts):
    analyst, cohort_id = accounts.analyst, clinic.add_unit("Old unit")
    [fit] = fits.of_cohort(analyst, cohort_id)

    def names():
        setting = patients.view(analyst, cohort_id, "steady").outlook.setting
        record = reports.section(analyst, fit.id, "record")[0]
        return setting.cohort_name, setting.fit_name, record.facts["Cohort"]

    assert names() == ("Old unit", fit.name, "Old unit")
    cohort_names.rename(analyst, cohort_id, "New unit")
    assert names() == ("New unit", fit.name, "New unit")
    fits.rename(analyst, fit.id, "New fit")
    assert names() == ("New unit", "New fit", "New unit")

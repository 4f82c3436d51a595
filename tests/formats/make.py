"""Save this version's stored formats, which every later version must open.

Run `python tests/formats/make.py NAME` when a release changes the schema or model.json, and
leave the earlier folders as they are. The patients are simulated.
"""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from support import installations, stored  # noqa: E402

import coxian_core  # noqa: E402
from coxian_app.jobs.running import run_next  # noqa: E402
from coxian_app.service import backups, bootstraps, demo, fits, publishing, validation  # noqa: E402
from coxian_app.service.people import OPERATOR  # noqa: E402
from coxian_app.settings import Settings  # noqa: E402
from coxian_app.store import cohorts, database, entries  # noqa: E402
from coxian_app.store.tables import FitRow  # noqa: E402
from coxian_core.transplant.simulate import liver_waiting_list  # noqa: E402


def dated_frame():
    table = installations.small_frame(60, seed=1, prefix="DAT")
    start = pd.Timestamp("2015-01-01") + pd.to_timedelta(table.index // 5 * 11, "D")

    def dates(years):
        return (start + pd.to_timedelta((years.to_numpy() * 365.25).round(), "D")).date

    return table.assign(
        start=start.date, years=dates(table["years"]), follow_up=dates(table["follow_up"])
    ).rename(columns={"years": "taken"})


def rivalled_frame():
    table = dated_frame()
    return table.assign(died=table["died"].mask(table.index // 5 % 4 == 0, 2))


DATED = replace(installations.SMALL_MAPPING, time="taken", start="start")
RIVALLED = replace(DATED, competing_values={"2": "transplant"})
COHORTS = {
    "rolling": (rivalled_frame, RIVALLED, replace(stored.SPEC, method="rolling")),
    "two-stage": (dated_frame, DATED, replace(stored.SPEC, method="two-stage", link="value")),
    "joint": (dated_frame, DATED, replace(stored.SPEC, method="joint")),
    "transplant": (lambda: liver_waiting_list(90), demo.LIVER_MAPPING, demo.LIVER_SPEC),
}


def add(accounts, folder, table, mapping, spec):
    """A published fit with its bootstrap and validation, and a result entered by hand."""
    folder.mkdir()
    table().to_csv(folder / "results.csv", index=False)
    analyst = accounts.analyst
    cohort_id = installations.import_file(analyst, folder.name, folder / "results.csv", mapping)
    installations.grant_to_all(cohort_id)
    data = installations.current_data(cohort_id)
    with database.transaction() as db:
        extract = cohorts.current_extract(db, cohort_id)
        fit = fits.store_model(db, extract, coxian_core.fit(data, spec), by="analyst")
        result = {"time": 0.5, "marker": spec.markers[0], "value": 9.5, "by": "clinician"}
        entries.add_result(
            db, cohort_id, data.ids[data.follow_up.argmax()], covariates={}, **result
        )
    bootstraps.start(analyst, fit.id, 20)
    validation.start(analyst, fit.id, cohort_id)
    while run_next():
        pass
    publishing.publish(analyst, fit.id)
    with database.transaction() as db:
        (folder / "model.json").write_text(json.dumps(db.get(FitRow, fit.id).model))
    forecast = stored.published_forecast(accounts.clinician, cohort_id)
    (folder / "forecast.json").write_text(json.dumps(forecast))


def main(folder):
    shutil.rmtree(folder, ignore_errors=True)
    database.connect(Settings(folder))
    accounts = installations.add_accounts()
    for name, cohort in COHORTS.items():
        add(accounts, folder / name, *cohort)
    backups.back_up(OPERATOR, folder / "backup.sqlite")
    database.disconnect()
    (folder / f"{database.FILE_NAME}.lock").unlink()


if __name__ == "__main__":
    main(HERE / "saved" / Path(sys.argv[1]).name)

"""Save this version's stored formats, which every later version must open.

Run `python tests/formats/make.py NAME` when a release changes the schema or model.json, and
leave the earlier folders as they are. The patients are simulated.
"""

import json
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from support import installations, stored  # noqa: E402

from coxian_app.settings import Settings  # noqa: E402
from coxian_app.store import database  # noqa: E402
from coxian_app.store.tables import FitRow  # noqa: E402


def main(folder):
    shutil.rmtree(folder, ignore_errors=True)
    database.connect(Settings(folder))
    accounts = installations.add_accounts()
    cohort_id, fit_id = stored.add_fitted_cohort(accounts.analyst, size=30)
    with database.transaction() as db:
        model = db.get(FitRow, fit_id).model
    expected = stored.published_forecast(accounts.clinician, cohort_id)
    database.disconnect()
    (folder / f"{database.FILE_NAME}.lock").unlink()
    (folder / "model.json").write_text(json.dumps(model, indent=1))
    (folder / "forecast.json").write_text(json.dumps(expected))
    installations.small_frame(30).to_csv(folder / "results.csv", index=False)


if __name__ == "__main__":
    main(HERE / "saved" / Path(sys.argv[1]).name)

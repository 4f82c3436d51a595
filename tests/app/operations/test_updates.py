"""Updates that meet an erasure, each other, or a power cut."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select
from support import processes
from support.installations import current_data
from support.monthly import NOV, OCT, Unit, open_unit, sent

from coxian_app.service import cohorts, erasure, feeds, updates
from coxian_app.store.database import transaction
from coxian_app.store.tables import Row
from coxian_app.updating.merging import identical

UNIT = Unit(120)
# Dies with the last statement before the commit done.
KILLED_AT_COMMIT = """
import os, signal, sys
from coxian_app import cli
from coxian_app.service import updates

def commit(db, *given, real=updates.commit):
    assert real(db, *given).state == "saved"
    db.flush()
    os.kill(os.getpid(), signal.SIGKILL)

updates.commit = commit
cli.main(sys.argv[1:])
"""


@pytest.fixture
def renal(accounts):
    return open_unit(UNIT.table(OCT))


def everything_stored():
    with transaction() as db:
        return repr([db.execute(select(table)).all() for table in Row.metadata.sorted_tables])


def test_an_erased_patient_stays_erased_until_readmitted(accounts, renal):
    analyst, table = accounts.analyst, UNIT.table(NOV)
    erasure.erase_patient(analyst, renal, "H000007")
    theirs = table["id"] == "H000007"
    table.loc[theirs, "sex"] = "Surname"
    table.loc[theirs.idxmax(), "result"] = None  # a problem row
    for spelling, append in (("H000007", False), ("h7", False), ("H000007", True)):
        respelt = table.replace({"H000007": spelling})
        receipt = feeds.send(analyst, renal, sent(respelt), append)
        assert "Left out: 1 patient erased earlier." in receipt.warnings
        assert len(current_data(renal)) == len(UNIT.cohort(NOV)) - 1
    assert b"H000007" not in cohorts.problems_csv(analyst, renal)
    assert "H000007" not in everything_stored()
    assert "Surname" not in everything_stored()

    updates.readmit(analyst, renal, "H000007")
    feeds.send(analyst, renal, sent(UNIT.table(NOV)))
    assert "H000007" in current_data(renal).ids


def test_updates_that_arrive_together_are_all_kept(accounts, renal):
    rows = UNIT.table(NOV, since=OCT).query("test != ''")
    parts = [rows[rows["id"].str[-1].astype(int) % 4 == part] for part in range(4)]
    with ThreadPoolExecutor(4) as pool:
        done = list(pool.map(lambda t: feeds.send(accounts.analyst, renal, sent(t), True), parts))
    assert sorted(receipt.extract for receipt in done) == [2, 3, 4, 5]
    assert len(current_data(renal).times) == len(UNIT.cohort(OCT).times) + len(rows) / 2


def test_a_process_killed_during_an_update_leaves_the_old_extract(
    accounts, renal, shared, tmp_path
):
    UNIT.table(NOV).to_csv(tmp_path / "nov.csv", index=False)
    before = current_data(renal), cohorts.about(accounts.analyst, renal)
    command = [sys.executable, "-c", KILLED_AT_COMMIT, "import", tmp_path / "nov.csv"]
    killed = subprocess.run([*command, "--cohort", renal], env=processes.environment(**shared))
    assert killed.returncode == -9
    assert identical(current_data(renal), before[0])
    assert cohorts.about(accounts.analyst, renal) == before[1]
    assert feeds.send(accounts.analyst, renal, sent(UNIT.table(NOV))).extract == 2

"""The real server: under a crowd, killed, and started in each of its three ways."""

import re
import socket
import sys
from dataclasses import replace
from pathlib import Path

import requests
from sqlalchemy import update
from support import processes
from support.crowd import Crowd
from support.stored import SPEC

from coxian_app.cli import main
from coxian_app.jobs import queue
from coxian_app.service import fits, jobs
from coxian_app.store.columns import now
from coxian_app.store.database import transaction
from coxian_app.store.tables import JobRow

CHECKOUT = Path(__file__).parents[2]


def test_fifty_people_get_only_their_own_patients_and_a_kill_loses_nothing(installation):
    port = processes.free_port()
    command = [sys.executable, "app.py", "--port", str(port)]
    options = {
        "cwd": CHECKOUT,
        "env": processes.environment(data_dir=installation.data_dir, demo=0),
    }
    with processes.running(command, "is ready", **options) as server:
        crowd = Crowd(f"http://127.0.0.1:{port}", people=50, cohorts=2, size=60, size_to_fit=2000)
        tally = crowd.run(switches=2)
        assert (len(tally.seconds), tally.errors, tally.wrong) == (100, 0, 0)
        assert "ERROR" not in server.log

        analyst, cohort_id = crowd.analyst, crowd.to_fit
        before = fits.of_cohort(analyst, cohort_id)
        job_id = fits.start(analyst, cohort_id, replace(SPEC, max_phases=4))
        processes.wait_for(lambda: jobs.status(analyst, job_id).state != "queued")
    with transaction() as db:  # as if the silence after the kill had already passed
        db.execute(update(JobRow).values(heartbeat_at=now() - queue.SILENCE))

    with processes.running(command, "is ready", **options):
        processes.wait_for(lambda: jobs.status(analyst, job_id).state == "done")
        assert len(fits.of_cohort(analyst, cohort_id)) == len(before) + 1
        assert crowd.run(switches=1, people=2, fitting=False).wrong == 0  # on the same sessions


def test_gunicorn_processes_can_start_together_on_a_new_directory(tmp_path):
    command = [sys.executable, "-m", "gunicorn", "-b", "127.0.0.1:0", "-w", "2", "app:server"]
    environment = processes.environment(data_dir=tmp_path, demo=0)
    with processes.running(command, "is ready", cwd=CHECKOUT, env=environment) as server:
        processes.wait_for(lambda: server.log.count("/welcome/") == 2)
        assert "first administrator" in requests.get(server.set_up_link).text
        health = requests.get(re.sub("welcome/.*", "health", server.set_up_link))
        assert health.json() == {"database": True, "worker": True}
        assert "ERROR" not in server.log


def test_a_port_in_use_gets_one_message(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert main(["serve", "--port", port, "--data-dir", str(tmp_path)]) == 1
    assert "Choose another --port" in capsys.readouterr().err

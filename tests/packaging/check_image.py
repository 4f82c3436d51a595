"""The built image, with a read-only root and a user id that it has never heard of.

scripts/check-container runs this; the quick tests do not. Buildah has no read-only mode, so the
image's files are entered with chroot, under the image's own settings.
"""

import csv
import json
import os
import shutil
import socket
import subprocess
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright
from support import browser as chromium
from support import main_job, processes

USER = "54321:54321"
ENTER = """
root=$1 volume=$2 user=$3 folder=$4; shift 4
mount --bind -o ro "$root" "$root"
mount --bind "$volume" "$root/data"
mount --rbind /dev "$root/dev"
mount -t tmpfs tmpfs "$root/dev/shm"
mount -t proc proc "$root/proc"
exec chroot --userspec="$user" "$root" env --ignore-environment --chdir="$folder" "$@"
"""


def buildah(*command):
    return subprocess.check_output(["buildah", *command], text=True).strip()


@pytest.fixture(scope="module")
def container(tmp_path_factory):
    image, volume = os.environ["IMAGE"], tmp_path_factory.mktemp("volume")
    config = json.loads(buildah("inspect", "--type", "image", image))["Docker"]["config"]
    name = buildah("from", "--pull-never", image)
    try:
        root = buildah("mount", name)
        shutil.copymode(f"{root}/data", volume)  # as an engine fills a new volume
        entering = ["unshare", "--mount", "sh", "-ec", ENTER, "-", root, volume, USER]

        def inside(*command, folder=config["WorkingDir"]):
            return [*entering, folder, "HOME=/", *config["Env"], *command]

        yield SimpleNamespace(inside=inside, config=config, volume=volume)
    finally:
        buildah("rm", name)


def test_only_the_volume_is_writable(container):
    touch = [container.inside("touch", f"{folder}/probe") for folder in ("/tmp", "/data")]
    assert [subprocess.run(each, capture_output=True).returncode for each in touch] == [1, 0]


def test_the_command_line_fits_and_forecasts(container):
    columns = "--id patient_id --time month --marker haemoglobin --follow-up follow_up_months"
    columns += " --status status --event died --time-unit months"
    for command in (
        "simulate --size 150 --seed 1 --out cohort.csv",
        f"fit cohort.csv {columns} --out model.json",
        "predict model.json cohort.csv --at 6 --horizon 12 --out risks.csv",
        "report model.json cohort.csv --out report.xlsx",
    ):
        inside = container.inside("coxian", *command.split(), folder="/data")
        done = subprocess.run(inside, capture_output=True, text=True)
        assert (done.returncode, "Compiling" in done.stderr) == (0, False), done.stderr
    with (container.volume / "risks.csv").open() as risks:
        chances = [float(row["survival"]) for row in csv.DictReader(risks) if row["survival"]]
    assert len(chances) > 50
    assert all(0 < chance < 1 for chance in chances)


def test_the_dashboard_does_the_main_job(container, tmp_path):
    socket.create_server(("", 8050)).close()  # the image's port must be free
    proxy = f"http_proxy=http://127.0.0.1:{processes.free_port()}"
    health = container.inside(proxy, *container.config["Healthcheck"]["Test"][1:])
    assert subprocess.run(health, capture_output=True).returncode == 1

    with processes.running(container.inside(*container.config["Cmd"]), "is ready") as server:
        assert subprocess.run(health).returncode == 0
        expect.set_options(timeout=120_000)
        with sync_playwright() as playwright:
            page, watch = chromium.launch(playwright).new_page(), chromium.Watch()
            page.add_init_script(chromium.COUNT_REQUESTS)
            watch.add(page)
            main_job.set_up(page, server.set_up_link)
            main_job.upload_fit_and_publish(page, tmp_path)
            main_job.see_a_forecast(page)
            assert watch.problems() == []
        assert "ERROR" not in server.log
        for command in ("backup --out /data/b", "restore /data/b --data-dir /data/restored"):
            subprocess.run(container.inside("coxian", *command.split()), check=True)

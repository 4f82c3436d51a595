"""An installed copy does the main job with no checkout in sight."""

import json
import zipfile

import pandas as pd
import requests
from support import processes
from support.clients import PAGE
from support.dash_tab import CALLBACKS, ROUTER, Tab
from support.installations import PASSWORD

from coxian_app import __version__
from coxian_app.resources import ASSETS


def test_wheel_holds_every_file_under_our_two_packages(wheel, repository):
    expected = {
        f"{home}{file.relative_to(repository)}"
        for folder, home in [
            ("coxian_core", ""),
            ("coxian_app", ""),
            ("pages", "coxian_app/"),
            ("assets", "coxian_app/"),
        ]
        for file in (repository / folder).rglob("*")
        if file.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_simulate_fit_and_predict(installed, tmp_path):
    assert installed.coxian("--version", tmp_path) == f"coxian {__version__}\n"
    installed.coxian("simulate --size 150 --seed 1 --out f.csv", tmp_path)
    installed.coxian(
        "fit f.csv --id patient_id --time month --marker haemoglobin --follow-up follow_up_months"
        " --status status --event died --time-unit months --out model.json",
        tmp_path,
    )
    installed.coxian("predict model.json f.csv --at 6 --horizon 12 --out risks.csv", tmp_path)

    patients = pd.read_csv(tmp_path / "f.csv").groupby("patient_id").first()
    died = patients["status"] == "died"
    model = json.loads((tmp_path / "model.json").read_text())
    assert (model["patients"], model["events"], model["converged"]) == (150, died.sum(), True)

    risks = pd.read_csv(tmp_path / "risks.csv")
    eligible = (patients["month"] <= 6) & ~(died & (patients["follow_up_months"] <= 6))
    assert sorted(risks["id"]) == sorted(patients.index[eligible])
    assert risks["survival"].between(0, 1, inclusive="neither").all()
    assert risks["survival"].between(risks["lower"], risks["upper"]).all()


def test_server_answers_with_its_pages_and_assets(installed, tmp_path):
    port = processes.free_port()
    url = f"http://127.0.0.1:{port}"
    command = [installed.program, "serve", "--port", str(port), "--data-dir", "data"]
    options = {"cwd": tmp_path, "env": installed.environment}
    with processes.running(command, "Coxian is ready", **options) as server:
        client = first_administrator(server.set_up_link)

        assert "Simulated data" in content_of(client, url, "/cohorts")
        assert "first-administrator" in content_of(client, url, "/admin/people")
        for file in ASSETS.rglob("*.*"):
            served = client.get(f"{url}/assets/{file.relative_to(ASSETS)}")
            assert served.content == file.read_bytes(), file.name


def first_administrator(link):
    """A client that has followed the link which the first start prints."""
    client = requests.Session()
    client.trust_env = False
    client.get(link, headers=PAGE)
    fields = {"name": "first-administrator", "password": PASSWORD, "again": PASSWORD}
    token = client.cookies["coxian_csrf"]
    client.post(link, data=fields | {"csrf_token": token}, headers=PAGE).raise_for_status()
    client.headers["X-CSRFToken"] = client.cookies["coxian_csrf"]
    return client


def content_of(client, url, path):
    """A page's layout, asked for as Dash's router asks."""
    callbacks = client.get(f"{url}/_dash-dependencies").json()
    [router] = [each for each in callbacks if ROUTER in each["output"]]
    response = client.post(url + CALLBACKS, json=Tab(path).request(router))
    response.raise_for_status()
    return response.text

"""The larger set-up as a hospital runs it: TLS, a sub-path, two web processes and a worker."""

from contextlib import ExitStack
from datetime import timedelta
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from sqlalchemy import update
from support import browser as chromium
from support import main_job, processes, servers

from coxian_app.settings import Settings
from coxian_app.store import database
from coxian_app.store.columns import now
from coxian_app.store.tables import SessionRow


@pytest.fixture
def hospital(tmp_path):
    """The processes share only PostgreSQL, and nginx takes the web ones in turn."""
    proxy_port, port, hosts = (
        processes.free_port(),
        processes.free_port(),
        ["127.0.0.1", "127.0.0.2"],
    )
    url = f"https://127.0.0.1:{proxy_port}/coxian"
    with ExitStack() as stack:
        database_url = stack.enter_context(servers.postgresql()).new_database()

        def start(*command, **settings):
            own = {"data_dir": tmp_path / f"unused-{command[-1]}", "demo": 0}
            environment = processes.environment(database_url=database_url, **own, **settings)
            return stack.enter_context(
                processes.running([*processes.COXIAN, *command], env=environment)
            )

        webs = [
            start("serve", f"--port={port}", "--host", h, public_url=url, job_threads=0)
            for h in hosts
        ]
        worker = start("worker")
        for process in (*webs, worker):
            process.wait_until_logged("is ready")
        names = stack.enter_context(servers.name_server(hosts))
        stack.enter_context(servers.nginx(tmp_path, proxy_port, names, port))
        database.connect(Settings(tmp_path, database_url=database_url))
        stack.callback(database.disconnect)
        yield SimpleNamespace(url=url, link=webs[0].set_up_link, processes=[*webs, worker])


def test_from_the_first_link_to_the_end_of_the_session(hospital, browser, tmp_path):
    watch, requested = chromium.Watch(), []
    with browser.new_context(ignore_https_errors=True) as context:
        context.add_init_script(chromium.COUNT_REQUESTS)
        page = context.new_page()
        watch.add(page)
        page.on("request", lambda request: requested.append(request.url))

        main_job.set_up(page, hospital.link)
        main_job.upload_fit_and_publish(page, tmp_path)
        main_job.see_a_forecast(page)
        assert {(c["path"], c["secure"]) for c in context.cookies()} == {("/coxian", True)}
        assert watch.problems() == []

        with database.transaction() as db:
            db.execute(update(SessionRow).values(active_at=now() - timedelta(minutes=21)))
        expect(page.get_by_text("Your session has ended")).to_be_visible()  # with no click
        assert "MRN-" not in page.content() + page.url + page.title()
        page.go_back()
        expect(page.locator("h1")).to_have_text("Sign in")

    assert [url for url in requested if not url.startswith((f"{hospital.url}/", "blob:"))] == []
    logs = [(tmp_path / "access.log").read_text(), *(each.log for each in hospital.processes)]
    assert not any("MRN-" in log or "ERROR" in log for log in logs)
    assert not list(tmp_path.glob("unused-*"))

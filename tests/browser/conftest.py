"""One real server and one Chromium for all browser tests.

A test fails on a console error, a request to another host or a fault in the server's log.
"""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright
from support import browser as chromium
from support import installations, processes

from coxian_app import installation
from coxian_app.settings import Settings
from coxian_app.store import cache, cohorts, database, fits
from coxian_app.store.tables import CohortRow

expect.set_options(timeout=30_000)


@contextmanager
def connected(data_dir):
    installation.connect(Settings(data_dir=data_dir))
    try:
        yield
    finally:
        database.disconnect()


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The server, with the demo and the accounts of `support.installations.PEOPLE`."""
    data_dir = tmp_path_factory.mktemp("site")
    with processes.serving(data_dir) as server:
        with connected(data_dir):
            accounts = installations.add_accounts()
            with database.transaction() as db:
                seeded = [cohort.id for cohort in cohorts.every(db)]
            for cohort_id in seeded:
                installations.grant_to_all(cohort_id)
        yield SimpleNamespace(
            url=server.url, process=server, data_dir=data_dir, accounts=accounts, seeded=seeded
        )


@pytest.fixture(scope="session")
def demo(site):
    """The ids of the haemodialysis demo, its two-stage fit and first patient. Change nothing."""
    with connected(site.data_dir), database.transaction() as db:
        cohort = db.get(CohortRow, site.seeded[1])
        data = cache.extract_data(db, cohort, cohorts.current_extract(db, cohort.id).id)
        fit_id = fits.published(db, cohort.id).fit_id
    return SimpleNamespace(cohort_id=cohort.id, fit_id=fit_id, patient_id=str(data.ids[0]))


@pytest.fixture
def site_store(site):
    """Connects this process to the server's database, to add cohorts or call the service."""
    with connected(site.data_dir):
        yield site.accounts


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield chromium.launch(playwright)


@pytest.fixture(scope="session")
def _contexts():
    """Kept between tests, so that the dashboard's scripts stay in the browser's cache."""
    return []


@pytest.fixture
def watch(site):
    """`watch.allow(pattern)` accepts an error that the test means to cause."""
    watching, already_logged = chromium.Watch(), len(site.process.log)
    yield watching
    logged = site.process.log[already_logged:]
    problems = watching.problems(*([logged] if "ERROR" in logged else []))
    assert not problems, "\n".join(problems)


@pytest.fixture
def page_of(browser, site, watch, _contexts):
    """`page_of("analyst")` is a blank tab with its own session; `page_of(None)` has none.

    Paths are relative to `site`, unless a test signs in at another server's `url`.
    """
    pages = []

    def open_page(name, url=None):
        if len(_contexts) == len(pages):
            _contexts.append(browser.new_context(base_url=site.url, viewport=chromium.DESKTOP))
            _contexts[-1].add_init_script(chromium.COUNT_REQUESTS)
            _contexts[-1].new_page()  # keeps its window open: a new one costs half a second
        context = _contexts[len(pages)]
        context.clear_cookies()
        if name:
            chromium.sign_in(context, url or site.url, name)
        pages.append(context.new_page())
        watch.add(pages[-1])
        return pages[-1]

    yield open_page
    for context in _contexts:
        for page in context.pages[1:]:
            page.close()


@pytest.fixture
def clinician_page(page_of):
    return page_of("clinician")


@pytest.fixture
def analyst_page(page_of):
    return page_of("analyst")


@pytest.fixture
def administrator_page(page_of):
    return page_of("administrator")

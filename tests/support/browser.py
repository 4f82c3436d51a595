"""Driving the dashboard in Chromium."""

import io
import math
import re
import shutil
from urllib.parse import urlsplit

from axe_playwright_python.sync_playwright import Axe
from pypdf import PdfReader

from support.installations import PASSWORD

DESKTOP = {"width": 1360, "height": 900}
TABLET = {"width": 768, "height": 1024}
LOOPBACK = ("127.0.0.1", "localhost")

# Dash shows no sign of being idle, so every page counts its own requests.
COUNT_REQUESTS = """(() => {
  const fetch = window.fetch;
  window.requestsInFlight = 0;
  window.fetch = (...request) => {
    window.requestsInFlight++;
    return fetch(...request).finally(() => window.requestsInFlight--);
  };
})()"""
_BECOME_QUIET = """async () => {
  const undrawn = ".dash-graph:not(:has(.main-svg))";
  const deadline = Date.now() + 60000;
  for (let quietChecks = 0; quietChecks < 8; ) {
    if (Date.now() > deadline) throw new Error("The page is still busy after a minute.");
    await new Promise((resume) => setTimeout(resume, 25));
    const drawing = [...document.querySelectorAll(undrawn)].some((e) => e.checkVisibility());
    quietChecks = window.requestsInFlight || drawing ? 0 : quietChecks + 1;
  }
}"""


def launch(playwright):
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "The browser tests need chromium on PATH. scripts/test installs it."
    only_loopback = ", ".join(["MAP * ~NOTFOUND", *(f"EXCLUDE {host}" for host in LOOPBACK)])
    flags = [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-proxy-server",
        f"--host-resolver-rules={only_loopback}",
    ]
    return playwright.chromium.launch(executable_path=path, args=flags)


class Watch:
    """Collects console errors, uncaught exceptions and requests to other hosts."""

    def __init__(self):
        self._seen, self._allowed = [], []

    def add(self, page):
        page.on("console", self._on_console)
        page.on("pageerror", lambda error: self._seen.append(f"Uncaught: {error}"))
        page.on("request", self._on_request)

    def allow(self, pattern):
        """Accept problems that match a regular expression, such as a 401 that a test provokes."""
        self._allowed.append(pattern)

    def problems(self, *others):
        seen = [*self._seen, *others]
        return [text for text in seen if not any(re.search(p, text) for p in self._allowed)]

    def _on_console(self, message):
        if message.type == "error":
            self._seen.append(f"Console: {message.text} ({message.location['url']})")

    def _on_request(self, request):
        address = urlsplit(request.url)
        if address.scheme not in ("data", "blob") and address.hostname not in LOOPBACK:
            self._seen.append(f"Request to another host: {request.url}")


def sign_in(context, url, name):
    """Give a browser context a session, without loading the dashboard."""
    form = context.request.get(f"{url}/sign-in").text()
    token = re.search(r'name="csrf_token" value="([^"]+)"', form)[1]
    fields = {"name": name, "password": PASSWORD, "csrf_token": token}
    assert context.request.post(f"{url}/sign-in", form=fields, max_redirects=0).status == 303


def visit(page, path):
    """Open a page of the dashboard and wait until it is drawn."""
    page.goto(path)
    settle(page)


def settle(page):
    """Wait until the page has a heading, its callbacks have answered and its figures are drawn."""
    page.locator("h1").first.wait_for()
    page.evaluate(_BECOME_QUIET)


def paper_text(pdf):
    """All the text of a printout, and the size of its smallest letters in points."""
    sizes = []

    def measure(text, page_matrix, text_matrix, font, size):
        if text.strip():
            sizes.append(size * math.hypot(*page_matrix[:2]) * math.hypot(*text_matrix[:2]))

    pages = [page.extract_text(visitor_text=measure) for page in PdfReader(io.BytesIO(pdf)).pages]
    return " ".join(" ".join(pages).split()), min(sizes)


def accessibility_faults(page):
    """What axe-core rates serious or critical, one line for each element."""
    violations = Axe().run(page).response["violations"]
    return [
        f"{violation['help']}: {node['html'][:200]}"
        for violation in violations
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]

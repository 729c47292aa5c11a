import json
import os
import secrets
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from benchmarks.browser import chromium, find_chromium
from benchmarks.instance import Instance

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def instance(tmp_path_factory):
    settings = {"log_level": "debug", "gateway": json.dumps({"deadline_seconds": 30})}
    with Instance(tmp_path_factory.mktemp("dashboard") / "data", settings=settings) as running:
        yield running


@pytest.fixture
def space(instance):
    """With a name that needs escaping in an address, a page and a cookie."""
    return instance.space(f'猫 & "<{secrets.token_hex(4)}>"?#')


@pytest.fixture
def proposal(space):
    space.record("c", [{"role": "user", "text": "Remember that I am allergic to peanuts.", "at": "2025-03-04T10:00"}])
    space.call("POST", "jobs/reflect", date="2025-03-04")
    return space.call("GET", "proposals")["items"][0]["id"]


# Not for the session: while Playwright runs, its event loop keeps any other from running on this thread.
@pytest.fixture(scope="module")
def browser():
    if find_chromium() is None:
        reason = "The dashboard's tests are left out: there is no Chromium. `scripts/install-chromium` installs it."
        (pytest.fail if os.environ.get("ORBITWELL_TEST_ALL") else pytest.skip)(reason)
    with chromium() as running:
        yield running


class Tab:
    """A browser's tab. `complaints` holds its console errors, and any request that was meant for someone else."""

    def __init__(self, browser, instance, **options):
        self.instance, self.base, self.complaints = instance, str(instance.http.base_url), []
        self.context = browser.new_context(**{"viewport": {"width": 1280, "height": 800}, "locale": "en"} | options)
        self.page = page = self.context.new_page()
        page.on("console", lambda message: message.type == "error" and self.complaints.append(message.text))
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("dialog", lambda dialog: (self.complaints.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(self.base) or self.complaints.append(request.url))

    def log_in(self):
        key = self.instance.http.post("/auth/link").json()["url"].partition("#key=")[2]
        assert self.context.request.post(f"{self.base}/auth/login", data={"key": key}).ok
        return self

    def open(self, name, space, **params):
        assert self.page.goto(f"{self.base}/dashboard/{name}?{urlencode({'space': space.name} | params)}").ok
        return self.page

    def press(self, name, within=None):
        """In the dialog that is open, if one is."""
        dialog = self.page.locator("dialog[open]")
        scope = dialog if dialog.count() else within or self.page.locator("main")
        scope.get_by_role("button", name=name, exact=True).click()

    def told(self, words):
        expect(self.page.locator("#toast")).to_contain_text(words)


@pytest.fixture
def open_tab(browser, instance):
    tabs = []

    def opened(**options):
        tabs.append(Tab(browser, instance, **options))
        return tabs[-1]

    yield opened
    for tab in tabs:
        tab.context.close()
    assert [complaint for tab in tabs for complaint in tab.complaints] == []


@pytest.fixture
def tab(open_tab):
    return open_tab().log_in()

"""Who may see the dashboard and act through it, with the real key-value stores and a clock that the tests move."""

import asyncio
import re
from dataclasses import replace
from datetime import timedelta

import httpx
import pytest

from orbitwell_common.domain.clock import system_clock
from orbitwell_gateway.auth.links import Links
from orbitwell_gateway.auth.tokens import Tokens
from orbitwell_gateway.chat.proxy import Proxy
from orbitwell_gateway.dashboard.pages import PAGES
from orbitwell_gateway.dashboard.uploads import file_name
from orbitwell_gateway.http.app import build_app

OWNER = {"Authorization": "Bearer owner"}


class Site:
    """Its requests never leave the process."""

    def __init__(self, host):
        self.later = timedelta()
        self.host = host = replace(host, clock=lambda: system_clock() + self.later)
        tokens = Tokens(host.kv, "owner", host.clock)
        self.app = build_app(host, tokens, Proxy(host, tokens))

    def browser(self, address="127.0.0.1"):
        transport = httpx.ASGITransport(self.app, client=(address, 50000))
        return httpx.AsyncClient(transport=transport, base_url="http://localhost")

    async def key(self, *, local=False):
        return (await Links(self.host).make("", local=local)).partition("#key=")[2]

    async def logged_in(self):
        browser = self.browser()
        reply = await browser.post("/auth/login", json={"key": await self.key()})
        return browser, {"X-CSRF-Token": reply.json()["csrf_token"]}


@pytest.fixture
def site(host):
    return Site(host)


async def test_no_page_is_shown_without_a_login_or_to_a_lesser_token(site):
    browser = site.browser()
    for name in PAGES:
        reply = await browser.get(f"/dashboard/{name}")
        assert (reply.status_code, reply.headers["location"].partition("?")[0]) == (303, "login")
    assert (await browser.post("/dashboard/upload", content=b"a note")).status_code == 401
    lesser = {"Authorization": f"Bearer {(await browser.post('/api/v1/tokens', headers=OWNER)).json()['token']}"}
    for method, path in (("GET", "/dashboard/tokens"), ("POST", "/dashboard/upload"), ("POST", "/auth/link")):
        assert (await browser.request(method, path, headers=lesser)).status_code == 403


async def test_a_page_allows_nothing_inline_and_leads_nowhere_else(site):
    page = await site.browser().get("/dashboard/login", params={"next": "//elsewhere.example/"})
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert 'data-then="./"' in page.text


async def test_a_link_is_spent_by_one_of_those_who_race_and_expires(site):
    async def status(key):
        return (await site.browser().post("/auth/login", json={"key": key})).status_code

    raced, left = await site.key(), await site.key()
    assert sorted(await asyncio.gather(*(status(raced) for _ in range(4)))) == [200, 401, 401, 401]
    site.later = timedelta(minutes=16)
    assert await status(left) == 401
    assert await status(await site.key()) == 200
    assert len(await site.host.kv.keys("links")) == 1


async def test_the_link_of_a_start_works_from_this_machine_alone(site):
    body = {"key": await site.key(local=True)}
    assert (await site.browser("192.0.2.7").post("/auth/login", json=body)).status_code == 403
    assert (await site.browser().post("/auth/login", json=body, headers={"X-Real-IP": "192.0.2.7"})).status_code == 403
    assert (await site.browser().post("/auth/login", json=body)).status_code == 200
    assert (await site.browser("192.0.2.7").post("/auth/login", json={"key": await site.key()})).status_code == 200


async def test_a_cookie_changes_nothing_without_its_own_csrf_token(site):
    (browser, proof), (_, anothers) = await site.logged_in(), await site.logged_in()
    for path in ("/api/v1/tokens", "/dashboard/upload", "/dashboard/playground"):
        for headers in ({}, anothers):
            reply = await browser.post(path, headers=headers)
            assert (reply.status_code, "CSRF" in reply.text) == (403, True)
    assert (await browser.post("/api/v1/tokens", headers=proof | {"Origin": "http://localhost:9"})).status_code == 401
    assert (await browser.get("/api/v1/tokens")).json() == {"items": []}
    assert (await browser.post("/api/v1/tokens", headers=proof)).status_code == 200


async def test_a_browser_sets_the_first_password_and_must_know_it_to_change_it(site):
    (browser, proof), (other, _) = await site.logged_in(), await site.logged_in()
    first = await browser.post("/auth/setup", json={"password": "the first one"}, headers=proof)
    assert [(await each.get("/auth/status")).json()["logged_in"] for each in (browser, other)] == [True, False]
    proof, change = {"X-CSRF-Token": first.json()["csrf_token"]}, {"password": "the second one", "replace": True}
    assert (await browser.post("/auth/setup", json=change, headers=proof)).status_code == 401
    assert (await browser.post("/auth/setup", json=change | {"current": "the first one"}, headers=proof)).is_success


async def test_the_system_page_opens_while_every_service_is_down(site):
    page = await site.browser().get("/dashboard/system", headers=OWNER)
    assert page.status_code == 200
    assert re.search(r"<td>recall</td>\s*<td><span[^>]*>Not running", page.text)


@pytest.mark.parametrize(
    ("stated", "kept"),
    [
        ("日記.md", "日記.md"),
        ("../../token", "token"),
        ("C:\\notes\\a.txt", "a.txt"),
        ("..", "upload"),
        ("a\0.md", "a_.md"),
    ],
)
def test_an_upload_keeps_its_name_and_no_path(stated, kept):
    assert file_name(stated) == kept


def test_a_long_name_keeps_its_extension():
    assert file_name("猫" * 200 + ".md") == "猫" * 65 + ".md"


async def test_only_a_login_that_came_by_link_within_the_hour_replaces_a_password_that_it_does_not_know(site):
    await site.browser().post("/auth/setup", json={"password": "long forgotten"}, headers=OWNER)
    change, by_password = {"password": "a better one", "replace": True}, site.browser()
    token = (await by_password.post("/auth/login", json={"password": "long forgotten"})).json()["csrf_token"]
    assert (await by_password.post("/auth/setup", json=change, headers={"X-CSRF-Token": token})).status_code == 401
    earlier, earlier_proof = await site.logged_in()
    site.later = timedelta(minutes=61)
    assert (await earlier.post("/auth/setup", json=change, headers=earlier_proof)).status_code == 401
    fresh, proof = await site.logged_in()
    assert (await fresh.post("/auth/setup", json=change, headers=proof)).is_success
    assert (await site.browser().post("/auth/login", json={"password": "a better one"})).is_success


async def test_an_error_gains_the_readers_words_only_when_a_language_is_named(site):
    async def refusal(**headers):
        reply = await site.browser().post("/api/v1/tokens", json={"name": "a" * 999}, headers=OWNER | headers)
        return reply.json()["error"]

    plain = await refusal(**{"Accept-Language": "zh"})
    assert set(plain) == {"code", "message"}
    worded = await refusal(**{"X-Orbitwell-Language": "zh-Hans"})
    assert worded == plain | {"said": "`name`太长了，上限是 256 个字符。"}


async def test_an_error_page_is_in_the_readers_language(site):
    page = await site.browser().get("/dashboard/memories", headers=OWNER | {"Accept-Language": "ja"})
    assert (page.status_code, "「ingest」サービスが動いていません。" in page.text) == (503, True)

"""From an empty data folder to a chat that remembers, by clicks alone."""

import json
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from orbitwell_gateway.setup.presets import PRESETS
from tests.continuity.world import embedded
from tests.dashboard.conftest import Tab
from tests.imports import samples
from tests.setup.parts import KEY, MODELS, listing_provider, unset_world

pytestmark = pytest.mark.slow

PHONE = {"viewport": {"width": 375, "height": 720}, "is_mobile": True, "has_touch": True}
ALLERGY = "I am allergic to peanuts."


@pytest.fixture
def empty(embedder, tmp_path):
    with unset_world(embedded(tmp_path / "data"), embedder) as life, life.running():
        yield life


def enter(browser, life, **options):
    """By the link that a start prints."""
    tab = Tab(browser, SimpleNamespace(http=life.http), **options)
    tab.page.goto(life.http.post("/auth/link").json()["url"])
    return tab


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_a_new_user_reaches_a_chat_that_remembers_their_history(browser, empty, tmp_path, device):
    export = tmp_path / "conversations.json"
    export.write_text(json.dumps([samples.chatgpt(question=ALLERGY)]))
    tab = enter(browser, empty, timezone_id="Asia/Tokyo", **device)
    page = tab.page

    def arrive(title):
        expect(page.get_by_role("heading", name=title)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]

    def go_on(title):
        page.get_by_role("link", name="Continue").click()
        arrive(title)

    with listing_provider() as provider:
        arrive("Your language and time zone")
        tab.press("Continue")

        arrive("Who answers your chats?")
        page.get_by_label("Anthropic", exact=True).check()
        expect(page.get_by_label("Address", exact=True)).to_have_value(PRESETS["anthropic"].base_url)
        page.get_by_label("API key").fill("meant for another")
        page.get_by_label("Another address").check()
        expect(page.get_by_label("API key")).to_be_empty()
        page.get_by_label("Address", exact=True).fill(provider.root)
        page.get_by_label("API key").fill(KEY)
        tab.press("Test and save")
        expect(page.locator("#provider .trial")).to_contain_text("lacks /v1")
        tab.press("Use that address")
        expect(page.locator("#saved .trial")).to_contain_text("offers 2 models")
        expect(page.get_by_role("switch")).not_to_be_checked()

        go_on("Connect an app that you use")
        page.get_by_label("Open WebUI").check()
        tab.press("Make its token")
        expect(page.locator(".arrival:visible")).to_contain_text("Waiting")
        address, token = page.locator("pre:visible").all_text_contents()
        listed = httpx.get(f"{address}/models", headers={"Authorization": f"Bearer {token}"}, trust_env=False)
        assert [each["id"] for each in listed.json()["data"]] == MODELS
        expect(page.locator(".arrival:visible")).to_contain_text("Connected")

        go_on("Bring your history")
        with page.expect_file_chooser() as chooser:
            page.locator("#upload .drop").click()
        chooser.value.set_files(export)
        page.locator("#upload button.primary").click()
        expect(page.locator("#reports .pill")).to_have_text("Imported")

        go_on("What Orbitwell knows about you")
        expect(page.locator("#known")).to_contain_text(ALLERGY)
        assert provider.seen == []
        tab.press("Start chatting")

        provider.will("Here is one with cashews.")
        page.get_by_label("Model", exact=True).select_option(MODELS[1])
        page.get_by_label("Your message").fill("Give me a recipe for pad thai.")
        tab.press("Send")
        expect(page.locator(".answer")).to_have_text("Here is one with cashews.")
        expect(page.locator(".reminder li")).to_contain_text(ALLERGY)
        arrive("The model was reminded of")
        assert (provider.last["model"], provider.last["stream"], provider.seen[-1].key) == (MODELS[1], True, KEY)
        assert ALLERGY in provider.sent

    assert empty.space.call("GET", "settings")["time_zone"] == "Asia/Tokyo"
    page.goto(f"{tab.base}/")
    arrive("Overview")
    tab.context.close()
    assert tab.complaints == []


def test_set_up_speaks_the_browsers_language_and_can_be_skipped_for_good(browser, empty):
    tab = enter(browser, empty, locale="ja")
    tab.press("あとで設定する")
    expect(tab.page.get_by_role("heading", name="概要")).to_be_visible()
    tab.page.goto(f"{tab.base}/")
    expect(tab.page.get_by_role("heading", name="概要")).to_be_visible()
    tab.page.locator("#menu").get_by_role("link", name="セットアップ").click()
    expect(tab.page.get_by_role("heading", name="言語とタイムゾーン")).to_be_visible()
    tab.context.close()
    assert tab.complaints == []

"""Erasing, secrets and rejections."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

SAID, PINNED, DRAWN = "My sister moved to Porto in May.", "Ana lives in Portugal.", "A move took place in spring."


@pytest.fixture
def told(space):
    (turn,) = space.record("c", [{"role": "user", "text": SAID}])
    return turn, space.remember(PINNED, sources=[turn], pinned=True), space.remember(DRAWN, sources=[turn])


def held(space):
    return {each["text"] for layer in ("memories", "turns") for each in space.call("GET", layer)["items"]}


@pytest.mark.parametrize("button", ["Erase", "Erase the conversation"])
def test_erasing_lists_what_goes_and_spares_a_pinned_memory(tab, space, told, button):
    page = tab.open("conversations", space)
    tab.press(button)
    expect(page.locator("[data-goes] .text")).to_have_text([SAID, DRAWN])
    expect(page.locator("[data-goes]")).to_contain_text("It was drawn from what is erased")
    expect(page.get_by_role("checkbox", name="but is pinned")).not_to_be_checked()
    assert held(space) == {SAID, PINNED, DRAWN}
    tab.press(button)
    expect(page.locator("#stayed a")).to_have_text([PINNED])
    assert held(space) == {PINNED}
    assert SAID not in page.content()


def test_what_is_ticked_brings_its_own_list_and_can_be_unticked(tab, space, told):
    page = tab.open("memory", space, id=told[2])
    tab.press("Erase")
    expect(goes := page.locator("[data-goes] .text")).to_have_text([DRAWN])
    page.get_by_role("checkbox", name=SAID).check()
    page.get_by_role("checkbox", name=PINNED).check()
    expect(page.locator("#erase .primary")).to_be_enabled()
    page.get_by_role("checkbox", name=SAID).uncheck()
    expect(page.locator("#erase .primary")).to_be_enabled()
    page.get_by_label("Also erase the turns").check()
    expect(goes).to_have_text([DRAWN, SAID])
    page.get_by_role("checkbox", name=PINNED).check()
    tab.press("Erase")
    tab.told("Erased")
    assert held(space) == set()


def test_the_page_after_an_erasure_says_what_has_stayed(tab, space, told):
    page = tab.open("memory", space, id=told[2])
    tab.press("Erase")
    expect(page.locator("#erase")).to_be_visible()
    tab.press("Erase")
    expect(page.locator("#stayed a")).to_have_text([SAID])
    assert held(space) == {SAID, PINNED}


def test_a_secret_is_said_to_be_kept_is_masked_in_lists_and_outlasts_an_edit(tab, space):
    key = "ghp" + "_" + "r7Kq2Lm9Xv4Tb8Nc1Zd5Hs3Wj6Fy0PgAe2Uo"
    page = tab.open("memories", space)
    tab.press("New memory")
    page.keyboard.insert_text(text := f"The deploy token is {key}")
    tab.press("Remember")
    expect(page.locator(".memory .notice")).to_contain_text("holds a secret")
    tab.press("Edit")
    page.locator("#edit").get_by_label("Text").fill(f"{text} for now")
    tab.press("Save")
    expect(page.locator(".memory .prose")).to_have_text(f"{text} for now")
    for by in ("words", "meaning"):
        listed = tab.open("memories", space, q="deploy token", by=by).content()
        assert ("The deploy token is" in listed, key in listed) == (True, False)


def test_a_rejection_is_taken_back(tab, space, proposal):
    space.call("POST", f"proposals/{proposal}/reject")
    page = tab.open("review", space, status="rejected")
    tab.press("Take the rejection back")
    expect(page.locator("#menu .badge")).to_have_text("1")
    assert [each["id"] for each in space.call("GET", "proposals")["items"]] == [proposal]

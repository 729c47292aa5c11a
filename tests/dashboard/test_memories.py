"""The pages about memories, conversations, the gate and the map."""

from playwright.sync_api import expect

TEA, OOLONG = "What is my favourite tea?", "My favourite tea is oolong."


def test_a_wrong_card_stays_listed_with_its_undo_and_a_missed_memory_can_be_marked(tab, space):
    space.remember_all([{"text": OOLONG}, *({"text": f"Tea caddy number {n} is empty."} for n in range(9))])
    missed = space.remember("Sencha, always.")
    page = tab.open("playground", space)
    page.get_by_label("Prompt").fill(TEA)
    tab.press("Try it")
    card = page.locator(".candidate", has_text=OOLONG)
    card.get_by_role("button", name="Wrong").dblclick()
    expect(card).to_contain_text("Marked wrong")
    assert OOLONG not in space.ambient(TEA)["block"]
    tab.press("Undo", card)
    expect(page.locator("pre")).to_contain_text(OOLONG)

    expect(page.locator("#results")).not_to_contain_text("Sencha")
    page.get_by_label("Find it, and mark it useful").fill("sench")
    tab.press("Find")
    tab.press("Useful", page.locator("#missed .candidate", has_text="Sencha"))
    expect(page.locator("pre")).to_contain_text("Sencha")
    assert missed in [each["id"] for each in space.ambient(TEA)["cards"]]


def test_a_text_that_is_there_already_says_so_and_takes_the_new_title(tab, space):
    space.remember(OOLONG, kind="fact", importance=8)
    for title, told in (("Tea", "What you added is now on that memory"), ("", "no second memory")):
        page = tab.open("memories", space)
        tab.press("New memory")
        page.locator("#new").get_by_label("Text").fill(OOLONG)
        page.locator("#new").get_by_label("Title").fill(title)
        tab.press("Remember")
        tab.told(told)
        expect(page.get_by_role("heading", level=1)).to_have_text("Tea")


def test_a_memory_keeps_what_is_typed_and_is_seen_until_it_is_erased_and_the_search_is_kept(tab, space):
    long = OOLONG + " It comes from Taiwan." * 100 + " The very end."
    id = space.remember(long, title="Leaves", tags=["drinks"])
    space.call("PATCH", f"memories/{id}", text=OOLONG, title="Tea")
    page = tab.open("memories", space, q="drin")
    page.get_by_role("link", name=OOLONG).click()
    expect(page.locator(".timeline")).to_contain_text("Leaves")
    page.locator(".timeline summary").click()
    expect(page.get_by_text("The very end.")).to_be_visible()

    page.get_by_label("Comment").fill("Half a thou")
    tab.press("Pin")
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()
    expect(page.get_by_label("Comment")).to_have_value("Half a thou")
    tab.press("Edit")
    page.locator("#edit").get_by_label("Text").fill("Never mind")
    tab.press("Cancel")
    expect(page.locator("#edit").get_by_label("Text")).to_have_value(OOLONG)

    tab.press("Forget")
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    expect(page.locator("article")).to_contain_text(OOLONG)
    assert "q=drin" in page.locator(".back").get_attribute("href")
    tab.press("Erase")
    expect(page.locator("[data-goes]")).to_contain_text(OOLONG)
    tab.press("Erase")
    expect(page.get_by_role("searchbox")).to_have_value("drin")


def test_a_link_to_a_late_turn_opens_the_page_that_holds_it(tab, space):
    ids = space.record("c", [{"role": "assistant", "text": f"{n}", "at": "2025-03-04T10:00"} for n in range(202)])
    page = tab.open("conversations", space, turn=ids[-1])
    expect(page.locator(".thread .text")).to_have_text(["200", "201"])
    page.locator(".pager a").click()
    expect(page.locator(".thread .text")).to_have_count(200)
    expect(tab.open("conversations", space, turn="erased").locator("#results .notice")).to_contain_text(
        "no longer here"
    )


def test_on_a_phone_the_map_is_searched_and_its_slider_is_in_reach(open_tab, space):
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    space.remember_all([{"text": text} for text in (OOLONG, "The oven runs hot.", f"The tea shop's token: {secret}")])
    tab = open_tab(viewport={"width": 360, "height": 640}, has_touch=True).log_in()
    page = tab.open("field", space)
    expect(page.get_by_role("slider")).to_be_enabled()
    expect(page.get_by_role("slider")).to_be_in_viewport(ratio=1)
    page.get_by_label("Search the map").fill("tea")
    expect(page.locator(".finding")).to_contain_text("1 of 2")
    expect(page.locator(".chosen")).to_contain_text("tea shop")
    expect(page.locator(".chosen")).not_to_contain_text(secret)
    tab.press("Next")
    expect(page.locator(".chosen")).to_contain_text(OOLONG)

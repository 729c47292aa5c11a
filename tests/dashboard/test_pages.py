"""Every page: empty, with the demo's life, and with markup wherever a user's text can be."""

import json
import re

import pytest
from playwright.sync_api import expect

from orbitwell_gateway.dashboard.pages import MENU, PAGES

pytestmark = pytest.mark.slow

LISTED = [name for names in MENU.values() for name in names]
MARKUP = """</textarea></pre>"'><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}"""

UNNAMED = """() => [...document.querySelectorAll("a[href], button, input:not([type=hidden]), select, textarea")]
  .filter((each) => each.offsetParent && !(each.ariaLabel || each.labels?.length || each.textContent.trim()))
  .map((each) => each.outerHTML)"""


def every_page(space, memory):
    pages = [(name, {}) for name in LISTED]
    pages += [(name, {"id": memory}) for name in ("memory", "history", "erasure")]
    pages += [("injection", {"seq": space.call("GET", "decisions")["items"][-1]["seq"]})]
    assert {name for name, _ in pages} == set(PAGES)
    return [*pages, ("review", {"status": "offered"})]


@pytest.fixture(scope="session")
def demo(instance):
    made = instance.run("demo", "--json")
    assert made.returncode == 0, made.stderr
    assert "/dashboard/?space=demo#key=" in json.loads(made.stdout)["url"]
    return instance.space("demo")


@pytest.mark.parametrize("language", ["en", "ja", "zh"])
def test_an_empty_page_says_what_to_do_next(instance, space, language):
    for token in instance.http.get("/api/v1/tokens").json()["items"]:  # they are the whole instance's
        instance.http.delete(f"/api/v1/tokens/{token['id']}").raise_for_status()
    for name in set(LISTED) - {"status", "import", "settings", "system", "setup"}:
        page = instance.http.get(
            f"/dashboard/{name}", params={"space": space.name}, headers={"Accept-Language": language}
        )
        assert page.status_code == 200
        assert f'<html lang="{language}' in page.text
        assert re.search(r'<div class="empty">.*?<h2>.+?</h2>\s*<p>.{8,}?</p>', page.text, re.S), name
    assert space.name not in instance.http.get("/api/v1/spaces").json()["items"]


def test_the_demo_gives_every_page_something_that_fits_a_phone(open_tab, demo):
    tab = open_tab(viewport={"width": 340, "height": 700}).log_in()
    allergy = demo.call("GET", "memories", ref="demo/allergy")["items"][0]["id"]
    for name, params in every_page(demo, allergy):
        page = tab.open(name, demo, **params)
        if name == "playground":
            tab.press("What am I allergic to?")
            expect(page.locator("pre")).to_contain_text("peanuts")
        if name == "field":
            expect(page.get_by_role("slider")).to_be_enabled()
        assert name in ("tokens", "dreams", "chat") or page.locator(".empty").count() == 0, name
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, name
        assert page.evaluate(UNNAMED) == []


def test_the_demo_is_made_once_and_never_among_real_memories(instance, demo, space):
    space.remember("A real one.")
    before = demo.state(), space.state()
    assert b"already there" in instance.run("demo").stderr
    refused = instance.run("demo", "--space", space.name)
    assert (refused.returncode, b"is in use" in refused.stderr) == (1, True)
    assert (demo.state(), space.state()) == before


def test_markup_is_text_on_every_page(tab, space):
    text = f"Remember that I am allergic to peanuts {MARKUP}"
    space.call("PATCH", "settings", user_name=MARKUP, agent_name=MARKUP, persona=True)
    memory = space.remember(text, title=MARKUP, tags=[MARKUP], source=MARKUP, favourite=MARKUP, kind="value")
    other, *_ = space.remember_all([{"text": f"{MARKUP} {n}"} for n in range(5)])
    space.call("POST", f"memories/{memory}/comments", text=MARKUP, author=MARKUP)
    space.call("POST", f"memories/{memory}/relations", target=other)
    space.call("POST", "feedback", query=MARKUP, used=[memory])
    space.record(MARKUP, [{"role": "user", "speaker": MARKUP, "text": f"I love my cat Komugi {MARKUP}"}])
    space.call("POST", "candidates", text=MARKUP, source=MARKUP)
    space.call("POST", "reminders", title=MARKUP, trigger=MARKUP)
    space.call("POST", "darkroom", note=MARKUP, mood=MARKUP)
    space.call("PATCH", "portraits/user", text=MARKUP)
    space.call("PATCH", "status", person={"mood": MARKUP}, agent={"unfinished_work": [MARKUP]})
    space.call("POST", "journal/diaries", date="2025-03-04", text=MARKUP)
    home = space.remember("I live in Lisbon.")
    [fact] = [each["id"] for each in space.call("GET", "facts")["items"] if each["source"] == home]
    space.call("POST", f"facts/{fact}/correction", text=f"I live in {MARKUP}")
    space.ambient(f"what am I allergic to? {MARKUP}")

    asked = {"memories": {"q": MARKUP}, "impressions": {"kind": "diaries"}, "darkroom": {"room": "latest"}}
    asked["field"], holding = {"focus": memory}, set()
    for name, params in every_page(space, memory):
        page = tab.open(name, space, **params | asked.get(name, {}))
        if name == "playground":
            page.get_by_label("Prompt").fill("what am I allergic to?")
            tab.press("Try it")
        if name in ("playground", "field"):
            expect(page.locator(".chosen, .candidate").first).to_contain_text(MARKUP)
        assert page.locator(":is(main, #erase) :is(img, script)").count() == 0, name
        holding |= {name} if MARKUP in "".join(page.locator("main, #erase").all_text_contents()) else set()
    wordless = {"chat", "dreams", "flash", "handoff", "import", "settings", "setup", "tokens", "system"}
    assert holding >= set(PAGES) - wordless


@pytest.mark.parametrize(
    ("address", "status", "cause"),
    [
        ("nowhere", 404, "no page at this address"),
        ("memory?id=unknown", 404, "memory is not in this space"),
        ("memory", 422, "“id” cannot be empty"),
        ("memories?offset=-1", 422, "“offset” must be 0 or more"),
        ("memories?since=soon", 422, "“From” is not a valid date"),
        ("conversations?day=0001-01-01", 422, "between the years"),
        ("injection?seq=99999999", 404, "decision is no longer kept"),
        ("memories?space=a/b", 422, "no slash"),
    ],
)
def test_a_wrong_address_gets_a_page_that_names_the_cause(instance, address, status, cause):
    page = instance.http.get(f"/dashboard/{address}")
    assert (page.status_code, page.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert cause in page.text

"""Settings and System, on an instance of their own: its password is changed, and it is stopped."""

import threading

import pytest
from playwright.sync_api import expect

from benchmarks.instance import Instance
from tests.chat.provider import Provider

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def instance(tmp_path_factory):
    with Provider() as upstream:
        threading.Thread(target=upstream.serve_forever, args=(0.02,), daemon=True).start()
        settings = {"upstream_url": upstream.url, "upstream_key": "sk-scripted"}
        with Instance(tmp_path_factory.mktemp("own") / "data", settings=settings) as running:
            yield running
        upstream.shutdown()


def test_a_forgotten_password_is_replaced_after_a_link_and_other_edits_stay(instance, space, open_tab):
    assert instance.http.post("/auth/setup", json={"password": "long forgotten"}).is_success
    tab = open_tab().log_in()
    page = tab.open("settings", space)
    page.get_by_label("Your name").fill("Hana")
    page.get_by_label("New password").fill("a better one")
    tab.press("Set the password")
    tab.told("The password is set.")
    expect(page.get_by_label("Current password")).to_be_visible()
    expect(page.get_by_label("New password")).to_have_value("")
    assert space.call("GET", "settings")["user_name"] is None
    tab.press("Save")
    tab.told("Saved")
    assert space.call("GET", "settings")["user_name"] == "Hana"
    assert tab.context.request.post(f"{tab.base}/auth/login", data={"password": "a better one"}).ok

    tab.press("How to restore")
    expect(page.locator("dialog[open]")).to_contain_text("orbitwell restore FILE --data NEW")


def test_system_says_when_the_server_is_gone_and_keeps_the_usage_when_it_is_back(instance, space, tab):
    def chat():
        body = {"model": "gpt", "messages": [{"role": "user", "content": "Hello there."}]}
        assert instance.http.post("/v1/chat/completions", json=body).is_success

    tab.page.clock.install()
    page = tab.open("system", space)
    well, unknown = page.get_by_text("Every service is ready"), page.get_by_text("services is not known")
    expect(well).to_be_visible()
    chat()
    instance.stop()
    page.clock.fast_forward(5000)
    expect(unknown).to_be_visible()
    assert (well.count(), page.get_by_text("Ready", exact=True).count()) == (0, 0)

    instance.start()
    chat()
    page.clock.fast_forward(10_000)
    expect(well).to_be_visible()
    expect(unknown).to_be_hidden()
    # Two calls of 30 tokens, of which the provider had cached 20.
    expect(page.get_by_role("group", name="Providers").locator("tbody td")).to_contain_text(["2", "60", "40 · 67%"])
    expect(page.locator(".gauge", has_text="Providers' prompt tokens")).to_contain_text("67%")
    tab.complaints[:] = [each for each in tab.complaints if "Failed to load resource" not in each]

import json
import os
import re

from playwright.sync_api import expect

from tests.imports import samples
from tests.imports.samples import MARCH_3, write

# What a browser hands over for a dropped folder, which Playwright cannot drag from the desktop.
DROP_A_FOLDER = """(input) => {
  const file = (name, text) => ({ name, file: (give) => give(new File([text], name)) });
  const folder = (name, ...entries) => ({
    name, isDirectory: true, createReader: () => ({ readEntries: (give) => give(entries.splice(0, 1)) }),
  });
  const entry = folder("Vault", folder(".git", file("a.md", "Hidden.")), folder("Pets", file("Cat.md", "Komugi.")));
  const items = [{ kind: "file", webkitGetAsEntry: () => entry, getAsFile: () => null }];
  input.dispatchEvent(Object.assign(new Event("drop", { cancelable: true }), { dataTransfer: { items } }));
}"""


def newest(tab):
    return tab.page.locator("#reports section").first


def figures(tab):
    return {
        each.get_attribute("data-figure"): int(each.inner_text())
        for each in newest(tab).locator("[data-figure]:visible").all()
    }


def sent(tab, stage, button="Import"):
    cards = tab.page.locator("#reports section").count()
    tab.press(button)
    expect(tab.page.locator("#reports section")).to_have_count(cards + 1)
    expect(newest(tab).locator(".pill")).to_contain_text(stage)


def test_loose_notes_keep_their_dates_and_links_and_the_page_says_what_is_new(tab, space, tmp_path):
    notes = [write(tmp_path / "Why clay?.md", "See [[Kiln]]."), write(tmp_path / "Kiln.md", "It was relined.")]
    os.utime(notes[1], (MARCH_3, MARCH_3))
    page = tab.open("import", space)
    page.locator("[type=file]").set_input_files(notes)
    sent(tab, "Imported")
    stored = {each["title"]: each for each in space.call("GET", "memories")["items"]}
    assert (stored["Kiln"]["at"], len(stored["Why clay?"]["relations"])) == ("2026-03-03T12:00:00Z", 1)
    sent(tab, "Nothing new")
    page.locator("[name=dry_run]").check()
    sent(tab, "Tried")
    assert (figures(tab)["memories"], figures(tab)["known"]) == (0, 2)
    page.get_by_role("link", name="See the memories").click()
    expect(page.locator("main")).to_contain_text("It was relined.")


def test_a_folder_is_dropped_or_chosen_and_its_chats_are_shown_under_their_titles(tab, space, tmp_path):
    page = tab.open("import", space)
    page.locator("[type=file]").evaluate(DROP_A_FOLDER)
    expect(page.locator(".drop b")).to_have_text("Vault")
    sent(tab, "Imported")
    assert [each["text"] for each in space.call("GET", "memories")["items"]] == ["Komugi."]
    write(tmp_path / "export/conversations.json", [samples.claude() | {"name": "<b>Quince</b>"}])
    with page.expect_file_chooser() as chooser:
        tab.press("Choose a folder")
    chooser.value.set_files(tmp_path / "export")
    expect(page.locator(".drop b")).to_have_text("export")
    sent(tab, "Imported")
    page.get_by_role("link", name="See the conversations").click()
    expect(page.locator("#results h3")).to_have_text("<b>Quince</b>")


def test_when_nothing_is_stored_the_page_says_so_and_why_in_its_language(open_tab, space, tmp_path):
    tab = open_tab(locale="ja").log_in()
    page = tab.open("import", space)
    page.locator("[type=file]").set_input_files(write(tmp_path / "a.csv", "text,date\nPaid.,01/02/2026\n"))
    sent(tab, "何も保存されませんでした", "取り込む")
    expect(newest(tab).locator("li")).to_contain_text("「オプション」で日付の並びを選んでください。")
    expect(newest(tab).locator("li small")).to_have_text("a.csv、2 行目")
    assert newest(tab).locator(".good, a").count() == 0


def test_after_stop_the_count_is_what_the_space_holds(tab, space, tmp_path):
    lines = "".join(f'{{"text": "Note {n}.", "kind": "whisper"}}\n' for n in range(50_000))
    page = tab.open("import", space)
    page.locator("[type=file]").set_input_files(write(tmp_path / "notes.jsonl", lines))
    sent(tab, "Importing")
    expect(newest(tab).locator("[data-figure=memories]")).to_have_text(re.compile("[1-9]"))
    tab.press("Stop")
    expect(newest(tab).locator(".pill")).to_contain_text("Stopped")
    counted = int(newest(tab).locator("[data-figure=memories]").inner_text().replace(",", ""))
    assert 0 < counted == space.state()["memories"] < 50_000


def test_files_stay_in_their_folder_and_a_body_that_is_not_as_listed_is_refused(instance, space):
    def upload(name, size):
        body = json.dumps([{"name": name, "size": size}]).encode() + b"\nKomugi."
        return instance.http.post("/dashboard/upload", params={"space": space.name, "several": "true"}, content=body)

    assert [upload("a.md", size).status_code for size in (6, 8)] == [400, 400]
    assert json.loads(upload("../../../Cat.md", 7).text.splitlines()[-1])["memories"]["new"] == 1
    assert not list(instance.data.parent.rglob("Cat.md"))


def test_a_token_that_only_adds_cannot_change_a_memory_by_a_new_version(instance, space):
    id = space.call("POST", "memories", text="The kiln is gas.", ref="Kiln.md")["id"]
    token = instance.http.post("/api/v1/tokens", json={"name": "adder", "access": "write"}).json()["token"]
    note = {"text": "The kiln is electric.", "ref": "Kiln.md", "version": {"of": id}}
    for path, body in (("memories", note), ("memories/batch", {"memories": [note]})):
        reply = space.request("POST", path, json=body, headers={"Authorization": f"Bearer {token}"})
        assert reply.is_success and "revision" not in reply.text
    assert space.call("GET", f"memories/{id}")["text"] == "The kiln is gas."

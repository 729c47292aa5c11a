"""Importing again what has changed, or has been given another name."""

import asyncio
import os

import pytest

from orbitwell_common.messages import erasing, reads, writes
from orbitwell_importing import running
from orbitwell_importing.reading import Options
from orbitwell_importing.running import run_import
from tests.imports import samples
from tests.imports.samples import MARCH_3, json_lines, write

pytestmark = pytest.mark.asyncio(loop_scope="module")

FEBRUARY, MARCH = (f"The boiler in the cellar is serviced each {month}." for month in ("February", "March"))
DATED = "role,text,time\nuser,I keep geese.,2026-03-03T10:00Z\nassistant,How many?,2026-03-03T10:01Z\n"
UNDATED = "role,text\nuser,Hello\nassistant,How can I help?\n"


@pytest.fixture
def load(stores, space):
    async def load(path, **options):
        return await run_import(path, space.name, stores.bus.ask, Options(**options))

    return load


async def test_a_note_that_is_rewritten_in_its_place_stays_one_memory(space, load, tmp_path):
    await load(note := write(tmp_path / "Boiler.md", FEBRUARY))
    (first,) = await space.memories()
    await space.ask(writes.EditMemory(id=first.id, title="Heating", tags=("private",), importance=9))
    report = await load(write(note, "We have a heat pump now. #house"))
    (second,) = await space.memories()
    assert (report.revised, report.memories.new, second.id) == (1, 0, first.id)
    assert (second.text, second.title, second.importance) == ("We have a heat pump now. #house", "Heating", 9)
    assert second.tags == ("private", "house")
    assert (await load(note)).memories.duplicate == 1
    await load(write(note, FEBRUARY))
    assert await space.texts() == [FEBRUARY]


async def test_a_tag_added_to_a_note_arrives_and_a_touch_changes_nothing(space, load, tmp_path):
    await load(note := write(tmp_path / "Boiler.md", FEBRUARY))
    os.utime(note, (note.stat().st_mtime + 90,) * 2)
    assert (await load(note)).revised == 0
    await load(write(note, f"---\ntags: [private]\n---\n{FEBRUARY}"))
    assert [each.tags for each in await space.memories()] == [("private",)]


async def test_from_elsewhere_only_a_like_text_is_a_new_version(space, load, tmp_path):
    await space.remember(FEBRUARY, ref="Notes.md", source="file")
    report = await load(write(tmp_path / "work/Notes.md", "Stand-up is at nine."))
    assert any("stored beside it" in notice for notice in report.notices)
    await load(samples.zipped(write(tmp_path / "copy/Notes.md", MARCH).parent, tmp_path / "copy.zip"))
    assert await space.texts() == ["Stand-up is at nine.", MARCH]


async def test_like_notes_of_one_name_keep_a_memory_each(space, load, tmp_path):
    def taxes(folder, **sums):
        for year, sum in sums.items():
            write(tmp_path / folder / year / "Taxes.md", f"The tax return was filed in spring, and came to {sum}.")
        return tmp_path / folder

    await load(taxes("first", a=100, b=200))
    report = await load(taxes("moved", a=100, b=250))
    assert (report.revised, report.memories.duplicate) == (1, 1)
    assert (await load(taxes("moved", c=300))).memories.new == 1
    assert [text[-4:] for text in await space.texts()] == ["100.", "250.", "300."]


async def test_an_edit_made_here_outlasts_any_version_of_its_note(space, load, tmp_path):
    await load(note := write(tmp_path / "Boiler.md", FEBRUARY))
    await load(write(note, MARCH))
    await space.ask(writes.EditMemory(id=(await space.memories())[0].id, text="Mine."))
    assert (await load(note)).memories.duplicate == 1
    assert (await load(write(tmp_path / "moved/Boiler.md", MARCH))).memories.duplicate == 1
    report = await load(write(note, "It is serviced in April."))
    assert any("both been changed" in notice for notice in report.notices)
    await load(write(note, "It is serviced in May."))
    assert await space.texts() == ["It is serviced in May.", "Mine."]


async def test_an_old_copy_or_a_forgotten_note_changes_nothing_and_is_named(space, load, tmp_path):
    await load(note := write(tmp_path / "Boiler.md", MARCH))
    os.utime(backup := write(tmp_path / "backup/Boiler.md", FEBRUARY), (MARCH_3, MARCH_3))
    assert [(each.place, "older" in each.cause) for each in (await load(backup)).withheld] == [("Boiler.md", True)]
    assert await space.texts() == [MARCH]
    await space.ask(writes.ForgetMemory((await space.memories())[0].id))
    assert "forgotten" in (await load(write(note, FEBRUARY))).withheld[0].cause
    assert await space.texts() == []


async def test_an_erased_note_does_not_come_back_as_a_version_of_its_namesake(space, load, tmp_path):
    erased = write(tmp_path / "a/Boiler.md", FEBRUARY)
    write(tmp_path / "b/Boiler.md", MARCH)
    await load(tmp_path)
    await space.ask(writes.ForgetMemory((await space.memories(q="February"))[0].id, erase=True))
    assert ((await load(erased)).erased, await space.texts()) == (1, [MARCH])


async def test_a_later_export_of_claudes_memory_updates_its_sections(space, load, tmp_path):
    for folder, mind in (("a", "Choosing a kiln."), ("b", "Moving house.")):
        summary = f"**Work context**\n\nA potter.\n\n**Top of mind**\n\n{mind}"
        await load(write(tmp_path / folder / "memories.json", [{"conversations_memory": summary}]))
    assert await space.texts() == ["A potter.", "Moving house."]


@pytest.mark.parametrize("rows", [DATED, UNDATED], ids=["dated", "undated"])
async def test_a_chat_under_another_name_is_neither_doubled_nor_brought_back(space, load, tmp_path, rows):
    await load(write(tmp_path / "chat.csv", rows))
    assert (await load(write(tmp_path / "chat (1).csv", rows))).turns.duplicate == 2
    longer = await load(write(tmp_path / "longer.csv", rows + "user,Seven.\n"))
    assert (longer.turns.new, len(await space.turns())) == (1, 3)
    await space.ask(erasing.EraseConversation(conversation_id="chat", erase=True))
    assert (await load(write(tmp_path / "again.csv", rows))).erased == 2


async def test_chats_that_only_begin_alike_are_both_whole(space, load, tmp_path):
    for name in ("geese", "kilns"):
        await load(write(tmp_path / f"{name}.csv", f"{UNDATED}user,Tell me of {name}.\n"))
    assert len(await space.turns(conversation_id="kilns")) == 3


async def test_what_the_first_release_took_from_a_table_is_known_under_any_name(space, load, tmp_path):
    turns = (
        writes.NewTurn(role="user", text="I keep geese.", at="2026-03-03T10:00Z", ref="dd443b3e9f85655071d882dc"),
        writes.NewTurn(role="assistant", text="How many?", at="2026-03-03T10:01Z", ref="370a416b430d650e411da3ab"),
    )
    await space.ask(writes.RecordTurns(conversation_id="chat", source="file", turns=turns))
    for name in ("chat.csv", "renamed.csv"):
        assert (await load(write(tmp_path / name, DATED))).turns.duplicate == 2


async def test_a_sillytavern_branch_adds_only_what_is_its_own(space, load, tmp_path):
    def line(minute, text):
        return {"name": "Noor", "is_user": True, "send_date": f"March 3, 2026 9:0{minute}pm", "mes": text}

    write(tmp_path / "Main.jsonl", json_lines([line(1, "We set out."), line(2, "North.")]))
    write(tmp_path / "Branch #1.jsonl", json_lines([line(1, "We set out."), line(3, "South.")]))
    await load(tmp_path)
    assert [turn.text for turn in await space.turns()] == ["We set out.", "North.", "South."]


def sillytavern(texts):
    return json_lines(
        {"name": "Noor", "is_user": at % 2 == 0, "send_date": MARCH_3 + at, "mes": text}
        for at, text in enumerate(texts)
    )


def open_webui(texts):
    messages = {
        f"m{at}": {"parentId": at and f"m{at - 1}", "role": ("user", "assistant")[at % 2], "content": text}
        | {"timestamp": MARCH_3 + at}
        for at, text in enumerate(texts)
    }
    return json_lines([{"id": "c1", "chat": {"history": {"messages": messages}}}])


@pytest.mark.parametrize("export", [sillytavern, open_webui])
@pytest.mark.parametrize("edited", [{0}, {2}, {1, 2}, {4}])
async def test_a_message_edited_in_its_place_replaces_only_its_old_wording(space, load, tmp_path, export, edited):
    first = [f"Stop {at} is Osaka." for at in range(5)]
    second = [f"Stop {at} is Sapporo." if at in edited else text for at, text in enumerate(first)]
    for texts in (first, second, second, [*second, "We are home."], first[:-1] + second[-1:]):
        await load(write(tmp_path / "Main.jsonl", export(texts)))
        kept = {turn.text for turn in await space.turns(unasked=True)}
        assert kept | {"We are home."} == {*texts, "We are home."}


async def test_hiding_a_sillytavern_chats_start_does_not_take_back_what_was_imported(space, load, tmp_path):
    first, second = (
        {"name": "Noor", "is_user": True, "send_date": MARCH_3 + at, "mes": text}
        for at, text in enumerate(("We set out for the coast.", "We have arrived."))
    )
    await load(write(tmp_path / "Main.jsonl", json_lines([first])))
    await load(write(tmp_path / "Main.jsonl", json_lines([first | {"is_system": True}, second])))
    assert len(await space.turns(unasked=True)) == 2


async def test_a_conversation_is_found_by_its_title_until_it_is_erased(space, load, tmp_path):
    titles = {"k1": "Quince menu", "k2": "Bus times", "k3": "Tax forms"}
    await load(
        write(tmp_path / "a.json", [samples.claude() | {"uuid": id, "name": name} for id, name in titles.items()])
    )
    assert [turn.title for turn in await space.turns(q="quince")] == ["Quince menu"] * 3
    for id, title in titles.items():
        hits = (await space.ask(reads.Recall(query=title, passive=True))).hits
        assert hits[0].conversation_id == f"claude:{id}"
    await space.ask(erasing.EraseConversation(conversation_id="claude:k1", erase=True))
    assert await space.turns(q="quince") == ()


async def test_a_trial_counts_what_the_import_then_does(space, load, tmp_path):
    write(tmp_path / "Boiler.md", FEBRUARY)
    write(tmp_path / "chat.csv", DATED)
    await load(tmp_path)
    write(tmp_path / "Boiler.md", MARCH)
    write(tmp_path / "chat.csv", DATED + "user,Seven.,2026-03-03T10:02Z\n")
    write(tmp_path / "rows.csv", "text\nTwice.\nTwice.\n")
    tried = await load(tmp_path, dry_run=True, compare=True)
    assert (await space.texts(), len(await space.turns())) == ([FEBRUARY], 2)
    for report in (tried, await load(tmp_path)):
        assert (report.memories.new, report.memories.duplicate, report.revised) == (1, 1, 1)
        assert (report.turns.new, report.turns.duplicate) == (1, 2)


async def test_a_stopped_import_counts_all_that_it_stored(stores, space, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "_WINDOW_TEXTS", 2)
    file, stop = write(tmp_path / "a.csv", "text\n" + "\n".join(f"Line {n}" for n in range(20))), asyncio.Event()
    report = await run_import(
        file, space.name, stores.bus.ask, on_progress=lambda at: at.found and stop.set(), stop=stop
    )
    assert report.stopped and 0 < report.memories.new == len(await space.texts()) < 20

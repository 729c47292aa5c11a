"""What an import leaves out: the deleted, the erased, branches that were given up, and secrets."""

import os
import secrets
import tempfile

import pytest

from orbitwell_common.messages import reads, writes
from orbitwell_common.messages.ambient import Ambient
from orbitwell_importing import running
from orbitwell_importing.exporting import run_export
from orbitwell_importing.reading import Options
from orbitwell_importing.running import run_import
from tests import agents
from tests.imports import samples
from tests.imports.conftest import settled
from tests.imports.samples import bucket, json_lines, write

pytestmark = pytest.mark.asyncio(loop_scope="module")

ROOT = "00000000-0000-4000-8000-000000000000"
# Each message has its id, its parent's and its text. The first letter of an id says who spoke.
ASKED = [("u1", ROOT, "Suggest a name for my dog."), ("a1", "u1", "Call the dog Biscuit.")]
REGENERATED = [*ASKED, ("a2", "u1", "Call the dog Juniper."), ("u2", "a2", "Good.")]


@pytest.fixture
def load(stores, space):
    async def load(path, **options):
        report = await run_import(path, space.name, stores.bus.ask, Options(**options))
        await settled(space)
        return report

    return load


def claude_export(messages, **more):
    said = [
        {"uuid": id, "parent_message_uuid": parent, "sender": "human" if id[0] == "u" else "assistant", "text": text}
        for id, parent, text in messages
    ]
    return [{"uuid": "c1", "created_at": "2026-03-03T10:00:00Z", "chat_messages": said} | more]


def chatgpt_export(messages):
    mapping = {
        id: {
            "parent": parent,
            "message": {"author": {"role": "user" if id[0] == "u" else "assistant"}, "content": {"parts": [text]}},
        }
        for id, parent, text in messages
    }
    return [{"id": "c1", "create_time": samples.MARCH_3, "mapping": mapping, "current_node": messages[-1][0]}]


async def said(space, **filters):
    return [turn.text for turn in await space.turns(**filters)]


@pytest.mark.parametrize(
    ("export", "kept"),
    [
        (claude_export(REGENERATED), ["u1", "a2", "u2"]),
        (claude_export(REGENERATED, current_leaf_message_uuid="a1"), ["u1", "a1"]),
        (claude_export([*ASKED, ("u3", ROOT, "Name my cat."), ("a3", "u3", "Tama.")]), ["u3", "a3"]),
        (claude_export([*ASKED, ("u3", "missing", "And my cat?")]), ["u1", "a1", "u3"]),
        (claude_export([(id, None, text) for id, _, text in REGENERATED]), ["u1", "a1", "a2", "u2"]),
    ],
    ids=["regenerated", "chosen", "first edited", "broken link", "no links"],
)
async def test_a_claude_export_gives_the_branch_that_was_kept(tmp_path, export, kept):
    assert [turn.ref for turn in samples.Found(write(tmp_path / "conversations.json", export)).turns] == kept


@pytest.mark.parametrize("export", [claude_export, chatgpt_export])
@pytest.mark.parametrize(
    "later",
    [REGENERATED, [*ASKED, ("u3", ROOT, "Name my dog after a tree."), ("a3", "u3", "Call the dog Juniper.")]],
    ids=["regenerated", "first edited"],
)
async def test_a_later_export_with_another_branch_discards_the_earlier_one(space, load, tmp_path, export, later):
    for messages in (ASKED, later):
        await load(write(tmp_path / "conversations.json", export(messages)))
    shown = " ".join(await said(space, unasked=True))
    assert ("Juniper" in shown, "Biscuit" in shown) == (True, False)


async def test_a_rewind_takes_its_branch_out_of_a_transcript_and_a_fork_at_a_tool_does_not(tmp_path):
    def found(*messages):
        records = [
            agents.claude("user" if id[0] == "u" else "assistant", id, uuid=id, parentUuid=parent)
            for id, parent in (each.split("<") for each in ("u1<", "a1<u1", *messages))
        ]
        return samples.Found(write(tmp_path / "s1.jsonl", json_lines(records))).texts[2:]

    assert found("u2<a1", "a2<u2", "u3<a2", "u4<a1", "a4<u4") == ["u4", "a4"]
    assert found("u2<a1", "a2<u2", "a3<u2", "u3<lost") == ["u2", "a2", "a3", "u3"]
    # The session is open in two terminals.
    assert found("u2<a1", "u3<a1", "a2<u2", "a3<u3") == ["u2", "u3", "a2", "a3"]


@pytest.mark.parametrize("later", ["archive", "dynamic"])
async def test_a_deleted_bucket_is_not_live_whichever_copy_is_later(space, load, tmp_path, later):
    for folder, keys in (("archive", {"deleted_at": "'2026-05-06T12:00:00'"}), ("dynamic", {})):
        active = "2026-06-01" if folder == later else "2026-05-01"
        write(tmp_path / folder / "a.md", bucket("a", "Deleted.", type="dynamic", last_active=active, **keys))
    write(tmp_path / "dynamic/b.md", bucket("b", "Kept.", type="dynamic", deleted_at="null"))
    report = await load(tmp_path)
    assert await space.texts() == ["Kept."]
    assert ["`deleted_at`" in skip.cause for skip in report.skips] == [True, True]


async def test_a_tag_with_a_hash_is_the_tag_that_was_excluded(stores, space, load, tmp_path):
    await load(write(tmp_path / "Pay.md", "---\ntags:\n- '#private'\n---\nMy salary is paid on the 25th. #private"))
    assert [memory.tags for memory in await space.memories()] == [("private",)]
    assert (await space.ask(Ambient(prompt="When is my salary paid?"))).block
    await space.ask(writes.ChangeSettings(excluded_tags=("private",)))
    assert (await space.ask(Ambient(prompt="When is my salary paid?"))).block == ""


async def test_a_date_without_a_time_is_passed_on_alone(tmp_path):
    write(tmp_path / "a.md", "---\ndate: 2026-03-14\n---\nOne.")
    write(tmp_path / "b.md", "---\ncreated: 14 Mar 2026\n---\nTwo.")
    write(tmp_path / "c.csv", "text,date\nThree.,2026/3/14\nFour.,46095\n")
    write(tmp_path / "d.jsonl", json_lines([{"role": "user", "text": "Five.", "at": "2026年3月14日"}]))
    found = samples.Found(tmp_path, time_zone="Asia/Tokyo")
    assert [each.at for each in (*found.memories, *found.turns)] == ["2026-03-14"] * 5


async def test_what_was_erased_stays_erased_until_it_is_asked_back(space, load, tmp_path):
    write(tmp_path / "Note.md", "A note on [[Other]].")
    write(tmp_path / "Other.md", "Only forgotten.")
    write(tmp_path / "dated.csv", "text,date\nA dated row.,2026-03-14\n")
    write(tmp_path / "plain.csv", "text\nA plain row.\n")
    write(tmp_path / "said.csv", "role,text\nuser,A turn.\n")
    await load(tmp_path)
    for memory in await space.memories():
        await space.ask(writes.ForgetMemory(memory.id, erase=memory.text != "Only forgotten."))
    await space.ask(writes.EraseTurn((await space.turns())[0].id, erase=True))
    (tmp_path / "dated.csv").unlink()
    write(tmp_path / "newer.csv", "text,date\nA newer row.,2026-04-01\nA dated row.,2026-03-14\n")

    report = await load(tmp_path)
    assert (await space.texts(), await said(space)) == (["A newer row."], [])
    places = {"Note.md", "newer.csv, line 3", "plain.csv, line 2", "said.csv, line 2"}
    assert ({each.place for each in report.withheld}, report.erased, report.skips) == (places, 4, [])
    assert report.left_out == {"memories and turns that were erased here": 4}

    await load(tmp_path, restore_erased=True)
    assert await space.texts() == ["A dated row.", "A newer row.", "A note on [[Other]].", "A plain row."]
    assert await said(space) == ["A turn."]


async def test_an_export_made_before_an_erasure_does_not_undo_it(stores, space, load, tmp_path):
    id = await space.remember("The gate sticks.")
    await run_export(tmp_path / "out", space.name, stores.bus.ask)
    await space.ask(writes.ForgetMemory(id, erase=True))
    await load(tmp_path / "out")
    assert await space.texts() == []


async def test_links_that_were_removed_stay_so_after_another_import(stores, space, load, tmp_path):
    ids = [await space.remember(text) for text in ("The gate sticks.", "Oil is in the shed.", "The gate is stiff.")]
    await space.ask(writes.Relate(id=ids[0], target=ids[1]))
    await space.ask(writes.Merge((ids[0], ids[2]), keep=ids[0]))
    await run_export(tmp_path / "out", space.name, stores.bus.ask)
    await space.ask(writes.Unrelate(ids[0], ids[1]))
    await space.ask(writes.Unmerge(ids[2]))
    assert (await load(tmp_path / "out")).relations == 2
    assert [(await space.ask(reads.GetMemory(id))).relations for id in ids] == [(), (), ()]
    await space.ask(writes.Relate(id=ids[0], target=ids[1]))
    assert (await space.ask(reads.GetMemory(ids[0]))).relations


async def test_a_reply_is_screened_against_a_prompt_many_windows_before_it(space, load, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "_WINDOW_TEXTS", 1)
    password = f"Zq{secrets.token_hex(4)}7"
    texts = [f"The password is {password}", "Noted.", "<private>I have gout.</private> Go on.", "I will."]
    texts += ["Connect.", f"I used {password} for it. Mind your gout. It works."]
    rows = [{"role": ("user", "assistant")[at % 2], "text": text} for at, text in enumerate(texts)]
    report = await load(write(tmp_path / "a.jsonl", json_lines(rows)))
    held = " ".join(await said(space))
    assert (password in held, "gout" in held, "It works." in held) == (False, False, True)
    assert (report.turns.new, report.turns.duplicate) == (6, 0)


async def test_a_note_keeps_its_secret_and_the_report_and_an_export_say_so(stores, space, load, tmp_path):
    text = f"The deploy key is {'-'.join(['sk', 'proj', secrets.token_hex(24)])}"
    write(tmp_path / "in/Key.md", text)
    write(tmp_path / "in/Plain.md", "We deploy on Tuesdays.")
    for report in (await load(tmp_path / "in", dry_run=True), await load(tmp_path / "in")):
        assert (report.secrets, [notice.partition(":")[0] for notice in report.notices]) == (1, ["Key.md"])
    assert text not in await space.texts()
    assert (await space.ask(reads.Recall(query="deploy key", passive=True))).hits[0].text == text
    await run_export(tmp_path / "out", space.name, stores.bus.ask)
    assert text in next((tmp_path / "out").glob("Key_*")).read_text()


async def test_a_database_from_a_zip_has_no_name_on_disk_while_it_is_read(stores, space, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    monkeypatch.setattr(running, "_WINDOW_TEXTS", 1)
    left = write(scratch / "orbitwell-import-killed/copy", "What a killed import left.")
    for path in (left, left.parent):
        os.utime(path, (0, 0))
    samples.gaottt(tmp_path / "in/gaottt.db")
    seen = []
    archive = samples.zipped(tmp_path / "in", tmp_path / "a.zip")
    report = await run_import(archive, space.name, stores.bus.ask, on_progress=lambda _: seen.extend(scratch.iterdir()))
    assert (seen, report.memories.new > 3) == ([], True)

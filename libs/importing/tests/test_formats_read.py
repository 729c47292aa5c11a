import sqlite3
import zipfile
from contextlib import closing

import pytest

from orbitwell_common.domain.errors import Malformed, NotFound, TooLarge
from orbitwell_importing.items import LinkItem, MemoryItem, TurnItem
from tests import agents
from tests.imports import samples
from tests.imports.samples import Found, json_lines, write, zipped


@pytest.mark.parametrize("shape", ["file", "folder", "zip"])
def test_a_chatgpt_export_gives_the_visible_turns_of_the_current_branch(tmp_path, shape):
    file = write(tmp_path / "export/conversations.json", [samples.chatgpt()])
    write(tmp_path / "export/file-abc-upload.md", "An attachment.")
    found = Found({"file": file, "folder": file.parent, "zip": zipped(file.parent, tmp_path / "a.zip")}[shape])
    assert found.formats == {"chatgpt"}
    assert [(turn.role, turn.text, turn.at) for turn in found.turns] == [
        ("user", "猫の名前はこむぎ", "2026-03-03T12:01:00+00:00"),
        ("assistant", "A fine name.", "2026-03-03T12:01:00+00:00"),
    ]
    assert not found.memories and not found.skips
    assert found.left_out.count("tool calls and their results") == 2


def test_every_shard_is_read_and_a_bad_conversation_spoils_no_other(tmp_path):
    ring = samples.chatgpt("ring", "In a ring")
    ring["mapping"]["root"]["parent"] = "reply"
    lost = samples.chatgpt("lost") | {"current_node": None}
    write(tmp_path / "conversations-000.json", [{"title": "No mapping"}, 7, ring])
    write(tmp_path / "conversations-001.json", [lost, samples.chatgpt("half", "Half an emoji \ud83d")])
    found = Found(tmp_path)
    assert found.texts == ["In a ring", "A fine name.", "An earlier wording", "Half an emoji \ufffd", "A fine name."]
    assert list(found.skips) == ["conversations-000.json, item 1", "conversations-000.json, item 2"]


def test_an_export_that_is_cut_short_gives_what_is_whole_and_says_so(tmp_path):
    file = write(tmp_path / "conversations.json", [samples.chatgpt(), samples.chatgpt("c2")])
    found = Found(write(file, file.read_bytes()[:-200]))
    assert len(found.turns) == 2
    assert "cut short" in found.skips["conversations.json"]


def test_a_claude_export_gives_speech_without_reasoning_or_unknown_blocks(tmp_path):
    found = Found(write(tmp_path / "conversations.json", [samples.claude()]))
    assert found.formats == {"claude"}
    assert found.texts == ["I am allergic to peanuts.", "Noted.", "Thanks."]
    assert {turn.at for turn in found.turns} == {"2026-03-03T15:30:00+00:00"}


def test_transcripts_give_speech_once_and_without_injected_blocks(tmp_path):
    claude = [
        agents.claude("user", f"Her name?\n{agents.block('a1')}", sessionId="s1", uuid="u1"),
        agents.claude("user", [{"type": "tool_result", "content": "a.py"}]),
        agents.claude("assistant", "Komugi."),
    ]
    codex = [
        {"type": "session_meta", "payload": {"id": "s2"}},
        agents.codex("user_message", "Her age?"),
        agents.codex_completed("UserMessage", "Her age?"),
    ]
    write(tmp_path / "a.jsonl", json_lines(claude))
    write(tmp_path / "b/rollout.jsonl", json_lines(codex))
    found = Found(tmp_path)
    assert found.formats == {"transcript"}
    said = [(item.conversation, item.turn.text) for item in found.items if hasattr(item, "turn")]
    assert said == [("claude-code:s1", "Her name?"), ("claude-code:s1", "Komugi."), ("codex:s2", "Her age?")]


def test_json_lines_hold_memories_turns_and_whole_conversations(tmp_path):
    records = [
        {"Content": "none", "tags": "a, b", "timestamp": samples.MARCH_3 * 1000, "author": "Mika", "vector": [1]},
        {"role": "Human", "text": "Hello", "speaker": "Mika", "conversation_id": 7},
        {"messages": [{"role": "system", "content": "Be nice"}, {"role": "assistant", "content": "Hi"}]},
        {"text": ""},
    ]
    found = Found(write(tmp_path / "a.jsonl", '{"text": "cut sho\n' + json_lines(records) + "[" * 100_000))
    (memory,) = found.memories
    assert (memory.text, memory.tags, memory.at) == ("none", ("a", "b"), "2026-03-03T12:00:00+00:00")
    assert memory.extra == {"author": "Mika"}
    assert [(turn.role, turn.speaker, turn.text) for turn in found.turns] == [
        ("user", "Mika", "Hello"),
        ("assistant", None, "Hi"),
    ]
    assert list(found.skips)[:2] == ["a.jsonl, line 1", "a.jsonl, line 5"]


def test_notes_keep_their_names_dates_tags_and_links(tmp_path):
    write(tmp_path / "diary/2026-03-03.md", "Saw [[Mika|her]] and [[Nobody]]. #family `#code`\n# Heading")
    write(tmp_path / "Mika.txt", "---\n\nProse between rules, which is no frontmatter\n\n---\nMore.")
    write(tmp_path / ".obsidian/notes.md", "Hidden")
    write(tmp_path / "empty.md", "\n")
    found = Found(tmp_path)
    mika, day = found.memories
    assert (day.title, day.at, day.tags) == ("2026-03-03", "2026-03-03", ("family",))
    assert mika.text.startswith("---\n\nProse")
    assert [item.target for item in found.items if isinstance(item, LinkItem)] == ["file Mika.txt"]
    assert found.left_out == ["empty notes"]


def test_a_note_over_the_limit_comes_in_parts_that_lose_nothing(tmp_path):
    text = "\n\n".join(f"第{number}段。" * 20 for number in range(2000))
    found = Found(write(tmp_path / "long.md", text))
    assert len({memory.ref for memory in found.memories}) == len(found.memories) > 1
    assert "\n\n".join(found.texts) == text


def test_an_ombre_vault_is_the_same_by_itself_from_above_and_zipped(tmp_path):
    vault = samples.ombre(tmp_path / "brain")
    write(tmp_path / "brain/README.md", "Not a memory.")
    paths = (vault, vault.parent, zipped(vault.parent, tmp_path / "brain.zip"))
    texts = [Found(path).texts for path in paths]
    assert texts[0] == texts[1] == texts[2]
    assert len(texts[0]) == 9


def test_an_older_gaottt_file_is_read_and_left_as_it_was(tmp_path):
    file = samples.database(tmp_path / "a?b#.db", documents=[{"id": 1, "content": "Old.", "metadata": "{broken"}])
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute(
            "CREATE VIEW nodes AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id FROM n) SELECT * FROM n"
        )
    before = file.read_bytes()
    assert Found(file).texts == ["Old."]
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], before)


def test_a_format_can_be_named(tmp_path):
    file = write(tmp_path / "dump.dat", "text\nOne\nTwo\n")
    with pytest.raises(Malformed, match="the option “Format”"):
        Found(file)
    assert Found(file, format="csv").texts == ["One", "Two"]
    assert Found(file, format="notes").texts == ["text\nOne\nTwo"]


def test_nothing_outside_an_archive_or_a_folder_is_read(tmp_path):
    secret = write(tmp_path / "secret.md", "Outside.")
    write(tmp_path / "notes/in.md", "Inside.")
    (tmp_path / "notes/link.md").symlink_to(secret)
    (tmp_path / "notes/up").symlink_to(tmp_path)
    found = Found(tmp_path / "notes")
    assert (found.texts, set(found.skips)) == (["Inside."], {"link.md", "up"})
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("../up.md", "/root.md", "a\\..\\..\\b.md", "in.md"):
            archive.writestr(name, name)
        archive.writestr("packed.md", "x", zipfile.ZIP_BZIP2)
    found = Found(tmp_path / "a.zip")
    assert (found.texts, len(found.skips)) == (["in.md"], 4)


def test_an_archive_that_would_explode_is_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", bytes(70 << 20))
    with pytest.raises(TooLarge, match="would unpack"):
        Found(tmp_path / "a.zip")


def test_names_that_windows_packed_in_its_code_page_are_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("abcdef.txt", "こむぎ")
    write(tmp_path / "a.zip", (tmp_path / "a.zip").read_bytes().replace(b"abcdef", "猫の話".encode("cp932")))
    assert Found(tmp_path / "a.zip").memories[0].title == "猫の話"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.zip", b"PK\3\4 cut short", "damaged"),
        ("a.xlsx", b"PK\3\4", "Save it as CSV"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "format that is known"),
        ("missing", None, "not a file"),
    ],
)
def test_a_path_that_cannot_be_read_is_refused_with_the_cause(tmp_path, name, content, cause):
    with pytest.raises((Malformed, NotFound), match=cause):
        Found(write(tmp_path / name, content) if content else tmp_path / name)


def test_a_zettelkasten_is_not_taken_for_an_ombre_vault(tmp_path):
    write(tmp_path / "slips/permanent/a.md", samples.bucket(202603141200, "A slip.", type="permanent"))
    write(tmp_path / "b.md", "A note.")
    assert Found(tmp_path).texts == ["A note.", "A slip."]


def test_turns_without_ids_are_the_same_in_a_longer_export_and_in_any_zone(tmp_path):
    rows = ["user,Yes,2026-03-03 10:00\n"] * 2
    short = Found(write(tmp_path / "a/chat.csv", "".join(["role,text,time\n", *rows])))
    longer = write(tmp_path / "b/chat.csv", "".join(["role,text,time\nuser,Yes,2026-03-02 10:00\n", *rows]))
    refs = [turn.ref for turn in Found(longer, time_zone="Asia/Tokyo").turns]
    assert len(set(refs)) == 3 and refs[1:] == [turn.ref for turn in short.turns]


def test_an_export_among_notes_hides_only_its_own_attachments(tmp_path):
    write(tmp_path / "Cat.md", "Komugi.")
    write(tmp_path / "Imports/export/conversations.json", [samples.chatgpt()])
    write(tmp_path / "Imports/export/files/upload.md", "An attachment.")
    write(tmp_path / "Imports/export/pictures.zip", b"PK")
    found = Found(tmp_path)
    assert ([memory.text for memory in found.memories], len(found.turns), found.skips) == (["Komugi."], 2, {})


def test_a_zip_inside_a_zip_is_named_and_not_passed_over(tmp_path):
    export = write(tmp_path / "export/conversations.json", [samples.chatgpt()]).parent
    outer = write(tmp_path / "outer/report.html", "").parent
    zipped(export, outer / "Conversations-0001.zip")
    with pytest.raises(Malformed, match=r"Conversations-0001\.zip: It is a zip inside"):
        Found(zipped(outer, tmp_path / "all.zip"))
    write(outer / "Readme.txt", "Your data.")
    assert list(Found(outer).skips) == ["Conversations-0001.zip"]


def test_a_claude_code_project_gives_its_speech_and_notes_and_no_output_of_a_tool(tmp_path):
    queued = {"type": "queue-operation", "operation": "enqueue", "sessionId": "s2", "content": "Never sent."}
    write(tmp_path / "s1.jsonl", json_lines([agents.claude("user", "Her name?", sessionId="s1")]))
    write(tmp_path / "s2.jsonl", json_lines([{"type": "file-history-snapshot", "snapshot": {}}, queued]))
    write(tmp_path / "s1/tool-results/toolu_01.txt", "PASSWORD=hunter2")
    write(tmp_path / "0b0e7a52-1c3d-4e5f-8a9b-0c1d2e3f4a5b/tool-results/toolu_02.txt", "A build log.")
    write(tmp_path / "memory/workflows/release.md", "Tag first.")
    found = Found(tmp_path)
    assert (found.texts, found.skips) == (["Tag first.", "Her name?"], {})


@pytest.mark.parametrize(("source", "expected"), [("cli", ["codex:fork"]), ({"subagent": "review"}, [])])
def test_a_codex_fork_keeps_its_own_name_and_a_subagent_is_not_the_user(tmp_path, source, expected):
    lines = [
        {"type": "session_meta", "payload": {"id": "fork", "forked_from_id": "parent", "source": source}},
        {"type": "session_meta", "payload": {"id": "parent", "source": "cli"}},
        {"type": "event_msg", "payload": {"type": "user_message", "message": "Review the diff."}},
    ]
    found = Found(write(tmp_path / "rollout.jsonl", json_lines(lines)))
    assert [item.conversation for item in found.items if isinstance(item, TurnItem)] == expected


def test_a_wikilink_finds_the_right_one_of_notes_that_share_a_name(tmp_path):
    for name in ("garden/Plan", "work/Plan", "Cat"):
        write(tmp_path / f"{name}.md", name)
    write(tmp_path / "Home.md", "[[work/Plan]]\n\n| [[cat\\|the cat]] |")
    write(tmp_path / "work/Log.md", "[[Plan]] and [[../garden/Plan#Beds]]")
    write(tmp_path / "Map.excalidraw.md", "---\nexcalidraw-plugin: parsed\n---\nN4KAkARALgngDgUwgLgAQQQDwMYEMA2")
    found = Found(tmp_path)
    texts = {key: item.request.text for item in found.items if isinstance(item, MemoryItem) for key in item.keys}
    linked = [texts[item.target] for item in found.items if isinstance(item, LinkItem)]
    assert (linked, found.left_out) == (["work/Plan", "Cat", "work/Plan", "garden/Plan"], ["Excalidraw drawings"])


def test_days_are_read_as_japanese_and_chinese_users_write_them(tmp_path):
    write(tmp_path / "2026年3月4日.md", "雨")
    write(tmp_path / "a.csv", "日付,メモ\r\nR8.3.5,猫\r\n平成元年3月6日,犬\r\n".encode("cp932"))
    write(tmp_path / "b.csv", "序号,时间,备注\r\n1,2026年3月7日 星期六,买猫粮\r\n".encode("gb18030"))
    assert [memory.at for memory in Found(tmp_path).memories] == [
        "2026-03-04",
        "2026-03-05",
        "1989-03-06",
        "2026-03-07",
    ]

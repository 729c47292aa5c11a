"""What chat clients, agents and note-taking programs write, in the shapes that their documentation and users report."""

import pytest

from orbitwell_importing.items import LeftOut, LinkItem, TurnItem
from orbitwell_speech import transcript
from orbitwell_speech.refs import rounds
from tests import agents
from tests.imports import samples
from tests.imports.samples import MARCH_3, Found, json_lines, write, zipped


def said(found):
    return [(turn.role, turn.text) for turn in found.turns]


def named(found):
    return {item.place: item.cause for item in found.items if isinstance(item, LeftOut) and item.place}


def links(found):
    return {(item.source[5:], item.target[5:]) for item in found.items if isinstance(item, LinkItem)}


def tavern(name, text, sent="2026-03-03T21:05:00.000Z", **more):
    return {"name": name, "is_user": name == "Noor", "is_system": False, "send_date": sent, "mes": text} | more


def test_a_sillytavern_chat_gives_the_chosen_swipes_and_names_what_is_hidden(tmp_path):
    lines = [
        {"user_name": "unused", "character_name": "unused", "chat_metadata": {"note_prompt": "Be brief."}},
        tavern("Noor", "I keep geese.", extra={"files": [{"name": "geese.txt"}]}),
        tavern("Ash", "How many?", swipes=["Why?", "How many?"], swipe_id=1, extra={"reasoning": "Hmm."}),
        tavern("Noor", "Not for the model.", is_system=True),
        tavern("Birch", "<think>Hmm.</think>I like geese."),
    ]
    found = Found(write(tmp_path / "Pond.jsonl", json_lines(lines)))
    assert said(found) == [("user", "I keep geese."), ("assistant", "How many?"), ("assistant", "I like geese.")]
    assert [(turn.speaker, turn.metadata["title"]) for turn in found.turns] == [
        (n, "Pond") for n in ("Noor", "Ash", "Birch")
    ]
    assert list(named(found)) == [f"Pond.jsonl, line {n}" for n in (1, 2, 3, 4)]
    assert "hides from the model" in named(found)["Pond.jsonl, line 4"]


@pytest.mark.parametrize(
    "sent",
    [
        "March 3, 2026 9:05pm",
        "2026-3-3 @21h 5m 0s 682ms",
        "2026-03-03@21h05m00s",
        "2026-03-03T21:05:00.000Z",
        1772571900000,
    ],
)
def test_each_of_sillytaverns_times_is_read_in_a_group_chat_without_a_header(tmp_path, sent):
    found = Found(write(tmp_path / "a.jsonl", json_lines([tavern("Noor", "Hello.", sent)])), time_zone="UTC")
    assert [turn.at for turn in found.turns] == ["2026-03-03T21:05:00+00:00"]


def test_sillytavern_chats_of_one_name_are_two_conversations(tmp_path):
    for name in ("Ash", "Birch"):
        write(tmp_path / name / "First.jsonl", json_lines([tavern(name, "Hello.")]))
    assert len({item.conversation for item in Found(tmp_path).items}) == 2


@pytest.mark.parametrize("wrapped", [True, False])
def test_an_open_webui_chat_gives_its_current_branch_without_reasoning_or_tools(tmp_path, wrapped):
    folded = '<details type="reasoning" done="true">\n<summary>Thought</summary>\n> Hmm.\n</details>\n'
    output = [{"type": kind, "content": [{"type": "output_text", "text": kind}]} for kind in ("reasoning", "message")]
    rows = [
        ("z", None, "user", "I keep ducks.", {}),
        ("a", None, "user", "I keep geese.", {"files": [{"type": "file"}]}),
        ("b", "a", "assistant", f"{folded}How many?", {}),
        ("other", "a", "assistant", "From a second model.", {}),
        ("c", "b", "user", "Seven.", {}),
        ("d", "c", "assistant", "", {"output": output}),
    ]
    messages = {
        id: {"id": id, "parentId": parent, "role": role, "content": text, "timestamp": MARCH_3 + at} | more
        for at, (id, parent, role, text, more) in enumerate(rows)
    }
    chat = {"title": "Geese", "history": {"currentId": "d", "messages": messages}, "messages": [messages["z"]]}
    found = Found(write(tmp_path / "chat-export.json", [{"id": "c1", "chat": chat} if wrapped else chat]))
    assert found.texts == ["I keep geese.", "How many?", "Seven.", "message"]
    assert (found.turns[0].at, found.turns[0].metadata) == ("2026-03-03T12:00:01+00:00", {"title": "Geese"})
    assert sorted(found.left_out) == ["attachments", *["messages that were edited or regenerated"] * 2]


def test_a_cursor_transcript_gives_the_typed_words_their_time_and_the_project(tmp_path):
    def line(role, *parts):
        blocks = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
        return {"role": role, "message": {"content": blocks}}

    stamp = "<timestamp>Tuesday, Mar 3, 2026, 9:05 PM (UTC+5:30)</timestamp>"
    lines = [
        line(
            "user", f"[Image]\n<image_files>\n1. a.png\n</image_files>\n{stamp}\n<user_query>\nUse tabs.\n</user_query>"
        ),
        line("assistant", "[REDACTED]", {"type": "tool_use", "name": "Read"}),
        line("assistant", "Done.\n\n[REDACTED]"),
        {"type": "turn_ended", "status": "success"},
    ]
    home = tmp_path / "Users-noor-code-shop/agent-transcripts/0a1b2c3d-0000-4000-8000-000000000000"
    write(home / f"{home.name}.jsonl", json_lines(lines))
    write(home / "subagents/s2.jsonl", json_lines([line("user", "A task from the agent.")]))
    found = Found(tmp_path)
    assert said(found) == [("user", "Use tabs."), ("assistant", "Done.")]
    assert {turn.at for turn in found.turns} == {"2026-03-03T21:05:00+05:30"}
    assert {item.project for item in found.items if isinstance(item, TurnItem)} == {"Users-noor-code-shop"}


def test_an_openclaw_session_gives_what_people_and_the_agent_said_once(tmp_path):
    def entry(id, parent, role, text, **more):
        message = {"role": role, "content": [{"type": "text", "text": text}]} | more
        return {
            "type": "message",
            "id": id,
            "parentId": parent,
            "timestamp": "2026-03-03T12:00:00Z",
            "message": message,
        }

    group = 'Conversation info (untrusted metadata):\n```json\n{"is_group_chat": true}\n```\n\n'
    sender = 'Sender (untrusted metadata):\n```json\n{"name": "Ravi"}\n```\n\n'
    lines = [
        {"type": "session", "version": 3, "id": "s1", "timestamp": "2026-03-03T11:59:00Z", "cwd": "/home/noor"},
        entry("1", None, "user", "[Tue 2026-03-03 12:00 UTC] I keep geese."),
        entry("2", "1", "assistant", "[[reply_to_current]] How many?"),
        entry("3", "2", "assistant", "How many?", provider="openclaw", model="delivery-mirror"),
        entry("4", "3", "user", "Six."),
        entry("5", "4", "assistant", "Six it is."),
        entry("6", "3", "user", "Unanswered."),
        entry("7", "3", "user", f"{group}{sender}Seven."),
        entry("8", "7", "toolResult", "A file."),
        entry("9", "8", "user", "From another agent.", provenance={"kind": "inter_session"}),
        entry("10", "9", "assistant", "NO_REPLY"),
        {"type": "compaction", "id": "11", "parentId": "10", "summary": "Geese."},
    ]
    write(tmp_path / "s1.jsonl.reset.2026-03-04T00-00-00.000Z", json_lines(lines))
    write(tmp_path / "s2.jsonl.deleted.2026-03-04T00-00-00.000Z", json_lines(lines))
    found = Found(tmp_path)
    assert found.texts == ["I keep geese.", "How many?", "Unanswered.", "Seven."]
    assert [turn.speaker for turn in found.turns] == [None, None, None, "Ravi"]
    assert [place.rpartition(" ")[2] for place in named(found)][1:] == ["5", "6", "10"]


def test_a_message_in_an_unknown_role_or_shape_is_named(tmp_path):
    lines = [
        {"role": role, "message": {"content": [{"type": kind, "text": "Hi."}]}}
        for role, kind in (("guest", "text"), ("user", "ink"))
    ]
    found = Found(write(tmp_path / "a.jsonl", json_lines(lines)))
    assert (list(found.skips), list(named(found))) == (["a.jsonl, line 1"], ["a.jsonl, line 2"])


def test_a_codex_reply_counts_once_in_whichever_shapes_it_is_written(tmp_path):
    lines = [
        {"type": "session_meta", "payload": {"id": "s"}},
        agents.codex_item("user", "Count them."),
        agents.codex("user_message", "Count them."),
        agents.codex("agent_message", "Six."),
        agents.codex_item("assistant", "Six.\n<oai-mem-citation>notes</oai-mem-citation>"),
        agents.codex("user_message", "Again."),
        agents.codex_item("assistant", "Seven."),
    ]
    assert Found(write(tmp_path / "a.jsonl", json_lines(lines))).texts == ["Count them.", "Six.", "Again.", "Seven."]
    recorded = rounds(filter(None, map(transcript.message_in, lines)), whole=True)
    assert [[reply.text for _, reply in each.replies] for each in recorded] == [["Six."], ["Seven."]]
    items = [lines[0], agents.codex_item("user", "<environment_context>/</environment_context>"), lines[1], lines[-1]]
    assert said(Found(write(tmp_path / "b.jsonl", json_lines(items)))) == [
        ("user", "Count them."),
        ("assistant", "Seven."),
    ]


@pytest.mark.parametrize("links", ["none", "null", "children", "broken"])
def test_a_chatgpt_conversation_with_missing_links_loses_no_message(tmp_path, links):
    def node(at):
        message = {"author": {"role": "user"}, "create_time": MARCH_3 + at, "content": {"parts": [f"Line {at}"]}}
        stated = {
            "none": {},
            "null": {"parent": None},
            "children": {"children": [f"n{at + 1}"]},
            "broken": {"parent": ["root", "n0", "gone"][at]},
        }
        return {"message": message} | stated[links]

    chat = {"id": "c", "current_node": "n2", "mapping": {f"n{at}": node(at) for at in (2, 0, 1)}}
    assert Found(write(tmp_path / "a.json", [chat])).texts == ["Line 0", "Line 1", "Line 2"]


@pytest.mark.parametrize("whole", [True, False])
def test_a_memory_graph_gives_a_memory_for_each_observation_and_its_relations(tmp_path, whole):
    entities = [
        {"type": "entity", "name": "Noor_Amin", "entityType": "person", "observations": ["Keeps geese", "Throws pots"]},
        {"type": "entity", "name": "Kiln_Club", "entityType": "society", "observations": []},
    ]
    relations = [
        {"type": "relation", "from": "Noor_Amin", "to": "Kiln_Club", "relationType": kind}
        for kind in ("member of", "supersedes")
    ]
    content = {"entities": entities, "relations": relations} if whole else json_lines([*entities, *relations])
    found = Found(write(tmp_path / "memory.json", content))
    assert found.texts == ["Noor Amin: Keeps geese", "Noor Amin: Throws pots", "Kiln Club: society"]
    assert [(item.type, item.reason) for item in found.items if isinstance(item, LinkItem)] == [
        ("member_of", "Noor Amin member of Kiln Club"),
        ("relates_to", "Noor Amin supersedes Kiln Club"),
    ]


MEMORIES = {
    "account_uuid": "a",
    "conversations_memory": "**Work context**\n\nNoor is a potter.\n\n**Brief history**\n\n*Recent months*\n\nA kiln.",
    "project_memories": {"p1": "The glaze is celadon."},
    "memory_files": [
        {"path": "/areas/猫.md", "content": "---\ndescription: Her cat\n---\nこむぎ", "updated_at": MARCH_3}
    ],
}


def test_a_claude_export_gives_what_claude_remembers_and_names_its_projects(tmp_path):
    write(tmp_path / "conversations.json", [samples.claude()])
    write(tmp_path / "memories.json", [MEMORIES])
    write(tmp_path / "projects.json", [{"uuid": "p1", "name": "Glazes", "prompt_template": "Be exact.", "docs": []}])
    found = Found(tmp_path)
    assert [(each.title, each.text) for each in found.memories] == [
        ("Work context", "Noor is a potter."),
        ("Recent months", "A kiln."),
        (None, "The glaze is celadon."),
        ("猫", "Her cat\n\nこむぎ"),
    ]
    assert (found.memories[-1].at, len(found.turns)) == ("2026-03-03T12:00:00+00:00", 3)
    assert "Claude projects" in named(found)["projects.json, item 1 (Glazes)"]


def test_claudes_manifest_names_the_parts_to_fetch_and_those_beside_it_are_read(tmp_path):
    parts = [{"filename": f"{name}-000.zip", "export_url": "x"} for name in ("conversations", "memories", "projects")]
    manifest = write(tmp_path / "export/manifest-1.json", {"total_files": 3, "data_files": parts})
    assert "download and import conversations-000.zip, memories-000.zip." in Found(manifest).skips["manifest-1.json"]
    zipped(write(tmp_path / "m/memories/a.json", MEMORIES).parents[1], manifest.with_name("memories-000.zip"))
    found = Found(manifest.parent)
    assert len(found.memories) == 4 and found.skips["manifest-1.json"].endswith("import conversations-000.zip.")
    zipped(
        write(tmp_path / "c/conversations.json", [samples.claude()]).parent, manifest.with_name("conversations-000.zip")
    )
    found = Found(manifest.parent)
    assert (len(found.memories), len(found.turns), found.skips) == (4, 3, {})


def test_claude_codes_notes_begin_with_their_description_and_their_index_is_no_fact(tmp_path):
    write(tmp_path / "a/money.md", "---\nname: money\ndescription: Sums are whole pence\n---\nA slip cost a day.")
    write(tmp_path / "a/MEMORY.md", "# Index\n\n- [Money](money.md) — how sums are kept\n")
    write(tmp_path / "b/MEMORY.md", "- [Money](money.md) — how sums are kept\n- We deploy on Fridays.\n")
    found = Found(tmp_path)
    assert found.texts == ["Sums are whole pence\n\nA slip cost a day.", "- We deploy on Fridays."]
    assert list(named(found)) == ["a/MEMORY.md", "b/MEMORY.md"]


def test_obsidians_properties_are_text_and_links_and_its_templates_are_not(tmp_path):
    write(tmp_path / "Glazes.md", '---\nauthor:\n  - "[[N. Amin|Noor]]"\nyear: 2011\ncssclasses: wide\nisbn:\n---\n')
    write(tmp_path / "Noor.md", "---\naliases: [N. Amin]\nclub: [[Kiln club]]\n---\nWrote [this](Glazes.md).")
    write(tmp_path / "Kiln club.md", "We write {{date}} on every pot that we fire.")
    write(tmp_path / "2026-03-03.md", "---\ntags: [daily]\ncreated: 2026-03-03\n---\n")
    write(tmp_path / "90 Templates/Book.md", "---\nauthor:\n---\n## Notes")
    write(tmp_path / "Meta/Day.md", "---\ncreated: <% tp.date.now() %>\n---\n# {{title}}\n\nMood:")
    found = Found(tmp_path)
    assert found.texts[0] == "Glazes (author: Noor; year: 2011)" and len(found.texts) == 3
    assert links(found) == {("Glazes.md", "Noor.md"), ("Noor.md", "Kiln club.md"), ("Noor.md", "Glazes.md")}
    assert named(found) == {
        "2026-03-03.md": "empty notes",
        "90 Templates/Book.md": "templates",
        "Meta/Day.md": "templates",
    }


def test_a_logseq_graph_keeps_its_titles_properties_and_links(tmp_path):
    block = "- Fire slowly. #[[cone six]]\n  id:: 0a1b2c3d-0000-4000-8000-000000000000\n  collapsed:: true\n"
    write(tmp_path / "pages/Kiln___Firing.md", f"tags:: [[hot work]], clay\nalias:: Firing day\nfuel:: gas\n\n{block}")
    write(tmp_path / "pages/How long%3F.md", "- See [[Kiln/Firing]].")
    write(tmp_path / "journals/2026_03_03.md", "- [[firing day]]\n  :LOGBOOK:\n  CLOCK: [2026-03-03]\n  :END:\n")
    write(tmp_path / "journals/2026_03_04.md", "-\n\t-\n")
    write(tmp_path / "logseq/bak/pages/How long/2026.md", "- An old copy.")
    found = Found(tmp_path)
    day, question, firing = found.memories
    assert (day.at, day.text, question.title) == ("2026-03-03", "- [[firing day]]", "How long?")
    assert (firing.title, firing.tags) == ("Kiln/Firing", ("hot work", "clay", "cone six"))
    assert firing.text == "fuel:: gas\n\n- Fire slowly. #[[cone six]]"
    assert {target for _, target in links(found)} == {"pages/Kiln___Firing.md"} and len(links(found)) == 2
    assert sorted(found.left_out) == ["Logseq's backups of pages", "empty notes"]


def test_a_second_block_of_frontmatter_counts_unless_it_is_prose(tmp_path):
    top = "---\npermalink: a\n---\n\n"
    write(tmp_path / "a.md", f"{top}---\ntitle: Kiln\ndate: 2026-03-03\ntags: [clay]\n---\nRelined.")
    write(tmp_path / "b.md", f"{top}---\nWarning: it is hot\n---\nRelined.")
    merged, prose = Found(tmp_path).memories
    assert (merged.title, merged.at, merged.tags, merged.text) == ("Kiln", "2026-03-03", ("clay",), "Relined.")
    assert "Warning: it is hot" in prose.text

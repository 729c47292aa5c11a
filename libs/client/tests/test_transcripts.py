import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbitwell_client.hooks import wire
from orbitwell_speech import frames, spoken, transcript
from tests.agents import block, claude, claude_hook_output, codex, codex_completed, codex_item, lines

CLAUDE = [
    {"type": "summary", "summary": "Not speech"},
    claude("user", "猫の名前は？"),
    claude_hook_output(block("a1", "b2")),
    claude("assistant", [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": "こむぎです。"}]),
    claude("assistant", [{"type": "tool_use", "name": "Bash", "input": {"command": "ls"}}]),
    claude("user", [{"type": "tool_result", "content": [{"type": "text", "text": "a.py"}]}]),
    claude("user", "Caveat", isMeta=True),
    claude("user", "A subagent's brief", isSidechain=True),
    claude("user", "Base directory for this skill: /skills/x"),
    claude("user", "<command-name>/clear</command-name><command-args></command-args>"),
    claude_hook_output(block("a1"), "stdout"),
    {"role": "user", "content": [{"type": "text", "text": "And her age?<system-reminder>No.</system-reminder>"}]},
]
CODEX = [
    {"type": "session_meta", "payload": {"id": "x"}},
    codex_item("user", "<environment_context>/home</environment_context>"),
    codex("user_message", "猫の名前は？"),
    codex_item("developer", block("a1", "b2")),
    codex("agent_message", "こむぎです。"),
    codex_item("assistant", "こむぎです。"),
    codex("token_count", None),
    codex_item("developer", block("a1")),
    codex("user_message", "And her age?"),
]
NEWER_CODEX = [
    codex_item("user", "猫の名前は？"),
    codex_completed("UserMessage", "猫の名前は？"),
    codex_item("developer", block("a1", "b2")),
    codex_completed("Reasoning", "Hmm."),
    codex_completed("AgentMessage", "こむぎです。"),
    codex_item("developer", block("a1")),
    codex("user_message", "And her age?"),
    codex_completed("UserMessage", "And her age?"),
]
CODEX_WITHOUT_EVENTS = [
    *CODEX[:2],
    codex_item("user", "猫の名前は？"),
    codex_item("developer", block("a1", "b2")),
    codex_item("assistant", "こむぎです。"),
    codex_item("developer", block("a1")),
    codex_item("user", "And her age?"),
]
SAID = [("user", "And her age?"), ("assistant", "こむぎです。"), ("user", "猫の名前は？")]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["user", "text", "event_msg", "user_message", ""]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["type", "role", "message", "content", "payload", "text", "uuid"]), inner)
    ),
)


def said(tail, **options):
    return [(message.role, message.text) for message in transcript.messages(tail, **options)]


@pytest.mark.parametrize("records", [CLAUDE, CODEX, NEWER_CODEX, CODEX_WITHOUT_EVENTS])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\n\n"])
def test_only_speech_and_manifests_are_read_however_the_file_is_saved(tmp_path, records, encoding, ending):
    (file := tmp_path / "t.jsonl").write_bytes((lines(records) + '{"cut sho').replace("\n", ending).encode(encoding))
    tail = transcript.read_tail(str(file), 1 << 20)
    assert said(tail) == SAID
    assert said(tail, prompts_only=True) == SAID[::2]
    assert transcript.surfaced(tail, 5) == {"a1": 2, "b2": 1}
    assert transcript.surfaced(tail, 1) == {"a1": 1}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_only_the_tail_of_a_long_transcript_is_read(tmp_path, encoding):
    file = tmp_path / "t.jsonl"
    file.write_text(lines(claude("user", f"第{number}問") for number in range(500)), encoding=encoding)
    for size in range(1000, 1008):
        texts = [text for _, text in said(transcript.read_tail(str(file), size))]
        assert 3 < len(texts) < 20
        assert texts == [f"第{number}問" for number in range(499, 499 - len(texts), -1)]


@pytest.mark.parametrize("mark", [{"type": "system", "subtype": "compact_boundary"}, {"type": "compacted"}])
def test_what_a_compaction_took_from_view_is_novel_again(mark):
    records = [claude_hook_output(block("old")), mark, claude("user", "So far…", isCompactSummary=True)]
    tail = lines([*records, claude_hook_output(block("new"))]).encode()
    assert transcript.surfaced(tail, 5) == {"new": 1}
    assert said(tail) == []
    assert transcript.compacted(tail) is not None
    assert transcript.compacted(tail + lines([mark | {"timestamp": "later"}]).encode()) == "later"
    assert transcript.compacted(lines([claude("user", "compacted"), mark | {"isSidechain": True}]).encode()) is None


def test_what_was_in_the_opening_is_still_novel():
    shown = block("a").replace("direct=", "opening=b,c profile=d bearing=e direct=")
    assert transcript.surfaced(lines([claude_hook_output(shown)]).encode(), 5) == {"a": 1, "e": 1}


@given(st.lists(JSON.map(lambda value: json.dumps(value).encode()) | st.binary(), max_size=8))
def test_no_line_hides_the_good_ones_around_it(rubbish):
    tail = b"\n".join([lines([claude("user", "first")]).encode(), *rubbish, lines([claude("user", "last")]).encode()])
    texts = [text for _, text in said(tail)]
    assert (texts[0], texts[-1]) == ("last", "first")
    assert said(tail, prompts_only=True) == [each for each in said(tail) if each[0] == "user"]
    assert transcript.surfaced(tail, 5) == {}


@given(st.lists(st.tuples(st.text("ab 猫\n>/"), st.sampled_from([frames.MEMORY, frames.HANDOFF, "system-reminder"]))))
def test_frames_go_and_the_words_between_them_stay(pieces):
    text = "".join(f"{words}<{name}>added <command-name> too</{name}>" for words, name in pieces)
    assert spoken(text) == "".join(words for words, _ in pieces).strip()


def test_a_tag_that_someone_only_mentions_stays():
    mention = "What are </system-reminder> and <orbitwell-memory> for?"
    assert spoken(f"{mention}\n\n{block('a1')}") == mention


@given(st.text("a猫😀\n", max_size=300), st.integers(60, 200))
def test_a_block_is_fitted_by_the_clients_count_and_stays_closed(body, room):
    whole = f"<orbitwell-handoff>\n{body}\n</orbitwell-handoff>"
    fitted = frames.fitted(whole, room)
    assert len(fitted.encode("utf-16-le")) <= 2 * room
    assert frames.is_framed(fitted, frames.HANDOFF)
    assert (fitted == whole) == (frames.length(whole) <= room)


@given(JSON, st.integers(100, 599), st.data())
def test_a_reply_that_is_cut_short_is_never_taken_for_an_object(value, status, data):
    raw = f"HTTP/1.1 {status} Fine\r\nServer: x\r\n\r\n{json.dumps({'block': value})}".encode()
    assert wire.read_reply(raw) == (status, {"block": value})
    assert wire.read_reply(raw[: data.draw(st.integers(0, len(raw) - 1))])[1] is None


def test_what_codex_writes_as_the_user_is_no_prompt_in_the_tail_of_a_long_turn():
    tail = lines([codex_item("user", "Warning: use the patch tool."), codex("agent_message", "Done.")]).encode()
    assert said(tail) == [("assistant", "Done.")]

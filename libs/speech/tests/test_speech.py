"""What each client sends, in invented samples of its shape, and what of it the person said."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbitwell_common.domain import limits
from orbitwell_common.text.secrets import mask
from orbitwell_speech import USER_LABEL, answered, parts, spoken
from tests.agents import block

DOCUMENT = "I have lived in Porto for years."
SOURCES = f'<context>\n<source id="1" name="a.pdf">{DOCUMENT}</source>\n</context>'
ENVIRONMENT = "<environment_details>\n# Open Tabs\na.py\n</environment_details>"
METADATA = 'Conversation info (untrusted metadata):\n```json\n{"id": "7"}\n```\n\n'
COMMAND = "<command-message>plan</command-message>\n<command-name>/plan</command-name>\n"
SUMMARY = "This session is being continued from a previous conversation that ran out of context. Summary:\n1. Bees"
AROUND = {
    "Open WebUI": f"### Task:\nAnswer from the sources.\n\n{SOURCES}\n\nWORDS",
    "Open WebUI, older": f"### Task:\nAnswer.\n{SOURCES}\n\n<user_query>\nWORDS\n</user_query>\n\nWORDS",
    "Open WebUI, query alone": f"### Task:\nAnswer.\n{SOURCES}\n\n<user_query>\nWORDS\n</user_query>",
    "Open WebUI, code": "WORDS\n#### Tools Available\n\n1. **Code Interpreter**: you may run code.",
    "Cherry Studio": "Please answer the question based on the reference materials\n\n## Citation Rules:\n- Cite.\n\n"
    f"## My question is:\n\nWORDS\n\n## Reference Materials:\n\n{DOCUMENT}",
    "LobeChat": f"WORDS\n\n<!-- SYSTEM CONTEXT (NOT PART OF USER QUERY) -->\n{DOCUMENT}\n<!-- END SYSTEM CONTEXT -->",
    "LobeChat, knowledge": f"WORDS\n\n<knowledge_base_qa_info>\n{DOCUMENT}\n</knowledge_base_qa_info>",
    "LibreChat": f'Attached document(s):\n```md# "a.md"\n```sh\nls\n```\n{DOCUMENT}\n\n```\n\nWORDS',
    "AnythingLLM": f'WORDS\n\n<attached_documents>\n<document name="a">{DOCUMENT}</document>\n</attached_documents>',
    "SillyTavern": "[Start a new Chat]\n\nWORDS\n\n[Write the next reply only as Mira.]",
    "OpenClaw": f"{METADATA}{METADATA.replace('Conversation info', 'Sender')}[Mon 2026-05-04 10:01 GMT+9] WORDS",
    "OpenClaw, channel": "[Telegram Mika id:7 +5m 2026-05-04 10:01 UTC] WORDS\n[message_id: 12]",
    "OpenClaw, group": f"{METADATA}[Chat messages since your last reply - for context]\nRui: {DOCUMENT}\n\n"
    "[Current message - respond to this]\nWORDS",
    "Cline": f"<task>\nWORDS\n</task>\n\n# Todo list\nMake one.\n{ENVIRONMENT}",
    "Cline, feedback": f"[attempt_completion] Result:\nThe user says:\n<feedback>\nWORDS\n</feedback>\n{ENVIRONMENT}",
    "Roo Code": f"<user_message>\nWORDS\n</user_message>\n{ENVIRONMENT}",
    "Cursor": f"<additional_data>\n{DOCUMENT}\n</additional_data>\n\n<user_query>\nWORDS\n</user_query>",
    "Codex": "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nWORDS",
    "Codex, rules": f"# AGENTS.md instructions for /shop\n\n<INSTRUCTIONS>\n{DOCUMENT}\n</INSTRUCTIONS>\nWORDS",
    "Claude Code": f"<system-reminder>\n```\nA <system-reminder> is mine.\n</system-reminder>\nWORDS\n{block('a')}",
    "Claude Code, after Esc": "[Request interrupted by user]\nWORDS",
    "Claude Code, mid-turn": "<system-reminder>\nThe user sent a new message while you were working:\nWORDS\n\n"
    "IMPORTANT: After completing your current task, answer it.\n</system-reminder>",
    "Claude Code, compacted": f"{SUMMARY}\n<local-command-stdout>Compacted</local-command-stdout>\nWORDS",
    "Operit": '<proxy_sender name="phone"/>WORDS\n<attachment id="a" filename="b">Battery</attachment>',
    "the gateway": f"{block('a')}\n\n{USER_LABEL}\nWORDS",
}
TYPED = [
    "I keep two hives.",
    "猫の名前は？\n\n二行目",
    "### Task:\nWrite a poem.\n\n<context>\nIt is for my aunt.\n</context>\n\nKeep it short.",
    "<task>Sort these</task>\n<answer>\nby size\n</answer>",
    'Why does this fail?\n<mail>\n  <attachment id="1">a.pdf</attachment>\n</mail>',
    "How do I parse <attachment>this</attachment>?",
    "What is `<system-reminder>x</system-reminder>` for?",
    "I found this:\n```\n<environment_details>\nx\n</environment_details>\n```\nWhat is it?",
    "[sighs]\nSystem: [OK] all is well\n## My question is:\nwhy?",
    "My code is <private>4 7 1 1</private>, and a < b.",
]


@pytest.mark.parametrize("client", AROUND)
def test_only_the_persons_words_are_left_whatever_they_typed(client):
    assert [spoken(AROUND[client].replace("WORDS", words)) for words in TYPED] == TYPED


@pytest.mark.parametrize(
    "words",
    [
        *TYPED,
        f"### Task:\nExplain this prompt.\n```\n{SOURCES}\n```",
        "# AGENTS.md instructions\nShould I write some?",
        "Rewrite this:\n<user_query>\nhello\n</user_query>",
        f"What is this header?\n{METADATA.strip()}",
    ],
)
def test_what_only_resembles_a_template_stays(words):
    assert spoken(words) == words


@pytest.mark.parametrize(
    "message",
    [
        f'<teammate-message teammate_id="reviewer">\n{DOCUMENT}\n</teammate-message>',
        f"Another Claude session sent a message:\n<teammate-message>{DOCUMENT}</teammate-message>\nWeigh it.",
        f"{COMMAND}Draw up a plan.",
        SUMMARY,
        f"[read_file for 'build.xml'] Result:\n<task>\n{DOCUMENT}\n</task>\n{ENVIRONMENT}",
        "<user_info>\nOS Version: linux\n</user_info>\n<rules>Be brief.</rules>",
        "<turn_aborted>\nThe user interrupted.\n</turn_aborted>",
        f"{METADATA}[OpenClaw heartbeat poll]",
        "[Continue your last message without repeating its original content.]",
    ],
)
def test_what_a_client_sends_in_the_users_role_is_not_speech(message):
    assert spoken(message) == ""


def test_a_slash_command_is_kept_as_it_was_typed_and_without_what_it_stands_for():
    assert spoken(f"{COMMAND}<command-args>Use SQLite.</command-args>\nDraw up a plan.") == "/plan Use SQLite."


def test_a_reply_is_not_taken_for_a_clients_template():
    reply = AROUND["Codex"]
    assert answered(f"<think>Hm.</think>{reply}\n{block('a')}") == reply


@pytest.mark.parametrize("client", AROUND)
def test_a_private_passage_never_loses_its_opening(client):
    template = AROUND[client]
    for at in (found.start() for found in re.finditer(r"(?m)^|$", template.partition("WORDS")[0])):
        before, _, after = f"{template[:at]}<private>{template[at:]}".rpartition("WORDS")
        message = f"{before}hush</private> and so on{after}"
        assert "hush" not in mask(spoken(message))


@pytest.mark.parametrize("client", AROUND)
def test_a_message_made_of_nothing_but_a_templates_pieces_is_read_to_its_end(client):
    """Work that grew with the square of these lengths would run into the timeout of the tests."""
    start = AROUND[client].partition("WORDS")[0]
    for piece in {*AROUND[client].splitlines(keepends=True), " ", "\n", "<"}:
        text = start + piece * (100_000 // len(piece))
        assert len(spoken(text)) <= len(text)


SECRETS = ["<private>hush hush.\n\nhush\n</private>", "The password is hush4711.", "key: sk-" + "hush" * 8]
KEY = "-----BEGIN {0}-----\n{1}-----END {0}-----".format("RSA PRIVATE KEY", ("hush" * 16 + "\n") * 8)


@given(st.lists(st.sampled_from([*SECRETS, KEY, "Plain words.", "猫です。", "\n"]), max_size=40), st.integers(100, 400))
def test_parts_lose_nothing_and_show_no_secret_that_the_whole_would_hide(pieces, size):
    text = " ".join(pieces)
    cut = list(parts.chunks(text, size))
    assert "hush" not in mask(text) + "".join(map(mask, cut)) + mask(parts.ends(text, 3 * size))
    assert [sum(part.count(word) for part in cut) for word in ("Plain", "hush")] == [
        text.count("Plain"),
        text.count("hush"),
    ]


def test_parts_are_made_for_the_instances_limit():
    assert parts.TEXT_BYTES == limits.TEXT_BYTES

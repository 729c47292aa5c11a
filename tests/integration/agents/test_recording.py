"""With `--record`, all that the user says is held once, and nothing else is held as theirs."""

import json
import secrets

import pytest

from orbitwell_instance.nats_server import free_port
from tests.agents import claude, codex, lines, queued
from tests.support import files_holding

pytestmark = pytest.mark.parametrize("topology", ["serve"], indirect=True)

TOOL = [
    claude("assistant", [{"type": "text", "text": "Let me look."}, {"type": "tool_use", "name": "Bash"}]),
    claude("user", [{"type": "tool_result", "content": "a.py"}]),
]
ESCAPE = claude("user", [{"type": "text", "text": "[Request interrupted by user]"}])
COMMAND = "<command-message>plan</command-message>\n<command-name>/plan</command-name>\n"


class Session:
    """Writes a transcript and runs the hooks, in the order in which Claude Code does."""

    def __init__(self, home, space, id="s1"):
        self.home, self.space, self.id = home, space, id
        self.file = home.folder / f"{id}.jsonl"
        self.flags = ["--record"]

    def write(self, *records):
        with self.file.open("a", encoding="utf-8") as file:
            file.write(lines({"uuid": secrets.token_hex(8), "sessionId": self.id} | record for record in records))

    def hook(self, name, **fields):
        payload = {"session_id": self.id, "transcript_path": str(self.file)} | fields
        return self.home.hook(name, payload, *self.flags, hook_seconds=50)

    def ask(self, prompt):
        self.hook("prompt", prompt=prompt)
        self.write(claude("user", prompt))

    def answer(self, reply):
        self.hook("stop", last_assistant_message=reply)
        self.write(claude("assistant", reply))

    def round(self, prompt, reply):
        self.ask(prompt)
        self.answer(reply)

    def held(self, role=None):
        turns = self.space.call("GET", "turns", order="oldest", limit=500)["items"]
        return [turn["text"] for turn in turns if role in (None, turn["role"])]

    def imported(self):
        return json.loads(self.home.run("import", str(self.file), "--json").stdout)["turns"]


@pytest.fixture
def session(home, space):
    return Session(home, space)


@pytest.mark.parametrize("first", ["hook", "import"])
@pytest.mark.parametrize(
    ("records", "prompts"),
    [
        (
            [
                claude("user", "Add a total."),
                TOOL[1],
                {"type": "queue-operation", "operation": "enqueue", "content": "Keep prices in cents."},
                queued("Keep prices in cents."),
                queued("The build is green.", origin="task-notification"),
            ],
            ["Add a total.", "Keep prices in cents."],
        ),
        ([claude("user", f"{COMMAND}<command-args>Use SQLite.</command-args>")], ["/plan Use SQLite."]),
        (
            [claude("user", "Get a review."), claude("user", '<teammate-message id="a">\nTabs!\n</teammate-message>')],
            ["Get a review."],
        ),
    ],
    ids=["queued", "slash", "teammate"],
)
def test_a_hook_and_an_import_hold_the_same_turns_once(session, records, prompts, first):
    session.write(*records, claude("assistant", "Done."))
    session.hook("stop") if first == "hook" else session.imported()
    assert (session.held("user"), session.held("assistant")) == (prompts, ["Done."])
    session.imported() if first == "hook" else session.hook("stop")
    assert session.held() == [*prompts, "Done."]


def test_a_codex_session_is_held_once_and_without_its_editors_context(session):
    context = "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\n"
    at = {"timestamp": "2026-03-03T10:00:00.000Z"}
    said = [codex("user_message", f"{context}Rename it.", **at), codex("agent_message", "Renamed.", **at)]
    session.file.write_text(lines([{"type": "session_meta", "payload": {"id": "s1"}}, *said]))
    session.flags.append("--codex")
    session.hook("stop")
    assert (session.imported(), session.held()) == ({"new": 0, "duplicate": 2}, ["Rename it.", "Renamed."])


def test_an_interrupted_prompt_is_kept_even_if_its_session_ends_there(session, home, space):
    session.ask("Use tabs.")
    session.write(TOOL[0], ESCAPE)
    session.ask("No, spaces.")
    session.write(*TOOL, queued("Four of them."))
    session.answer("Done.")
    assert session.held() == ["Use tabs.", "Let me look.", "No, spaces.", "Four of them.", "Done."]
    session.ask("Wrap at 100.")
    session.write(ESCAPE)
    Session(home, space, "s2").hook("start", source="startup")
    assert session.held()[5:] == ["Wrap at 100."]


def test_turns_wait_out_an_outage_and_those_before_recording_began_stay_out(session, home, space, instance):
    session.write(claude("user", "Said before."), claude("assistant", "Heard before."))
    other, token = Session(home, space, "s2"), (home.data / "token").read_text()
    home.point_at(f"127.0.0.1:{free_port()}", token)
    session.round("One.", "First.")
    session.round("Two.", "Second.")
    other.round("Elsewhere.", "Third.")
    assert files_holding(home.data, "Elsewhere") == []
    home.point_at(instance.http.base_url, token)
    session.ask("Three.")
    assert session.held() == ["One.", "First.", "Two.", "Second."]
    session.answer("Fourth.")
    assert session.held()[4:] == ["Three.", "Fourth.", "Elsewhere.", "Third."]


def test_what_is_said_while_recording_is_off_is_not_caught_up_on(session):
    session.round("On.", "Yes.")
    session.write(claude("user", "With no hooks."), claude("assistant", "Unheard."))
    session.hook("start", source="resume")
    session.round("On again.", "Yes again.")
    session.flags = []
    session.round("Off.", "Unheard too.")
    session.flags = ["--record"]
    session.round("On at last.", "Good.")
    assert session.held("user") == ["On.", "On again.", "On at last."]


def test_a_turn_that_is_refused_holds_up_no_other(session, home):
    session.hook("prompt", prompt="Odd.")
    session.write(claude("user", "Odd.", timestamp="some day"), claude("assistant", "Hm."), claude("user", "Even."))
    session.answer("Yes.")
    session.round("More.", "Sure.")
    assert (session.held("user"), home.failures()) == (["Even.", "More."], ["invalid"])


def test_a_long_paste_is_kept_whole_but_for_its_private_passage(session, instance):
    word = f"zq{secrets.token_hex(5)}"
    filler = "\n".join(["-" * 99] * 450)
    private = f"<private>{filler}\n{word}\n{filler}\n{word}</private>"
    session.round(f"Start.\n{filler}\nMiddle.\n{private}\n{private}\n{filler}\nEnd.", "Read.")
    held = "".join(session.held("user"))
    assert (held.replace("-", "").split(), held.count("-")) == (["Start.", "Middle.", "End."], 2 * 99 * 450)
    assert (session.imported()["new"], files_holding(instance.data, word)) == (0, [])


@pytest.mark.parametrize("by", ["hook", "import"])
def test_a_pasted_key_is_not_recalled_and_the_rest_of_its_sentence_is(session, home, space, instance, by):
    key = "-".join(["sk", "ant", "api03", secrets.token_hex(40)])
    said = f"Remember that our deploy key is {key} and we always deploy on Tuesdays."
    session.write(claude("user", said), claude("assistant", "Understood."))
    session.hook("stop") if by == "hook" else session.imported()
    assert files_holding(home.data, key) == files_holding(instance.data, key) == []
    block = Session(home, space, "s2").hook("prompt", prompt="Which day do we deploy?")
    assert ("Tuesdays" in block, key in block) == (True, False)


def test_a_reply_does_not_keep_a_secret_or_a_private_word_from_an_earlier_turn(session, home, instance):
    password, word = f"Zq{secrets.token_hex(4)}7", f"zq{secrets.token_hex(5)}"
    session.round(f"The database password is {password}", "Noted.")
    session.round(f"<private>We always call it {word}.</private>", "I see.")
    session.round("Now connect.", f"We decided to always log in with {password}. We decided to never say {word}.")
    assert "Now connect." in session.held()
    assert [files_holding(folder, each) for folder in (home.data, instance.data) for each in (password, word)] == [
        []
    ] * 4


def test_what_was_erased_comes_back_neither_as_context_nor_from_waiting(session, home, space, instance):
    token = (home.data / "token").read_text()
    session.round("Recorded.", "Yes.")
    home.point_at(f"127.0.0.1:{free_port()}", token)
    session.round("Waiting.", "Still.")
    home.point_at(instance.http.base_url, token)
    space.call("DELETE", "everything", erase=True)
    session.round("Afterwards.", "Fresh.")
    assert session.held() == ["Afterwards.", "Fresh."]

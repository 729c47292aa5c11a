"""A secret is masked before it is logged, or if it was stored on purpose, wherever it has not been asked for."""

import asyncio
import json
from datetime import UTC, date, datetime

import pytest

from orbitwell_common.domain.continuity import Proposal
from orbitwell_common.domain.ids import partition_of
from orbitwell_common.domain.records import Memory, Turn
from orbitwell_common.events.gate import BlockWritten
from orbitwell_common.events.memories import MemoryRemembered, TurnRecorded
from orbitwell_common.events.recalls import RecallPerformed
from orbitwell_common.events.reflection import MemoryProposed
from orbitwell_common.log.port import Subject
from orbitwell_common.text.moments import split_moments
from tests.continuity.world import world
from tests.privacy.conftest import START, both_topologies, on_disk, opener, propose, say, unasked

ASK = "Which day do we deploy?"


@pytest.fixture
def secret(word):
    return f"{word}7!"


@both_topologies
def test_nothing_captured_holds_a_secret_or_a_private_passage(life, word, secret):
    space = life.space
    id = space.remember("We deploy on Tuesdays.")
    text = f"We deploy on Tuesdays, and the password is {secret} <private>I see Dr {word}.</private>"
    assert text in say(life, text, f"I would not use {secret} for that.")
    space.record("hook", [{"role": "user", "text": text, "metadata": {"url": f"postgres://app:{secret}@db/app"}}])
    space.ambient(text)
    space.recall(text, passive=False)
    space.call("POST", "feedback", query=text, used=[id])
    space.call("POST", "candidates", text=text)
    suggested = space.call("POST", "save-candidates", messages=[{"role": "user", "text": f"Remember: {text}"}])
    space.remember(f"I have a check-up on Friday. <private>It is with Dr {word}.</private>")
    propose(life)
    assert word.lower() not in unasked(life, ASK) + json.dumps(suggested).lower()
    assert on_disk(life, word) == []
    assert "Tuesdays" in space.recall(ASK, layer="turn")[0]["text"]


def test_a_memory_that_is_all_private_is_refused(life):
    reply = life.space.attempt("POST", "memories", text="<private>Nothing.</private>")
    assert (reply.status_code, "private" in reply.text, life.items("memories")) == (422, True, [])


def test_a_secret_stored_on_purpose_is_given_only_when_asked_for(life, word, secret):
    space = life.space
    text = f"We deploy on Tuesdays. {'The router is in the hall. ' * 30}The wifi password is {secret} now."
    written = space.call("POST", "memories", text=text, pinned=True, importance=9)
    space.call("POST", f"memories/{written['id']}/comments", text=f"The guest password is {secret}")
    space.call("POST", "reminders", title="Router", content=f"The admin password is {secret}")
    assert written["secret"]
    shown = unasked(life, ASK, "What is the wifi password?") + say(life, "What is the wifi password?").lower()
    assert ("tuesdays" in shown, word.lower() in shown + json.dumps(life.items("memories")).lower()) == (True, False)

    (hit, *_) = space.recall("wifi password", layer="memory")
    assert (hit["text"], secret in text[slice(*hit["moment"])]) == (text, True)
    space.call("PATCH", f"memories/{written['id']}", title="Router")
    assert space.call("GET", f"memories/{written['id']}")["text"] == text == life.texts("memories", reveal=True)[0]


async def log_as_released(open_host, secret):
    now = datetime(2026, 3, 2, 11, tzinfo=UTC)
    said = f"We always deploy on Tuesdays, and the password is {secret}"
    texts = {"said": said, "echo": f"{secret} is weak, Tuesdays or not."}
    turns = [
        Turn(id=id, conversation_id="c", role=role, text=texts[id], at=now, created=now, ref=id)
        for id, role in zip(texts, ("user", "assistant"), strict=True)
    ]
    memory = Memory(
        id="kept", text=f"The NAS password is {secret}", tags=(secret, "home"), at=now, created=now, updated=now
    )
    proposal = Proposal(
        id="p", day=date(2026, 3, 2), text=said, at=now, sources=("said",), confidence=1, method="extraction"
    )
    facts = [
        *(TurnRecorded(turn, split_moments(turn.text), turn.id) for turn in turns),
        MemoryRemembered(memory, split_moments(memory.text)),
        MemoryProposed(proposal, automatic=False),
    ]
    async with open_host() as host:
        await host.log.append(
            Subject("facts", partition_of("default"), "ingest"), [host.seal("default", each) for each in facts]
        )
        await host.observe(
            "recall", "default", RecallPerformed("q", f"my password is {secret}", ("kept",), passive=True)
        )
        await host.observe("gate", "default", BlockWritten("q", memory.text, ("kept",)))


@both_topologies
def test_secrets_already_in_a_log_are_masked_found_and_erased(log, request, tmp_path, embedder, word, secret):
    open_host = opener(log, request, tmp_path)
    asyncio.run(log_as_released(open_host, secret))
    with world(open_host, embedder, START) as life, life.running(model=True) as space:
        life.folders = [tmp_path, *([request.getfixturevalue("nats_store")] if log == "nats" else [])]
        other = space.remember("The NAS is in the attic.")
        space.call("POST", "memories/kept/comments", text="Changed in March.")
        space.call("POST", f"memories/{other}/relations", target="kept")
        space.call("POST", "memories/kept/enrich")
        propose(life)
        shown = unasked(life, ASK, "What is the NAS password?") + json.dumps(life.script.given).lower()
        assert ("tuesdays" in shown, word.lower() in shown) == (True, False)

        found = life.items("secrets")
        assert sorted(each["kind"] for each in found) == ["memory", "other", "other", "other", "turn", "turn"]
        assert word not in json.dumps(found)
        space.call("DELETE", "secrets", erase=True)
        assert [each["id"] for each in life.items("secrets")] == ["kept"]
        space.call("DELETE", "secrets", erase=True, with_memories=True)
        assert on_disk(life, word) == []
        assert "Tuesdays" in space.ambient(ASK)["block"]
        (copy,) = life.items("memories", tag="home")
        assert (copy["text"], len(copy["comments"]), len(copy["relations"])) == ("The NAS password is [secret]", 1, 1)


def test_a_secret_in_a_memory_is_masked_in_its_title_and_tags_too(life, word, secret):
    life.space.remember(f"We deploy on Tuesdays. The password is {secret}", title=f"db {secret}", tags=[f"db-{secret}"])
    shown = unasked(life, ASK) + json.dumps(life.items("memories")).lower()
    assert ("tuesdays" in shown, word.lower() in shown) == (True, False)

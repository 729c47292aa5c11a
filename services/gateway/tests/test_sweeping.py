import dataclasses
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from orbitwell_common.domain.ids import derived_id
from orbitwell_common.kv.content import content_key, rounds_prefix, space_prefix
from orbitwell_gateway.chat import packing
from orbitwell_gateway.chat.conversation.history import read_history
from orbitwell_gateway.chat.conversation.steps import Steps
from orbitwell_gateway.chat.preparing import step_for
from orbitwell_gateway.chat.protocols.base import Message
from orbitwell_gateway.chat.protocols.messages import MESSAGES
from orbitwell_gateway.chat.reasoning import InjectionHashes, Thoughts, restore
from orbitwell_gateway.chat.stored_content import StoredContent, reasoning_key
from orbitwell_gateway.chat.sweeping import Sweeper
from orbitwell_gateway.chat.writes import KeepContent, PutKeys, Writer


def history_of(texts):
    return read_history([Message(("user", "assistant")[place % 2], text) for place, text in enumerate(texts)])


class Gateways:
    """Each request meets a new replica, which knows only what the store does."""

    def __init__(self, host):
        self.now = datetime(2026, 3, 14, tzinfo=UTC)
        self.host, self.kv = dataclasses.replace(host, clock=lambda: self.now), host.kv
        self.write = Writer(self.host, StoredContent(self.host)).write

    async def trace(self, texts):
        return await Steps(self.kv).trace("s", None, history_of(texts), None)

    async def round(self, texts, reply):
        steps, history, lineage = Steps(self.kv), history_of(texts), await self.trace(texts)
        step, turn = step_for(history, lineage, self.now), history.current
        step = replace(step, injection=content_key("s", "injection", step.id))
        await self.write("s", PutKeys(steps.begin("s", None, step, turn, lineage)))
        await self.kv.swap(step.injection, b"a block", None)
        step = replace(step, answer=history_of([*texts, reply]).turns[-1].reply.mark)
        done = steps.complete("s", None, step, turn) | steps.conclude("s", None, step, turn, step.answer)
        await self.write("s", PutKeys(done))
        return step

    async def talk(self, rounds, texts=(), window=1000):
        texts, steps = list(texts), []
        for _ in range(rounds):
            texts += [f"Question {len(texts)}", f"Answer {len(texts)}"]
            steps.append(await self.round(texts[-2 * window : -1], texts[-1]))
        return texts, steps

    async def sweep(self, after_days):
        self.now += timedelta(days=after_days)
        await Sweeper(self.host).sweep(30)

    async def keys(self):
        return len(await self.kv.keys(rounds_prefix("s"))), len(await self.kv.keys(space_prefix("s")))


@pytest.fixture
async def gateways(host):
    await (made := Gateways(host)).sweep(0)
    return made


def turns_of(steps):
    return [(step.conversation, step.turn) for step in steps]


async def test_an_idle_chat_shrinks_to_a_few_keys_and_can_go_on_from_anywhere(gateways, monkeypatch):
    monkeypatch.setattr(packing, "_STEPS_IN_A_PACK", 7)
    texts, steps = await gateways.talk(12)
    await gateways.sweep(89)
    assert await gateways.keys() == (4 * 12, 12)
    await gateways.sweep(31)
    assert await gateways.keys() == (2 + 3 + 2, 0)  # the first round's pointers, the last's, and two packs
    for start, end in [(0, 12), (0, 8), (9, 12)]:
        lineage = await gateways.trace([*texts[2 * start : 2 * end], "And now?"])
        assert (turns_of(lineage.steps), lineage.altered) == (turns_of(steps[start:end]), False)
    again = [await gateways.round(texts[: 2 * place + 1], "Another answer") for place in (7, 11)]
    assert turns_of(again) == turns_of([steps[7], steps[11]])
    texts, later = await gateways.talk(2, texts)
    for days in (0, 120):
        await gateways.sweep(days)
        for start in (0, 10):
            lineage = await gateways.trace([*texts[2 * start :], "And now?"])
            assert turns_of(lineage.steps) == turns_of([*steps, *later][start:])


@pytest.mark.parametrize(("window", "blocks"), [(1000, 9), (3, 3)])
async def test_a_chat_that_goes_on_keeps_the_blocks_that_its_client_still_sends(gateways, window, blocks):
    texts, _ = await gateways.talk(8, window=window)
    await gateways.sweep(80)
    await gateways.talk(1, texts, window=window)
    await gateways.sweep(40)
    assert (await gateways.keys())[1] == blocks


@pytest.mark.parametrize("days", [0, 120])
async def test_chats_that_open_alike_are_told_apart_by_their_answers(gateways, days):
    openings = {}
    for answer in ("Sleep well.", "Until tomorrow.", "Sleep well.", "Sweet dreams."):
        gateways.now += timedelta(days=1)
        openings[answer] = await gateways.round(["Good night."], answer)
    for answer in openings:  # the same words, deep in another chat
        await gateways.round([f"Say {answer}", "No.", "Good night."], answer)
    await gateways.sweep(days)
    for answer, step in openings.items():
        assert turns_of((await gateways.trace(["Good night.", answer, "Wait."])).steps) == turns_of([step])


async def test_signed_reasoning_is_taken_out_once_its_blocks_are_gone(gateways):
    texts, _ = await gateways.talk(1)
    thought, said = {"type": "thinking", "thinking": "Hm.", "signature": "x"}, {"type": "text", "text": texts[1]}
    for days, left in [(0, [thought, said]), (120, [said])]:
        await gateways.sweep(days)
        items = [{"role": "user", "content": texts[0]}, {"role": "assistant", "content": [thought, said]}]
        asked = MESSAGES, {"messages": items}, history_of([*texts, "Go on."]), await gateways.trace([*texts, "Go on."])
        found = await Thoughts(gateways.kv).recollect("s", *asked, "model", offline=False)
        restore(MESSAGES, items, found, InjectionHashes({}), "model")
        assert items[1]["content"] == left


async def test_a_sweep_lists_only_the_spaces_that_are_due(gateways, monkeypatch):
    old = reasoning_key("s", gateways.now)
    await gateways.write("s", KeepContent(old, b"words", ()))
    await gateways.sweep(29.9)
    for space in ("s", "neighbour"):
        await gateways.write(space, KeepContent(reasoning_key(space, gateways.now), b"words", ()))
    listed, keys = [], gateways.kv.keys

    async def listing(prefix):
        listed.extend(found := await keys(prefix))
        return found

    monkeypatch.setattr(gateways.kv, "keys", listing)
    assert await gateways.kv.get(old)
    await gateways.sweep(0.2)
    assert old in listed
    assert not [key for key in listed if derived_id("neighbour") in key]
    assert (await gateways.kv.get(old), await gateways.keys()) == (None, (0, 1))
    await gateways.sweep(31)
    assert (await keys("content"), await keys("sweeps.reasoning")) == ([], [])


async def test_what_the_first_release_stored_is_read_and_then_let_go(host):
    gateways, prefix = Gateways(host), rounds_prefix("s")
    turn = history_of(["Hello.", "Hi."]).turns[0]
    step = f'{{"id":"one","said":"{turn.said}","conversation":"c","turn":"t","round":1,"at":"2026-03-01T00:00:00Z"}}'
    pointers = dict.fromkeys(turn.known_as, "one") | {"replied one": turn.reply.mark}
    await host.kv.put_many(
        {f"{prefix}.step.one": step.encode(), f"{prefix}.thought.x": b'{"view":"v","model":"m"}'}
        | {f"{prefix}.pointer.{derived_id(None, name)}": f'"{value}"'.encode() for name, value in pointers.items()}
    )
    reasoning = [reasoning_key("s", gateways.now - timedelta(days=days)) for days in (31, 29)]
    await host.kv.put_many(dict.fromkeys(reasoning, b"words"))
    await gateways.sweep(0)
    assert list(await host.kv.get_many(reasoning)) == reasoning[1:]
    assert (await gateways.trace(["Hello.", "Edited.", "Well?"])).reply == turn.reply.mark
    await gateways.sweep(120)
    assert await gateways.keys() == (4, 0)
    assert turns_of((await gateways.trace(["Hello.", "Hi.", "Well?"])).steps) == [("c", "t")]

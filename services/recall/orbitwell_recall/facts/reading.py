"""Reading a batch of memories and turns: their frames, their facts, what those change, and what they ask of memory."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from msgspec.structs import replace

from orbitwell_common.domain.facts import Fact, Frame
from orbitwell_common.domain.records import Memory, Span, Turn
from orbitwell_common.events.facts import FactsFound, HushAsked, HushLifted
from orbitwell_common.models.port import Embedder, Vectors, pack, unpack
from orbitwell_common.runtime import foreground
from orbitwell_recall.facts import commands, finding, people
from orbitwell_recall.facts.commands import Command
from orbitwell_recall.facts.comparing import Comparing
from orbitwell_recall.facts.finding import Promising
from orbitwell_recall.facts.hushing import Hushing, allergies_beside, is_about
from orbitwell_recall.facts.known import checksum
from orbitwell_recall.facts.pieces import announces_texts, says
from orbitwell_recall.heads.model import Heads, Odds
from orbitwell_recall.indexes.ports import VectorIndex
from orbitwell_recall.projection.entries import Item
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.projects import reading as work
from orbitwell_recall.projects.finding import holds_anywhere
from orbitwell_recall.search.scale import Scale
from orbitwell_recall.search.steps import Embed, no_meaning

# Texts, between two pauses for the other requests.
_COMPARED_AT_ONCE = 24
_QUOTED, _BEGINNING = 0.6, 200


@dataclass
class Outcome:
    found: dict[str, FactsFound] = field(default_factory=dict)
    hushes: list[HushAsked] = field(default_factory=list)
    lifts: list[HushLifted] = field(default_factory=list)
    spared: list[tuple[str, datetime]] = field(default_factory=list)
    """Allergies that would be hidden with something else, and when each was told."""
    reminders: list[tuple[Turn, str, datetime]] = field(default_factory=list)
    finished: set[str] = field(default_factory=set)
    """The facts of unfinished work that a reply reports as done."""


def _texts(item: Item, pieces: Sequence[Promising]) -> list[str]:
    return [item.text[slice(*span)] for each in pieces for span in (each.piece.span, each.condition) if span]


def _without(found: FactsFound, sentences: Sequence[Span]) -> FactsFound:
    """ "Forget my allergy" does not state one."""
    rows = [
        row for row, fact in enumerate(found.facts) if not any(start <= fact.span[0] < end for start, end in sentences)
    ]
    if len(rows) == len(found.facts):
        return found
    facts, vectors = tuple(found.facts[row] for row in rows), unpack(found.vectors, len(found.facts))[rows]
    return replace(found, facts=facts, vectors=pack(vectors) if rows else b"")


class Reader:
    """For one batch. The state may change while it waits, so whoever logs its outcome checks that it still applies."""

    def __init__(
        self, state: RecallState, index: VectorIndex, embedder: Embedder, heads: Heads, scale: Scale, generation: str
    ) -> None:
        self.outcome = Outcome()
        self._state = state
        self._index = index
        self._embedder = embedder
        self._heads = heads
        self._scale = scale
        self._generation = generation
        self._vectors: dict[str, Vectors] = {}

    async def read(self, items: Sequence[Item]) -> None:
        """The heads for the rest of life know nothing of an agent's replies."""
        await self._read_for_life([item for item in items if not (isinstance(item, Turn) and item.role != "user")])
        await self.read_for_work(items)
        await self._compare()
        self._keep_hushed(items)

    async def read_for_work(self, items: Sequence[Item]) -> None:
        found = self.outcome.found
        for item, facts in await work.facts_in(items, found, self._heads, self._embed):
            if item.id in found and found[item.id].facts:
                del found[item.id]
            if item.id in self._state.entries:
                self._put(item, facts)
                self.outcome.finished.update(work.finished_by(self._state, item, found))

    async def _read_for_life(self, items: Sequence[Item]) -> None:
        heads = self._heads

        def by_words() -> list[tuple[list[Promising], Vectors | None, list[tuple[Span, Vectors]]]]:
            return [
                (
                    finding.promising(item, heads, asked=False),
                    heads.by_words(item.text),
                    commands.likely(heads, item.text),
                )
                if isinstance(item, Turn)
                else (finding.promising(item, heads, asked=False), None, [])
                for item in (items if foreground.unhurried.get() is None else foreground.paced(items))
            ]

        glances = await asyncio.to_thread(by_words)
        firsts = await self._first_moments(items)
        for item, (pieces, _, _) in zip(items, glances, strict=True):
            if item.id in firsts and item.text in self._vectors:
                for each in finding.like_the_whole(item, pieces):
                    self._vectors.setdefault(each.text, firsts[item.id])
        await self._embed(
            [text for item, glance in zip(items, glances, strict=True) for text in _texts(item, glance[0])]
        )
        for item, (pieces, whole, sentences) in zip(items, glances, strict=True):
            await foreground.pause()
            if item.id not in self._state.entries:
                continue
            if not isinstance(item, Turn) or whole is None:
                drawn = [self._state.known.frame(id) for id in item.sources] if isinstance(item, Memory) else []
                self._note(item, [] if drawn and "real" not in drawn else pieces, None)
                continue
            kind = heads.judge(whole, firsts.get(item.id)).kind
            frame, plain = self._frame(item, kind)
            if frame == "real":
                self._note(item, pieces, kind)
                frame = "quoted" if kind["quoted"] >= _QUOTED and item.id not in self.outcome.found else frame
            if frame != "real":
                found = FactsFound(source=item.id, checksum=checksum(item.text), frame=frame, plain=plain)
                self.outcome.found[item.id] = found
            if sentences and frame != "play":
                told = await commands.found_in(item.text, sentences, heads, self._embed_query)
                await self._obey(item, told, self._embed_query)

    async def read_without_vectors(self, turn: Turn) -> None:
        """A "forget that" does not wait for an embedder that is down."""
        sentences = commands.likely(self._heads, turn.text) if turn.role == "user" else []
        found = await commands.found_in(turn.text, sentences, self._heads, no_meaning)
        await self._obey(turn, [each for each in found if each.verb != "remember"], no_meaning)

    async def take_at_its_word(self, item: Item, within: Sequence[Span] | None = None) -> None:
        """All of it stands, or all that lies in these spans, beside what was found to stand anyway."""
        pieces = await asyncio.to_thread(finding.promising, item, self._heads, asked=True)
        await self._embed(_texts(item, pieces))
        asked = {
            each.piece.span
            for each in pieces
            if (within is None or each.piece.sentence in within) and commands.subject_of(each.text).weight
        }
        if item.id in self._state.entries:
            self._note(item, pieces, None, asked)

    async def _first_moments(self, items: Sequence[Item]) -> dict[str, Vectors]:
        """A text that is a single piece need not be embedded again."""
        entries = {entry.key: (item, entry) for item in items if (entry := self._state.entries.get(item.id))}
        found = {}
        for key, vector in (await self._index.fetch(list(entries))).items():
            item, entry = entries[key]
            found[item.id] = vector
            if not (isinstance(item, Turn) and item.speaker):
                self._vectors[item.text[slice(*entry.moments[0])]] = vector
        return found

    async def _embed(self, texts: Sequence[str]) -> dict[str, Vectors]:
        if lacking := list(dict.fromkeys(text for text in texts if text not in self._vectors)):
            self._vectors.update(zip(lacking, await self._embedder.embed_passages(lacking), strict=True))
        return self._vectors

    async def _embed_query(self, text: str) -> Vectors | None:
        return await self._embedder.embed_query(text) if self._heads.vectors else None

    def _frame(self, turn: Turn, kind: Odds) -> tuple[Frame, int]:
        def frame_of(id: str) -> tuple[Frame, int]:
            reading = self.outcome.found.get(id) or self._state.known.readings.get(id)
            return (reading.frame, reading.plain) if reading else ("real", 0)

        if announces_texts(turn.text):
            return "play", 0
        previous = commands.previous_turn(self._state, turn.conversation_id, turn.at, turn.id)
        named = says("playing", turn.text[:_BEGINNING])
        if previous is None:
            return finding.frame_of(kind, None, play_nearby=named)
        goes_on = previous.conversation_id == turn.conversation_id and turn.at - previous.at < finding.PLAY_PAUSE
        before = frame_of(previous.id)
        return finding.frame_of(kind, before if goes_on else None, play_nearby=named or before[0] == "play")

    def _note(
        self,
        item: Item,
        pieces: list[Promising],
        kind: Odds | None,
        asked: Collection[Span] = (),
    ) -> None:
        facts = []
        for each in pieces:
            vector = self._vectors[each.text]
            judged = self._heads.judge(each.by_words, vector)
            if fact := finding.fact_of(item, each, judged, kind, asked=each.piece.span in asked):
                anywhere = not item.project and holds_anywhere(fact, each.text, vector, self._heads)
                whose = people.whose(item, each.piece, vector, self._heads)
                fact = replace(fact, project=item.project, anywhere=anywhere, whose=whose)
                facts.append((fact, self._vectors[item.text[slice(*fact.condition or fact.span)]]))
        self._put(item, facts)

    def _put(self, item: Item, facts: Sequence[tuple[Fact, Vectors]]) -> None:
        if facts:
            self.outcome.found[item.id] = FactsFound(
                source=item.id,
                checksum=checksum(item.text),
                facts=tuple(fact for fact, _ in facts),
                generation=self._generation,
                vectors=pack(np.stack([vector for _, vector in facts])),
            )

    async def _compare(self) -> None:
        comparing, found = Comparing(self._state, self._heads, self._scale), self.outcome.found
        sources = [each.source for each in found.values() if each.facts]
        for start in range(0, len(sources), _COMPARED_AT_ONCE):
            await foreground.pause()
            if some := [found[id] for id in sources[start : start + _COMPARED_AT_ONCE] if id in self._state.entries]:
                facts = [(each.source, fact) for each in some for fact in each.facts]
                vectors = np.concatenate([unpack(each.vectors, len(each.facts)) for each in some])
                for (source, _), changes in zip(facts, comparing.changes(facts, vectors), strict=True):
                    found[source] = replace(found[source], changes=(*found[source].changes, *changes))

    async def _obey(self, turn: Turn, found: list[Command], embed: Embed) -> None:
        if not found or turn.id not in self._state.entries:
            return
        previous = commands.previous_turn(self._state, turn.conversation_id, turn.at, turn.id)
        forget, remember, remind = (
            [each for each in found if each.verb == verb] for verb in ("forget", "remember", "remind")
        )
        if found_here := self.outcome.found.get(turn.id):
            self.outcome.found[turn.id] = _without(found_here, [each.span for each in forget])
        if forget:
            hidden = await Hushing(self._state, embed, self._scale, turn.project).to_hide(forget, previous, turn.at)
            subject = next((each.span for each in forget if each.subject.weight), None)
            self.outcome.hushes.append(HushAsked(turn.id, tuple(sorted(hidden)), subject))
            for item in (self._state.item(id) for id in sorted({turn.id, *hidden}) if id in self._state.entries):
                facts = read.facts if (read := self.outcome.found.get(item.id)) else self._state.known.of(item.id)
                self.outcome.spared += [(said, item.at) for said in allergies_beside(facts, item.text, forget)]
        elif remember:
            named = [each.span for each in remember if each.subject.weight]
            if named or commands.subject_of(turn.text).weight:
                await self.take_at_its_word(turn, named or None)
            elif taken_back := self._hush_before(turn):
                self.outcome.lifts.append(HushLifted(taken_back))
            elif previous:
                await self.take_at_its_word(previous)
        self.outcome.reminders += [
            (turn, each.text, commands.due(self._state, each, turn.text, turn.at)) for each in remind
        ]

    def _hush_before(self, turn: Turn) -> str | None:
        asked = {each.id for each in self.outcome.hushes}
        last = next((id for id in self._state.timeline.before(turn.id, 4) if self._state.turns[id].role == "user"), "")
        return last if last in asked or last in self._state.hidden.hushes else None

    def _keep_hushed(self, items: Sequence[Item]) -> None:
        """What is not to be brought up stays so when the user mentions it again, unless they say to remember it."""
        state = self._state
        hushes = {each.id: HushAsked(each.id, (), each.subject) for each in state.hidden.hushes if not each.lifted}
        for hush in (hushes | {each.id: each for each in self.outcome.hushes}).values():
            if hush.subject and (turn := state.turns.get(hush.id)):
                subject = commands.subject_of(turn.text[slice(*hush.subject)])
                later = (item for item in items if isinstance(item, Turn) and item.role == "user" and item.at > turn.at)
                again = [item.id for item in later if is_about(subject, item.text) and not self._asked(item.id)]
                self.outcome.hushes += [HushAsked(hush.id, tuple(again), hush.subject)] if again else []

    def _asked(self, id: str) -> bool:
        return id in self.outcome.found and any(fact.asked for fact in self.outcome.found[id].facts)

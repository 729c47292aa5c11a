"""The nightly jobs: reflecting on a day, and writing its impression."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Annotated

from msgspec import Meta, Struct

from orbitwell_common.domain.kinds import KINDS
from orbitwell_common.events import Event
from orbitwell_common.events.reflection import (
    DaySummarised,
    DiaryPosted,
    ImpressionWritten,
    MemoryProposed,
    MoodNoted,
    ProposalsLeftOut,
)
from orbitwell_common.gist.feeling import NEUTRAL, feeling_of, mood_label
from orbitwell_common.messages.briefs import ListStated, Retelling, WeighDangers
from orbitwell_common.messages.reads import ListMemories
from orbitwell_common.models.language import LanguageModel, prompt
from orbitwell_common.runtime.jobs import Job, Outcome, at_hour
from orbitwell_common.text.moments import split_moments
from orbitwell_common.text.secrets import mask
from orbitwell_common.text.sentences import sentences
from orbitwell_common.text.terms import copies
from orbitwell_common.text.tokens import shorten
from orbitwell_reflection import extraction
from orbitwell_reflection.context import Context
from orbitwell_reflection.extraction import Finding, Speech
from orbitwell_reflection.proposing import propose

_CONFIDENCE = {"review": 0.55, "auto": 0.68}
_MEMORIES_FOR_AN_IMPRESSION, _INPUTS = 5, 12
_SUMMARY_GROUNDED = 0.3
# In valence, from neutral.
_FELT = 0.1


class _Prose(Struct):
    text: Annotated[str, Meta(min_length=1, max_length=600)]


@dataclass(frozen=True)
class _Day:
    turns: list[Speech]
    """Without role-play, hypotheticals and what no longer holds."""
    diaries: list[Speech]
    facts: list[Finding]

    @property
    def speech(self) -> list[Speech]:
        return [*self.turns, *self.diaries]


class Days:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def _read(self, space: str, day: date) -> _Day:
        state = await self._context.node.view(space)
        zone = state.settings.zone
        posted = state.writings(DiaryPosted, str(day))[::-1]
        live = await self._context.live(space, (diary.id for diary in posted))
        texts = await asyncio.to_thread(lambda: {diary.id: mask(diary.text) for diary in posted if diary.id in live})
        diaries = [
            Speech(id, text[start:end], at_hour(day, 12, zone).astimezone(zone), own=True)
            for id, text in texts.items()
            for start, end in split_moments(text)
        ]
        sayable = await self._context.may_say(space, (each.text for each in diaries))
        diaries, turns = [each for each in diaries if each.text in sayable], await self._context.turns_of(space, day)
        said = {t.id: Speech(t.id, t.text, t.at.astimezone(zone), t.role == "user", t.speaker) for t in turns}
        stated = await self._context.ask(space, ListStated(tuple(id for id, each in said.items() if each.own)))
        whole = await self._context.true(space, list(said.values()), lambda each: Retelling("", (each.id,)))
        return _Day(whole, diaries, extraction.of_facts(stated, said))

    async def reflect(self, space: str, job: Job, model: LanguageModel | None) -> Outcome:
        day, state = date.fromisoformat(job.about), await self._context.node.view(space)
        mode, left_before = state.settings.reflection_mode, state.reflection_on(day).left_out
        if mode == "off" and not job.by_hand:
            return Outcome("reflection is off")
        read, least = await self._read(space, day), _CONFIDENCE.get(mode, _CONFIDENCE["review"])
        if not ((speech := read.speech) or read.facts):
            return Outcome("nothing was said", [ProposalsLeftOut(day, 0)] if left_before else [])
        written = await asyncio.to_thread(extraction.of_diaries, read.diaries)
        dangers = await self._context.ask(space, WeighDangers(tuple(each.text for each in written))) if written else ()
        findings = [*read.facts, *map(extraction.weighed, written, dangers)]
        events: list[Event] = []
        if model := model if speech else None:
            retold, summaries = await extraction.extract_with(model, speech)
            findings = extraction.with_dangers([each for each in retold if each.confidence >= least], findings)
            summary = summaries[0] if len(summaries) == 1 else await _prose(model, "summarise", summaries[:60])
            if extraction.grounded(summary, " ".join(each.text for each in speech), _SUMMARY_GROUNDED):
                events.append(DaySummarised(self._context.writing(day, summary, "model", (each.id for each in speech))))
        sure = [each for each in findings if each.confidence >= least]
        proposals, left = await propose(self._context, space, day, sure, model, by_hand=job.by_hand)
        for proposal in proposals:
            # Replacing a memory hides it from chats, which without a model is left to a person.
            doubtful = not model and any(link.type in ("supersedes", "contradicts") for link in proposal.links)
            events.append(MemoryProposed(proposal, automatic=mode == "auto" and not doubtful))
        events += [ProposalsLeftOut(day, left)] if left != left_before else []
        outcome = f"{len(proposals)} proposed, by {'model' if model else 'extraction'}"
        return Outcome(f"{outcome}; run it again for more" if left else outcome, events)

    async def impression(self, space: str, job: Job, model: LanguageModel | None) -> Outcome:
        day, state = date.fromisoformat(job.about), await self._context.node.view(space)
        if state.settings.reflection_mode == "off" and not job.by_hand:
            return Outcome("reflection is off")
        proposed = any(proposal.day == day for proposal in state.proposals)
        zone = state.settings.zone
        noted = [each for each in state.writings(MoodNoted) if each.created.astimezone(zone).date() == day]
        moods = await self._context.worth_telling(space, noted)
        page = await self._context.ask(
            space,
            ListMemories(since=job.about, until=job.about, limit=_INPUTS, unasked=True),
        )
        speech, memories = (
            (await self._read(space, day)).speech,
            [each for each in page.items if KINDS[each.kind].evidence],
        )
        memories = await self._context.true(space, memories, lambda each: Retelling("", (each.id,)))
        if not (memories or speech) or not (proposed or job.by_hand or len(memories) >= _MEMORIES_FOR_AN_IMPRESSION):
            return Outcome("too little happened")
        felt = sorted(speech, key=lambda each: -abs(feeling_of([each.text])[0] - 0.5) - each.own)[:_INPUTS]
        texts = [shorten(each, 120) for each in (*(each.text for each in felt), *(each.text for each in memories))]
        sources = [*(each.id for each in felt), *(each.id for each in memories)]
        if model:
            data = {
                "turns": texts[: len(felt)],
                "memories": texts[len(felt) :],
                "moods": [each.text for each in moods[:_INPUTS]],
            }
            text = await _prose(model, "impression", data)
            model = None if copies(text, texts) else model
            sources += [id for each in moods[:_INPUTS] for id in (each.id, *each.sources)]
        if not model:
            own = [(each.id, each.text) for each in speech if each.own] or [(each.id, each.text) for each in memories]
            if (found := _by_its_words(own)) is None:
                return Outcome("nothing stood out")
            text, sources = found
        writing = self._context.writing(day, text, "model" if model else "extraction", sources)
        return Outcome(f"written by {writing.method}", [ImpressionWritten(writing)])


def _by_its_words(said: Sequence[tuple[str, str]]) -> tuple[str, list[str]] | None:
    """With its sources. A day whose words lean neither way has none."""
    feeling = feeling_of(text for _, text in said)
    if abs(lean := feeling[0] - NEUTRAL[0]) < _FELT:
        return None
    parts = ((id, sentence) for id, text in said for sentence in sentences(text[:2000]))
    id, sentence = max(parts, key=lambda part: lean * feeling_of([part[1]])[0])
    return f"By its words the day was {mood_label(feeling)}. Most felt: “{shorten(sentence, 50)}”", [id]


async def _prose(model: LanguageModel, task: str, data: object) -> str:
    return (await model.ask(prompt(__package__, task), data, _Prose, temperature=0.5)).text.strip()

"""The FLASH index: a few keywords for each memory. It is worked out when asked for, and so is never behind."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import groupby
from typing import get_args

from orbitwell_common.domain.facts import OTHER_PEOPLE, Fact
from orbitwell_common.domain.kinds import KINDS
from orbitwell_common.domain.records import Memory
from orbitwell_common.gist.cues import cues_in
from orbitwell_common.gist.keywords import keywords
from orbitwell_common.messages.briefs import Flash, FlashEntry, Section
from orbitwell_common.text.block import plain
from orbitwell_common.text.terms import fold, term_id, terms
from orbitwell_common.text.tokens import estimate_tokens
from orbitwell_recall.indexes.keys import Keys
from orbitwell_recall.projection.columns import drawn_from
from orbitwell_recall.projection.times import micros
from orbitwell_recall.search.candidates import idf
from orbitwell_recall.views.briefing import by_salience, standing
from orbitwell_recall.views.browsing import tags_of
from orbitwell_recall.views.filters import kinds
from orbitwell_recall.views.highlights import highlights, latest_turns
from orbitwell_recall.views.idleness import idleness
from orbitwell_recall.views.truth import Truth

_HEADINGS: dict[Section, str] = {
    "timeline": "Timeline",
    "knowledge": "Knowledge",
    "development": "The agent's development",
    "values": "Values",
    "procedures": "Procedures",
    "seen": "Things seen",
    "people": "People",
}
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_TOKENS_FOR_AN_ENTRY, _KEYWORDS = 7, 4
# Keywords are added until together they are expected in fewer moments than this.
_DISTINCT = 2.5
_RECENT, _RECENCY = timedelta(days=14), 2.0
_TURNS = 120
_PEOPLE = OTHER_PEOPLE - {"pet"}


@dataclass
class _Draft:
    id: str
    text: str
    at: datetime
    section: Section
    band: str | None
    is_turn: bool
    words: Sequence[str] = ()
    """Best first."""
    used: int = 0

    def shown(self) -> str:
        return ", ".join(plain(word) for word, _ in keywords(self.text) if word in self.words[: self.used])


def band(day: date, today: date) -> str:
    weeks = ((today - timedelta(days=today.weekday())) - (day - timedelta(days=day.weekday()))).days // 7
    if 0 <= weeks <= 1:
        return f"{'Last' if weeks else 'This'} week, {_WEEKDAYS[day.weekday()]} {day:%m-%d}"
    if 2 <= weeks <= 3:
        return f"{weeks} weeks ago"
    return f"{day:%Y-%m}"


def section(memory: Memory, facts: Sequence[Fact]) -> Section:
    """A tag or domain that names a section puts it there."""
    if named := [name for name in get_args(Section) if name in tags_of(memory) or name in map(fold, memory.domain)]:
        return named[0]  # type: ignore[no-any-return]
    kind, cues = KINDS[memory.kind], cues_in(memory.text[:600])
    tests: dict[Section, object] = {
        "values": kind.persona,
        "seen": memory.source in ("camera", "photo", "vision"),
        "procedures": cues["procedure"],
        "development": memory.source == "agent" and cues["lesson"],
        "people": any(fact.topic in _PEOPLE for fact in facts),
        "knowledge": not kind.fades or memory.pinned or memory.anchor,
    }
    return next((name for name, holds in tests.items() if holds), "timeline")


async def flash(truth: Truth, max_tokens: int, start: datetime, end: datetime) -> Flash:
    state, now, room = truth.state, truth.current.now, max_tokens // _TOKENS_FOR_AN_ENTRY
    settings, today = state.settings, now.astimezone(state.settings.zone).date()
    turns = await latest_turns(truth, start, end)
    selection = await standing(truth)
    selection.where(f"{kinds(lambda kind: kind.evidence)} AND time BETWEEN {micros(start)} AND {micros(end)}")
    recency = f"{_RECENCY} * (time > {micros(now - _RECENT)})::INTEGER"
    [codes] = await selection.columns("code", by_salience(idleness(selection, now), recency))
    await state.fetch(codes[:room].tolist())
    chosen: list[tuple[Memory, str, Sequence[Fact]]] = []
    wanted, lapsed = Keys(codes), 0
    for memory in state.memories.each(codes):
        if len(chosen) == room:
            break
        if rest := truth.remainder(memory):
            text = f"{memory.title}. {rest}" if memory.title and rest == memory.text else rest
            chosen.append((memory, text, state.known.of(memory.id)))
        else:
            lapsed += 1
    others = (
        turn for turn in turns if not any(code in wanted for code in state.memories.codes_having(drawn_from(turn.id)))
    )
    quotes = highlights(truth, others, min(room - len(chosen), _TURNS))

    def draft() -> list[_Draft]:
        drafts = [
            *(
                _Draft(each.id, text, each.at, section(each, facts), None, is_turn=False)
                for each, text, facts in chosen
            ),
            *(_Draft(each.id, each.text, each.at, "timeline", None, is_turn=True) for each in quotes),
        ]
        for each in drafts:
            each.band = band(each.at.astimezone(settings.zone).date(), today) if each.section == "timeline" else None
        return [each for each in drafts if keywords(each.text)]

    drafts = await asyncio.to_thread(draft)
    every = sorted({term for each in drafts for word, _ in keywords(each.text) for term in terms(word)})
    held = dict(zip(every, await state.text.frequencies([term_id(term) for term in every]), strict=True))
    kept = await asyncio.to_thread(_fitted, drafts, held, max(len(state.owners), 1), max_tokens)
    entries = tuple(FlashEntry(each.id, each.section, each.band, each.shown()) for each in kept)
    return Flash(_text(kept), entries, len(codes) - lapsed - sum(not each.is_turn for each in kept))


def _fitted(drafts: list[_Draft], held: Mapping[str, int], size: int, max_tokens: int) -> list[_Draft]:
    """First each entry gets the keywords that single it out, the weightiest first. What room is left gives more."""

    def holders(word: str) -> int:
        return max(1, min((held[term] for term in terms(word)), default=size))

    def cost(word: str) -> int:
        return estimate_tokens(f"{plain(word)},")

    room, kept, seen = max_tokens, [], set()
    lines: set[str] = set()
    for each in drafts:
        ranked = sorted(keywords(each.text), key=lambda pair: -pair[1] * idf(holders(pair[0]), size) ** 0.5)
        each.words, expected = [word for word, _ in ranked[:_KEYWORDS]], float(size)
        # A turn is no curated thing, and takes more words to mean anything.
        least = 3 if each.is_turn else 1
        while each.used < len(each.words) and (expected >= _DISTINCT or each.used < least):
            # Words of one text come together far more often than chance has it.
            expected *= (holders(each.words[each.used]) / size) ** (0.5 if each.used else 1)
            each.used += 1
        labels = {_HEADINGS[each.section], each.band or ""} - lines
        needed = sum(map(cost, each.words[: each.used])) + sum(estimate_tokens(f"## {label}:") for label in labels)
        vague = each.is_turn and (expected >= 2 * _DISTINCT or len(each.words) < 2)
        if needed <= room and not vague and (key := frozenset(each.words)) not in seen:
            room -= needed
            lines |= labels
            seen.add(key)
            kept.append(each)
    for count in range(2, _KEYWORDS + 1):
        for each in kept:
            if each.used < count <= len(each.words) and cost(each.words[each.used]) <= room:
                room -= cost(each.words[each.used])
                each.used += 1
    return sorted(kept, key=lambda each: (get_args(Section).index(each.section), -each.at.timestamp(), each.id))


def _text(drafts: Sequence[_Draft]) -> str:
    lines = []
    for name, in_section in groupby(drafts, lambda each: each.section):
        lines.append(f"## {_HEADINGS[name]}")
        for label, group in groupby(in_section, lambda each: each.band):
            lines.append((f"{label}: " if label else "") + "; ".join(each.shown() for each in group))
    return "\n".join(lines)

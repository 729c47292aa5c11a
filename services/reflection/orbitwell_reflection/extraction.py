"""Finding what is worth keeping in a day's words, with a model or without, and checking that the words support it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import starmap
from typing import Annotated, Literal

from msgspec import Meta, Struct

from orbitwell_common.domain.continuity import Method, ProposedLink
from orbitwell_common.domain.kinds import KindName
from orbitwell_common.gist.keywords import keywords
from orbitwell_common.gist.lasting import PASSING, worth, worths
from orbitwell_common.messages.briefs import Stated
from orbitwell_common.models.language import LanguageModel, prompt
from orbitwell_common.text.block import without_blocks
from orbitwell_common.text.lists import word_list
from orbitwell_common.text.terms import fold, terms
from orbitwell_common.text.tokens import shorten

_WINDOW, _STRIDE = 14, 7
_TOKENS = {True: 400, False: 150}
_SUPPORTED = 0.6
# Of the words of a danger. Two allergies may differ in one word of four.
_RETELLS = 0.8
# A chance, by words alone. It is under a half, since a wrong proposal costs less than a missed allergy.
_DANGER = 0.4
_FRAMING = frozenset(term for word in word_list(__package__, "framing") for term in terms(word))
_SENTENCE_CHARACTERS = 300
_CHATTER = frozenset({"question", "machine_text", "secret"})


@dataclass(frozen=True)
class Speech:
    """A turn, or a part of a diary. Only the user's own can support a memory."""

    id: str
    text: str
    at: datetime
    own: bool
    speaker: str | None = None


@dataclass(frozen=True)
class Finding:
    text: str
    cited: tuple[Speech, ...]
    confidence: float
    kind: KindName = "note"
    links: tuple[ProposedLink, ...] = ()
    """To the memories that it changes."""
    method: Method = "extraction"
    danger: bool = False
    """Neglecting it could hurt, as with an allergy."""


def of_facts(stated: Sequence[Stated], turns: Mapping[str, Speech]) -> list[Finding]:
    """The user's own sentences, word for word."""
    found = []
    for each in stated:
        said = turns[each.quote.id]
        text = f"{said.speaker}: {each.quote.text}" if said.speaker else each.quote.text
        types = dict.fromkeys(each.ends, "supersedes") | dict.fromkeys(each.may_end, "contradicts")
        links = tuple(starmap(ProposedLink, types.items()))
        found.append(Finding(text, (said,), each.certainty, links=links, danger=each.danger))
    return found


def weighed(finding: Finding, danger: float) -> Finding:
    """For a sentence of a diary, with the chance that it tells of a danger."""
    return replace(finding, danger=True, confidence=max(finding.confidence, danger)) if danger >= _DANGER else finding


def with_dangers(retold: Sequence[Finding], facts: Sequence[Finding]) -> list[Finding]:
    """A model's findings, of which those that tell a danger are marked, and the dangers that it passed over."""

    def tells(finding: Finding, fact: Finding) -> bool:
        return fact.cited[0] in finding.cited and grounded(fact.text, finding.text, _RETELLS)

    dangers = [each for each in facts if each.danger]
    marked = [replace(each, danger=any(tells(each, fact) for fact in dangers)) for each in retold]
    return [*marked, *(fact for fact in dangers if not any(tells(each, fact) for each in retold))]


def of_diaries(diaries: Sequence[Speech]) -> list[Finding]:
    """A diary is neither a memory nor a turn, and so has no standing facts. The write gate's score stands in."""
    return [
        Finding(each.sentence, (said,), each.score)
        for said in diaries
        for each in worths(without_blocks(said.text))
        if each.score >= PASSING and len(each.sentence) <= _SENTENCE_CHARACTERS and keywords(each.sentence)
    ]


class _Item(Struct):
    turns: Annotated[list[int], Meta(max_length=6)]
    text: Annotated[str, Meta(max_length=400)]
    # No kind that expires: a model that mistakes news for a promise would have it vanish in a fortnight.
    kind: Literal["note", "fact"] = "note"
    confidence: Annotated[float, Meta(ge=0, le=1)] = 0.6


class _Reading(Struct):
    summary: Annotated[str, Meta(max_length=400)]
    memories: Annotated[list[_Item], Meta(max_length=8)]


def windows(day: Sequence[Speech]) -> Iterator[Sequence[Speech]]:
    """They overlap, so that no exchange is only ever seen cut in two."""
    for start in range(0, max(len(day) - _WINDOW + _STRIDE, 1), _STRIDE):
        yield day[start : start + _WINDOW]


async def extract_with(model: LanguageModel, day: Sequence[Speech]) -> tuple[list[Finding], list[str]]:
    """What the model finds and the words support, and its summary of each window."""
    found, summaries = [], []
    for window in windows(day):
        turns = [
            {
                "n": n,
                "from": "user" if said.own else "assistant",
                "text": shorten(without_blocks(said.text), _TOKENS[said.own]),
            }
            for n, said in enumerate(window, 1)
        ]
        data = {"date": str(window[0].at.date()), "turns": turns}
        reading = await model.ask(prompt(__package__, "extract"), data, _Reading)
        summaries.append(reading.summary)
        for item in reading.memories:
            named = [window[n - 1] for n in dict.fromkeys(item.turns) if 1 <= n <= len(window)]
            if (cited := _citation(item.text, named, window)) and _CHATTER.isdisjoint(worth(item.text).reasons):
                found.append(Finding(item.text.strip(), cited, item.confidence, item.kind, method="model"))
    return found, summaries


def _citation(text: str, named: Sequence[Speech], window: Sequence[Speech]) -> tuple[Speech, ...]:
    """Small models miscount, so the turns that they name are only the first to be tried."""
    bearing = tuple(each for each in named if not _claimed(text).isdisjoint(terms(each.text)))
    return next((cited for cited in (bearing, *((each,) for each in window)) if supported(text, cited)), ())


def supported(text: str, cited: Sequence[Speech]) -> bool:
    """Most of its words and all of its numbers are in what it cites, and the user's own words have a part in that."""
    said = " ".join(f"{each.speaker or ''} {each.text}" for each in cited)
    own = {term for each in cited if each.own for term in terms(each.text)}
    return grounded(text, said, _SUPPORTED) and len(own & _claimed(text)) >= len(_claimed(text)) / 3


def grounded(text: str, said: str, share: float) -> bool:
    claimed, numbers = _claimed(text), (set(re.findall(r"\d+", fold(each))) for each in (text, said))
    return (
        bool(claimed)
        and len(claimed.intersection(terms(said))) >= share * len(claimed)
        and next(numbers) <= next(numbers)
    )


def _claimed(text: str) -> set[str]:
    """In Japanese and Chinese a retelling keeps the characters and changes their pairs, so characters count."""
    every = set(terms(text)) - _FRAMING
    return {
        term
        for term in every
        if len(term) == 1 or term.isascii() or not re.search("[\u3040-\u309f\u4e00-\u9fff]", term)
    }

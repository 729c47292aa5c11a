"""Reading a query: its parts, whom and when it names, and the words that are left to match."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date

import regex

from orbitwell_common.domain.records import Span
from orbitwell_common.text.dates import Period, find_periods
from orbitwell_common.text.phrases import blank, listed
from orbitwell_common.text.sentences import sentences
from orbitwell_common.text.terms import HAN, STOP, TOKEN, UNSPACED, fold, stem, terms
from orbitwell_recall.search.concepts import ANSWERS, CONCEPTS, Sense

MAX_PARTS = 3
_HIRAGANA = regex.compile(r"\p{Hiragana}")
_SPACED = regex.compile(rf"[[\p{{L}}\p{{N}}]--[{UNSPACED}]]", regex.V1)

# How much of a word one character is.
_HAN_SHARE, _KANA_SHARE, _HIRAGANA_SHARE = 0.5, 0.25, 0.08


@dataclass
class Unit:
    """A word of the query, or one character of a script without spaces."""

    span: Span
    share: float
    exact: list[str]
    """The terms that show it: its stem, or the pairs of characters that it is in."""
    alone: str | None = None
    """A Chinese character by itself, which is weaker evidence than a pair."""
    senses: list[Sense] = field(default_factory=list)
    proper: bool = False
    """A name, a number or an identifier, for which nothing else can stand."""


@dataclass(frozen=True)
class ParsedQuery:
    asked: str
    text: str
    """What to embed: the query without the names of speakers, which would only pull towards all that they said."""
    terms: list[str]
    units: list[Unit]
    speakers: list[str]
    """Named speakers, in order."""
    role: str | None
    """Who the query speaks of without a name."""
    periods: list[Period]
    wants: set[str]
    """The kinds of answer that it asks for."""
    about_the_past: bool
    follow_up: frozenset[str] = frozenset()
    """The terms of the follow-up itself, when the query is an earlier prompt and its follow-up."""
    hints: tuple[str, ...] = ()
    """Terms from the word map."""
    only_when: bool = False
    """It names a time and no subject, as "what did I save today?" does."""


def parts_of(query: str) -> list[str]:
    """The sentences of a compound query that could stand alone, the last few if there are many; else none."""
    parts = [part for part in sentences(query) if terms(part)]
    return parts[-MAX_PARTS:] if len(parts) > 1 else []


def read(query: str, names: Mapping[str, str], today: date, follow_up: str = "") -> ParsedQuery:
    """`names` gives the speaker for each name or alias."""
    speakers, unnamed = _without_names(query, names)
    folded = fold(unnamed)
    dated = find_periods(folded, today)
    subject = listed(__package__, "framing", exact=False).blank(folded)
    subject = subject if terms(subject) else folded
    units = list(_units(subject))
    starts = [unit.span[0] for unit in units]
    for (start, end), senses in CONCEPTS.find(folded):
        for unit in units[bisect_left(starts, start) : bisect_left(starts, end)]:
            unit.senses += senses
            # 婆 in 外婆 is no evidence for 老婆: a listed word is met whole, or through its concept.
            unit.alone = unit.alone if end - start == 1 or not unit.exact else None
    capitalised = {fold(word) for word in regex.findall(r"(?<=[\p{L},] )\p{Lu}\w+", unnamed)}
    for unit in units:
        word = subject[slice(*unit.span)].removesuffix("'s")
        unit.proper = not unit.senses and (word in capitalised or any(map(str.isdigit, word)))
    undated = blank(subject, [span for span, _ in dated])
    whose = {"agent": folded, "user": listed(__package__, "addressing").blank(folded)}
    role = next((role for role, text in whose.items() if listed(__package__, role).occur_in(text)), None)
    return ParsedQuery(
        asked=query,
        text=unnamed,
        terms=sorted(set(terms(folded))),
        units=[unit for unit in units if undated[unit.span[0]] != " "] or units,
        speakers=speakers,
        role={"agent": "assistant", "user": "user", None: None}[role],
        periods=[period for _, period in dated],
        wants={sense.concept for _, senses in ANSWERS.find(folded) for sense in senses if sense.is_name},
        about_the_past=listed(__package__, "past").occur_in(folded),
        follow_up=frozenset(terms(follow_up)),
        only_when=bool(dated) and _names_no_subject(undated, units),
    )


def _names_no_subject(undated: str, units: list[Unit]) -> bool:
    """Hiragana alone is grammar."""
    rest = listed("orbitwell_common.text", "storing", exact=False).blank(undated)
    return all(rest[unit.span[0]] == " " or unit.share == _HIRAGANA_SHARE for unit in units)


def _without_names(query: str, names: Mapping[str, str]) -> tuple[list[str], str]:
    found: list[tuple[int, str]] = []
    rest, lowered = query, _lowered(query)
    for name in sorted((name for name in names if _lowered(name) in lowered), key=len, reverse=True):
        # Someone called Will is not named by "will".
        if spans := list(_mentions(name, rest) if name.lower() in STOP else _mentions(_lowered(name), lowered)):
            found += [(start, names[name]) for start, _ in spans]
            rest, lowered = blank(rest, spans), blank(lowered, spans)
    speakers = list(dict.fromkeys(speaker for _, speaker in sorted(found)))
    return speakers, " ".join(rest.split()) if found and terms(rest) else query


def _lowered(text: str) -> str:
    """Each character keeps its place."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


def _mentions(name: str, text: str) -> Iterator[Span]:
    """As a whole word, with its possessive. A space may have thousands of speakers, too many for a pattern each."""
    start = text.find(name)
    while start >= 0:
        end = start + len(name)
        if text.startswith(("'s", "’s"), end) and not _SPACED.match(text, end + 2):
            end += 2
        whole = not (start and _SPACED.match(text, start - 1)) and not _SPACED.match(text, end)
        if whole:
            yield start, end
        start = text.find(name, end if whole else start + 1)


def _units(folded: str) -> Iterator[Unit]:
    seen = set()
    for match in TOKEN.finditer(folded):
        run, word, emoji = match.groups()
        if not run:
            if (term := emoji or stem(word)) and term not in seen:
                seen.add(term)
                yield Unit(match.span(), 1.0, [term])
            continue
        for index, character in enumerate(run):
            pairs = [run[start : start + 2] for start in (index - 1, index) if 0 <= start < len(run) - 1]
            han = bool(HAN.match(character))
            if character not in STOP and STOP.isdisjoint(pairs) and (pairs or han):
                share = _HAN_SHARE if han else _HIRAGANA_SHARE if _HIRAGANA.match(character) else _KANA_SHARE
                place = match.start() + index
                yield Unit((place, place + 1), share, pairs, character if han else None)

"""Deciding how a prompt is to be read, before anything is searched."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import regex

from orbitwell_common.domain.records import Role
from orbitwell_common.messages.ambient import Route
from orbitwell_common.messages.finding import Window
from orbitwell_common.text.dates import find_periods
from orbitwell_common.text.phrases import blank, listed
from orbitwell_common.text.sentences import is_question, sentences
from orbitwell_common.text.terms import fold, terms

JUST_NOW = timedelta(hours=6)
# A follow-up has at most this many words of its own.
_FOLLOW_UP_WORDS = 3
_WORD = regex.compile(
    r"\p{Han}{1,2}|[\p{Katakana}ー]{2,}|[[\p{L}\p{N}']--[\p{Han}\p{Hiragana}\p{Katakana}ー]]+", regex.V1
)


@dataclass(frozen=True)
class Plan:
    route: Route
    within: Window | None = None
    has_subject: bool = True
    """Without one there is nothing to weigh, and the time itself is the evidence."""
    told_later: bool = False
    turns_only: bool = False
    role: Role | None = None
    context: str | None = None


def says(key: str, folded: str) -> bool:
    return listed(__package__, key).occur_in(folded)


def is_filler(folded: str) -> bool:
    rest = listed(__package__, "filler").blank(folded)
    return not any(map(str.isalnum, rest)) or (rest.isascii() and not terms(rest))


def route(prompt: str, history: Sequence[str], now: datetime, zone: ZoneInfo) -> Plan:
    folded = fold(prompt)
    asking = [sentence for sentence in sentences(folded) if is_question(sentence) or says("speech", sentence)]
    # "How are you?" before the real question is no second one.
    asking = [each for each in asking if not is_filler(each) or says("just_now", each)]
    if len(asking) == 1:
        role: Role | None = (
            "user" if says("own_speech", folded) else "assistant" if says("agent_speech", folded) else None
        )
        if _about_just_now(asking[0]):
            return Plan("just_now", Window(now - JUST_NOW, now + timedelta(seconds=1)), has_subject=False, role=role)
        if plan := _about_a_day(asking[0], now, zone, role):
            return plan
    context = _context(folded, history)
    if is_filler(folded) and not (context and is_question(folded) and not says("filler", folded)):
        return Plan("filler")
    return Plan("search", turns_only=says("exact_words", folded), context=context)


def _about_just_now(sentence: str) -> bool:
    """ "I had prawns just now, is that bad?" is not: it needs what is known about prawns."""
    has_subject = _words(sentence, "just_now", "speech", "vague", "past_tense", "first_person")
    return not says("distant", sentence) and any(
        says("just_now", clause) and (says("speech", clause) or (is_question(clause) and not has_subject))
        for clause in _clauses(sentence)
    )


def _about_a_day(sentence: str, now: datetime, zone: ZoneInfo, role: Role | None) -> Plan | None:
    """Only a question about what was said or done then. "What can I cook today?" needs all that is known."""
    today = now.astimezone(zone).date()
    dated = find_periods(sentence, today)
    if len(dated) != 1 or dated[0][1].first > today:
        return None
    ((span, period),) = dated
    rest = blank(sentence, [span])
    if not any(_looks_back(clause) for clause in _clauses(_to_the_end(sentence, rest, span))):
        return None
    about = listed("orbitwell_common.text", "storing", exact=False).blank(rest)
    has_subject = bool(_words(about, "speech", "vague", "exact_words", "past_tense", "first_person"))
    if period.grain != "day" and has_subject:
        return None
    spoken = says("speech", rest) or says("exact_words", rest)
    return Plan(
        "day",
        Window(*period.bounds(zone)),
        has_subject,
        told_later=period.grain == "day" and not spoken,
        turns_only=says("exact_words", rest),
        role=role,
    )


def _to_the_end(sentence: str, rest: str, span: tuple[int, int]) -> str:
    """The clause that holds the date; or, if the date is a clause by itself, the whole sentence without it."""
    start = max(sentence.rfind(comma, 0, span[0]) for comma in ",、") + 1
    end = span[1] + len(_clauses(rest[span[1] :])[0])
    return rest[start:end] if _words(rest[start:end], "first_person") else rest


def _looks_back(clause: str) -> bool:
    clause = clause.strip()
    return says("past_tense", clause) and (is_question(clause) or says("speech", clause) or says("exact_words", clause))


def _clauses(sentence: str) -> list[str]:
    return re.split("[,、]", sentence)


def _words(folded: str, *lists: str) -> list[str]:
    """What is left without stop words and the entries of these lists. Hiragana alone is grammar."""
    spans = [span for key in lists for span, _ in listed(__package__, key).find(folded)]
    return [word for word in _WORD.findall(blank(folded, spans)) if terms(word)]


def _context(folded: str, history: Sequence[str]) -> str | None:
    """The last real prompt, if this one is short and points back at it."""
    if not history or not says("anaphors", folded) or len(_words(folded, "anaphors")) > _FOLLOW_UP_WORDS:
        return None
    earlier = [prompt for prompt in history if fold(prompt).strip() != folded.strip() and not is_filler(fold(prompt))]
    if len(earlier) > 1 and _context(fold(earlier[-1]), earlier[-2:-1]):
        return f"{earlier[-2]} {earlier[-1]}"
    return earlier[-1] if earlier else None

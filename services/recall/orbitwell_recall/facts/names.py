"""Which names are the user's and their family's. An agent's note may call the user by name, and a child is introduced
once and then only named."""

import heapq
from functools import cached_property

import regex

from orbitwell_common.domain.facts import Fact, Whose
from orbitwell_common.text.terms import STOP, fold
from orbitwell_recall.facts.rows import FAMILY
from orbitwell_recall.projection.state import RecallState

# The family's names are looked for in this many of the latest facts about them.
_INTRODUCTIONS = 100
# In characters. A subject stands near the start.
_BEGINNING = 40
_ENTITY = regex.compile(r"([^:：,，、。\n]+): ")
# Japanese ends a name with a particle or a title. Chinese does not, and most of its names have two or three characters.
_UNSPACED_NAME = r"\p{Han}+(?=\p{Hiragana})|\p{Han}{1,2}|[\p{Katakana}ー]{2,}|\p{Hangul}{2,3}"
_NAME = regex.compile(rf"\p{{Lu}}\p{{Ll}}+(?: \p{{Lu}}\p{{Ll}}+)*|{_UNSPACED_NAME}")
_WORD = regex.compile(r"\p{L}{2,}")


def subject_of(text: str) -> str:
    """Whom a sentence about somebody else names, folded: its entity, its first name, or else its first word."""
    start = text[:_BEGINNING]
    if entity := _ENTITY.match(start):
        return fold(entity[1])
    found = [fold(each) for each in (*_NAME.findall(start), *_WORD.findall(start))]
    return next((each for each in found if each not in STOP), "")


def occurs(name: str, folded: str) -> bool:
    return bool(name and regex.search(rf"(?<!\p{{Latin}}){regex.escape(name)}(?!\p{{Latin}})", folded))


class Names:
    """For one request, or one batch."""

    def __init__(self, state: RecallState) -> None:
        self._state = state

    def whose(self, fact: Fact, text: str) -> Whose:
        """`text` is that of the fact's source."""
        if fact.whose != "other":
            return fact.whose
        quote, settings = text[slice(*fact.quote)], self._state.settings
        subject = subject_of(text if _ENTITY.match(text[:_BEGINNING]) else quote)
        called = [fold(name) for name in (settings.user_name, *settings.user_aliases) if name]
        if any(occurs(name, subject) or occurs(subject, name) or _begins(quote, name) for name in called):
            return "user"
        return "user" if occurs(subject, self._given) else "family" if occurs(subject, self._family) else "other"

    @cached_property
    def _given(self) -> str:
        return self._texts([fact for fact in self._state.known.labelled("name") if fact.whose == "user"])

    @cached_property
    def _family(self) -> str:
        held = self._state.known.held
        return self._texts(
            [row.fact for row in heapq.nlargest(_INTRODUCTIONS, held.having(FAMILY), lambda row: row.seq)]
        )

    def _texts(self, facts: list[Fact]) -> str:
        state = self._state
        return fold("\n".join(state.item(state.known.sources[fact.id]).text[slice(*fact.span)] for fact in facts))


def _begins(text: str, name: str) -> bool:
    """As "Will is" does with Will, and "Will Turner is" does not."""
    return fold(text).startswith(name) and not regex.match(r"\p{Latin}| \p{Lu}", text[len(name) :])

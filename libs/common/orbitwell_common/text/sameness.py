"""Whether one text says what another does, by their words."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import IntEnum
from itertools import islice

import regex

from orbitwell_common.text.lists import word_list
from orbitwell_common.text.sentences import is_question
from orbitwell_common.text.terms import HAN, STOP, TOKEN, fold, stem, term_id

# Shares of the weight of a statement's terms. Chosen on model-written pairs; docs/benchmarks.md has held-out figures.
_SURE, _LIKELY, _PART = 0.8, 0.6, 0.7
# In words. One sentence of several means little by itself unless it has this many.
_TELLING = 2.0
# A term that more statements hold than this does not by itself make them worth comparing.
_COMMON = 64
# For a sentence whose every term is common, which only made-up texts have.
_MOST_COMPARED = 256
_SENTENCE = regex.compile(r"[^\n。!?]{1,400}?(?:[。!?]+|\.(?=\s|$)|$|(?=\n))|[^\n。!?]{400}")
_RUN = regex.compile(r"(\p{Hiragana}+)|([\p{Katakana}ー]+)|(.)")
# Hiragana is grammar, unless it is given as a name or stands where a noun does.
_KANA_NAME = regex.compile(
    r"(?<=名前?は|「)\p{Hiragana}{2,6}?(?=です|で|だ|と|って|[。、」!]|$)"
    r"|(?<=(?:\p{Han}|\p{Katakana})[はがの]|^)\p{Hiragana}{2,4}?(?=\p{Katakana}|[はがを])"
)
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_FRAMING = frozenset(stem(word) or word for word in word_list(__package__, "framing"))
_SUBJECT = regex.compile("|".join(word_list(__package__, "subject")))


class Sameness(IntEnum):
    OTHER = 0
    LIKELY = 1
    """Enough to keep it from being shown."""
    SURE = 2
    """Enough to destroy it."""


@dataclass(frozen=True, eq=False)
class Statement:
    """One sentence. A word weighs 1 and a Chinese character half; `order` has the little words too."""

    text: str
    weights: Mapping[str, float]
    order: tuple[str, ...]
    weight: float


def statements(text: str) -> list[Statement]:
    """Each different one once."""
    return [each for sentence in dict.fromkeys(_SENTENCE.findall(fold(text))) if (each := _statement(sentence)).weight]


def claims(text: str) -> list[Statement]:
    """The statements by which a text is known."""
    found = statements(text)
    return [each for each in found if each.weight >= _TELLING] or sorted(found, key=lambda each: -each.weight)[:1]


def _statement(sentence: str) -> Statement:
    weights: dict[str, float] = {}
    order: list[str] = []
    names = [] if sentence.isascii() else [name for name in _KANA_NAME.findall(sentence) if name not in STOP]
    for run, word, _ in TOKEN.findall(_SUBJECT.sub(" ", sentence)):
        if word:
            order.append((term := stem(word)) or word)
            if term and term not in _FRAMING:
                weights[term] = 1.0
        for kana, katakana, character in _RUN.findall(run):
            spelt = katakana or next((name for name in names if name in kana), "")
            pairs = [spelt[start : start + 2] for start in range(len(spelt) - 1)]
            weights |= dict.fromkeys(pairs, 1 / len(pairs)) if pairs else {}
            if kana:
                before, _, after = kana.partition(spelt) if spelt else (kana, "", "")
                order += [*before, *pairs, *after]
            else:
                order += pairs or [character]
            if character and character not in STOP and character not in _FRAMING:
                weights[character] = 0.5 if HAN.match(character) else 0.3
    return Statement(sentence, weights, tuple(order), sum(weights.values()))


def sameness(claim: Statement, said: Statement) -> Sameness:
    shared = _shared(claim, said)
    of_claim, of_said = shared / claim.weight, shared / said.weight
    whole = of_claim > 0.99
    if not (whole or shared >= _TELLING - 0.01) or (of_claim < _LIKELY and of_said < _PART):
        return Sameness.OTHER
    if not whole and _has_another_value(claim, said):
        return Sameness.OTHER
    if is_question(said.text) and not is_question(claim.text):
        return Sameness.LIKELY if of_claim >= _SURE and shared >= _TELLING else Sameness.OTHER
    sure = _in_order(claim, said) >= _SURE * claim.weight and (shared > _TELLING + 0.5 or of_said >= 0.5)
    return Sameness.SURE if sure else Sameness.LIKELY


def may_paraphrase(claim: Statement, said: Statement) -> bool:
    """Whether being close in meaning would make them the same. An embedder takes one allergy for another."""
    if _script(claim) != _script(said):
        return True
    return _shared(claim, said) >= _TELLING - 0.01 and not _has_another_value(claim, said)


def _script(statement: Statement) -> tuple[bool, bool]:
    return bool(_KANA.search(statement.text)), bool(HAN.search(statement.text) or _KANA.search(statement.text))


def _shared(claim: Statement, said: Statement) -> float:
    return sum(weight for term, weight in claim.weights.items() if term in said.weights)


def _in_order(claim: Statement, said: Statement) -> float:
    """The weight of the terms that come in the same order in both."""
    first, second = list(claim.weights), [term for term in said.order if term in claim.weights]
    runs = SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks()
    return sum(claim.weights[term] for run in runs for term in first[run.a : run.a + run.size])


def _has_another_value(claim: Statement, said: Statement) -> bool:
    """The same frame around another word, as in "allergic to peanuts" and "allergic to penicillin"."""

    def frames(one: Statement, other: Statement) -> Iterator[tuple[str, ...]]:
        for place, term in enumerate(one.order):
            if term in one.weights and term not in other.weights:
                before, after = one.order[max(0, place - 2) : place], one.order[place + 1 : place + 3]
                yield from [(*before, "")] if len(before) == 2 else []
                yield from [("", *after)] if len(after) == 2 and term[0].isdigit() else []
                yield from [(before[-1], "", after[0])] if before and after else []

    return not set(frames(claim, said)).isdisjoint(frames(said, claim))


class Claims:
    """Statements to be recognised wherever they are repeated, each under the id of what made it."""

    def __init__(self) -> None:
        self._of: dict[str, list[Statement]] = {}
        self._holding: defaultdict[int, dict[Statement, str]] = defaultdict(dict)

    def __bool__(self) -> bool:
        return bool(self._of)

    def put(self, id: str, made: Iterable[Statement]) -> None:
        self.drop(id)
        if found := list(made):
            self._of[id] = found
        for claim in found:
            for term in claim.weights:
                self._holding[term_id(term)][claim] = id

    def drop(self, id: str) -> None:
        for claim in self._of.pop(id, ()):
            for term in map(term_id, claim.weights):
                del self._holding[term][claim]
                if not self._holding[term]:
                    del self._holding[term]

    @property
    def terms(self) -> Collection[int]:
        """The only ones that `may_be_in` looks at."""
        return self._holding.keys()

    def may_be_in(self, terms: Collection[int]) -> bool:
        """A quick test on the terms of a text, which spares reading it."""
        return bool(self._near(terms))

    def repeated_in(self, text: str) -> Iterator[tuple[str, Statement, Sameness]]:
        for said in statements(text) if self else ():
            for claim, id in self._near([term_id(term) for term in said.weights]).items():
                if level := sameness(claim, said):
                    yield id, claim, level

    def _near(self, terms: Collection[int]) -> dict[Statement, str]:
        """Those that have two of the terms, or have only one term."""
        held = sorted((self._holding[term] for term in self._holding.keys() & terms), key=len)
        rare = [each for each in held if len(each) <= _COMMON]
        rare = rare or [dict(islice(reversed(each.items()), _MOST_COMPARED)) for each in held[:1]]
        common = held[len(rare) :]
        counts = Counter(claim for each in rare for claim in each)
        return {
            claim: id
            for each in rare
            for claim, id in each.items()
            if counts[claim] > 1 or len(claim.weights) == 1 or any(claim in other for other in common)
        }

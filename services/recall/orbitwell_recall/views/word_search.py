"""Finding what has all the words that someone has typed into a search box. It ranks nothing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise
from typing import TypeVar

import regex

from orbitwell_common.domain.records import Memory, Turn
from orbitwell_common.runtime.tables import Table
from orbitwell_common.text.terms import HAN, STOP, TOKEN, UNSPACED, fold, stem, term_id, terms
from orbitwell_recall.projection.entries import Entry

T = TypeVar("T", Memory, Turn)
Word = Callable[[bytes, str], bool]
"""Whether it is in a text, given that text's packed terms and the text itself."""

# Where the script changes, a Japanese word usually ends.
_ONE_SCRIPT = regex.compile(r"\p{Han}+|[\p{Katakana}ー]+|\p{Hiragana}+|[^\p{Han}\p{Katakana}ー\p{Hiragana}]+")
_SHORTEST_PREFIX = 2


def with_words(
    items: Iterable[T], typed: str, entries: Table[Entry], labels_of: Callable[[T], Iterable[str]]
) -> list[T]:
    """Each word may be in the text, the title or a label. If all of them are common, the text is sought as typed."""
    found, folded = list(items), fold(typed.strip())
    words: list[Word] = list(_words(folded)) or [lambda _, text: folded in fold(text)]
    labels = {label: _packed(terms(label)) for label in set(chain.from_iterable(map(labels_of, found)))}
    for word in words:
        having = {label for label, packed in labels.items() if word(packed, label)}
        found = [
            item
            for item in found
            if word(
                b"".join(entries[item.id].terms),
                f"{item.title}\n{item.text}" if isinstance(item, Memory) and item.title else item.text,
            )
            or (having and not having.isdisjoint(labels_of(item)))
        ]
    return found


def _packed(some: Iterable[str]) -> bytes:
    return b"".join(term_id(term).to_bytes(8, "little") for term in some)


def _words(folded: str) -> Iterator[Word]:
    for run, word, emoji in dict.fromkeys(TOKEN.findall(folded)):
        if term := word and stem(word):
            yield _spaced(word, _packed([term]))
        for part in _ONE_SCRIPT.findall(run) or [emoji]:
            if wanted := terms(part):
                yield _chinese(part) if HAN.match(part) else partial(_has_all, [_packed([each]) for each in wanted])


def _has_all(wanted: Sequence[bytes], packed: bytes, _text: str) -> bool:
    return all(map(packed.__contains__, wanted))


def _spaced(word: str, term: bytes) -> Word:
    """In any of its forms, or as the start of a longer word. A number is whole."""
    if len(word) < _SHORTEST_PREFIX or word.isdigit():
        return partial(_has_all, [term])
    start = regex.compile(rf"(?<![[\p{{L}}\p{{N}}]--[{UNSPACED}]]){regex.escape(word)}", regex.V1)
    letters = word.encode() if word.isascii() else None

    def is_in(packed: bytes, text: str) -> bool:
        if term in packed:
            return True
        # Most texts lack the letters altogether, and bytes change case several times faster than characters.
        if text.isascii() if letters is None else letters not in text.encode().lower():
            return False
        return word in (lowered := text.casefold()) and start.search(lowered) is not None

    return is_in


def _chinese(run: str) -> Word:
    """Nothing marks where its words end, so they may stand apart: 西湖跑步 is in 去西湖边跑步.

    Of two neighbouring characters one must be in a pair that the text has, or 北京 would be in 北方的京剧.
    """
    characters = [_packed([each]) for each in run if each not in STOP]
    pairs = [b"" if (pair := "".join(two)) in STOP else _packed([pair]) for two in pairwise(run)]
    together = [place for place, two in enumerate(pairwise(run)) if STOP.isdisjoint(two)]
    around = [pairs[max(place - 1, 0) : place + 2] for place in together]

    def is_in(packed: bytes, _text: str) -> bool:
        has = packed.__contains__
        return all(map(has, characters)) and all(any(map(has, each)) for each in around)

    return is_in

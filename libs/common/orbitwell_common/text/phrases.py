"""Finding listed words and phrases in a text."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Generic, TypeVar

import regex

from orbitwell_common.domain.records import Span
from orbitwell_common.text.caching import cached
from orbitwell_common.text.lists import word_list
from orbitwell_common.text.terms import UNSPACED, fold, stem

T = TypeVar("T")

_PIECE = regex.compile(rf"[{UNSPACED}]|[[\p{{L}}\p{{N}}']--[{UNSPACED}]]+", regex.V1)
_ASCII_PIECE = re.compile(r"[A-Za-z0-9']+")


@cached(texts=16, characters=300_000)
def _pieces(folded: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Stemmed, and as written. One text is searched for several lists in a row."""
    written = tuple((_ASCII_PIECE if folded.isascii() else _PIECE).findall(folded))
    return tuple([stem(piece) or piece for piece in written]), written


class Phrases(Generic[T]):
    """Spaced words match whole, and in any inflection unless `exact`. Japanese and Chinese match anywhere."""

    def __init__(self, entries: Iterable[tuple[str, T]], *, exact: bool = False) -> None:
        self._exact = exact
        self._values: dict[tuple[str, ...], list[T]] = {}
        self._longest: dict[str, int] = {}
        for phrase, value in entries:
            pieces = _pieces(fold(phrase))[exact]
            self._values.setdefault(pieces, []).append(value)
            self._longest[pieces[0]] = max(len(pieces), self._longest.get(pieces[0], 0))

    def find(self, folded: str) -> Iterator[tuple[Span, list[T]]]:
        """From left to right, the longest phrase at each place, with the values that it was listed under."""
        spans = None
        for start, end, values in self._places(folded):
            spans = spans or [match.span() for match in _PIECE.finditer(folded)]
            yield (spans[start][0], spans[end - 1][1]), values

    def values_in(self, folded: str) -> list[T]:
        return [value for _, _, values in self._places(folded) for value in values]

    def _places(self, folded: str) -> Iterator[tuple[int, int, list[T]]]:
        pieces, reached = _pieces(folded)[self._exact], 0
        for start, piece in enumerate(pieces):
            if piece in self._longest and start >= reached:
                for end in range(min(len(pieces), start + self._longest[piece]), start, -1):
                    if values := self._values.get(pieces[start:end]):
                        yield start, end, values
                        # A word inside a phrase still counts; a character inside a word does not.
                        reached = start + 1 if piece.isascii() else end
                        break

    def occur_in(self, folded: str) -> bool:
        return next(self._places(folded), None) is not None

    def blank(self, folded: str) -> str:
        return blank(folded, [span for span, _ in self.find(folded)])


@cache
def listed(package: str, key: str, *, exact: bool = True) -> Phrases[None]:
    return Phrases(((phrase, None) for phrase in word_list(package, key)), exact=exact)


def blank(text: str, spans: Iterable[Span]) -> str:
    """With spaces in place of these spans, so that all others keep their places."""
    parts, reached = [], 0
    for start, end in sorted(spans):
        if end > reached:
            parts += [text[reached:start], " " * (end - max(start, reached))]
            reached = end
    return "".join([*parts, text[reached:]])

"""Masking what has been stored whole: a text together with places in it, and every text of a record."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

from orbitwell_common.text.secrets import mask, replacements

T = TypeVar("T")
Spans = tuple[tuple[int, int], ...]


def masked_spans(text: str, spans: Iterable[tuple[int, int]]) -> tuple[str, Spans]:
    """The masked text, and where each span lies in it. A span that cuts into a secret holds the whole mask."""
    if not (found := replacements(text)):
        return text, tuple(spans)
    pieces, placed, done, length = [], [], 0, 0
    for start, end, substitute in found:
        pieces += [text[done:start], substitute]
        length += start - done
        placed.append((length, length + len(substitute)))
        done, length = end, length + len(substitute)
    starts = [start for start, _, _ in found]

    def moved(place: int, side: int) -> int:
        if (index := bisect_right(starts, place - side) - 1) < 0:
            return place
        end = found[index][1]
        return placed[index][side] if place < end else placed[index][1] + place - end

    return "".join([*pieces, text[done:]]), tuple((moved(start, 0), moved(end, 1)) for start, end in spans)


def masked_passages(text: str, spans: Iterable[tuple[int, int]]) -> list[str]:
    """None is empty, since an embedder may refuse that."""
    safe, moved = masked_spans(text, spans)
    return [safe[start:end] or "…" for start, end in moved]


def masked_texts(value: Any) -> Any:
    """Plain data with every string in it masked."""
    match value:
        case str():
            return mask(value)
        case dict():
            return {name: masked_texts(each) for name, each in value.items()}
        case list() | tuple():
            return type(value)(map(masked_texts, value))
    return value


def masked_record(record: T) -> T:
    return msgspec.convert(masked_texts(msgspec.to_builtins(record)), type(record))


def unrevealing(labels: tuple[str, ...], text: str, safe: str) -> tuple[str, ...]:
    """Without the labels, such as tags, that were drawn from the part of `text` that is masked in `safe`."""
    return tuple(label for label in labels if label in safe or label not in text) if safe != text else labels

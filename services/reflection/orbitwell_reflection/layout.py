"""Fitting labelled sections into a budget of tokens."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from orbitwell_common.text.block import Frame, framed, plain
from orbitwell_common.text.secrets import mask
from orbitwell_common.text.tokens import estimate_tokens, shorten

_SHORTEST_LINE = 12
_STEPS = 100


@dataclass(frozen=True)
class Section:
    heading: str
    lines: Sequence[str]
    tokens: int

    def within(self, tokens: float) -> list[str]:
        """Cut at the end of a line. Only a first line that is too long by itself is shortened."""
        kept: list[str] = []
        for line in (f"- {plain(mask(line))}" for line in self.lines):
            if (cost := estimate_tokens(line)) > tokens:
                kept += [shorten(line, int(tokens))] if not kept and tokens >= _SHORTEST_LINE else []
                break
            kept.append(line)
            tokens -= cost
        return [f"## {self.heading}", *kept] if kept else []


def fitted(frame: Frame, sections: Sequence[Section], max_tokens: int) -> str:
    """If they overflow, all shrink by one factor, so that none can starve another. Empty ones are left out."""

    def at(step: int) -> str:
        return framed(frame, (line for each in sections for line in each.within(each.tokens * step / _STEPS)))

    too_long = bisect_left(range(_STEPS + 1), True, key=lambda step: estimate_tokens(at(step)) > max_tokens)
    return at(max(too_long - 1, 0))

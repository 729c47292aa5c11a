"""Fitting labelled sections into a budget of tokens, and saying what had no room."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from orbitwell_common.messages.reflection import Cut, HandedOff
from orbitwell_common.text.block import Frame, framed, plain
from orbitwell_common.text.secrets import mask
from orbitwell_common.text.tokens import estimate_tokens, shorten

DOUBT, OF_ANOTHER = " (may have changed since)", " (may be about someone else)"
"""The end of a line, which no shortening takes off."""
SHORTEST_LINE = 12
"""In tokens. Less says nothing."""

# A section's room is its share times a factor, which is sought in hundredths, up to what lets any fill a whole handoff.
_STEPS, _LARGEST_FACTOR = 100, 25
_LONGER = "- More is stored than is listed here."
_LEFT_OUT = "## Left out for lack of room"
_BRIEFLY = "More is known than had room here."
# Of the budget. A small one is not spent on naming what it lacks.
_NOTE_SHARE = 0.2


@dataclass(frozen=True)
class Section:
    heading: str
    lines: Sequence[str]
    tokens: int
    """Its share of the room, when not everything fits."""
    name: str = ""
    longer: bool = False
    """There is more than these lines."""
    shortest: int = 60
    """Long lines are shortened to so many tokens before any line is left out."""

    @cached_property
    def _priced(self) -> list[tuple[str, int]]:
        return [(line, estimate_tokens(line)) for line in (f"- {plain(mask(line))}" for line in self.lines)]

    def _cost(self, longest: int) -> int:
        return sum(min(cost, longest) for _, cost in self._priced)

    def fit(self, tokens: float) -> tuple[list[str], Cut | None]:
        """The longest lines are shortened alike, and then the last ones go."""
        dearest = max((cost for _, cost in self._priced), default=0)
        longest = max(bisect_right(range(dearest + 1), tokens, key=self._cost) - 1, self.shortest)
        kept: list[str] = []
        shortened = 0
        for line, cost in self._priced:
            if (room := min(cost, longest)) > tokens:
                if kept or tokens < SHORTEST_LINE:
                    break
                room = int(tokens)
            kept.append(_shortened(line, room) if room < cost else line)
            shortened += room < cost
            tokens -= room
        dropped = len(self.lines) - len(kept)
        shown = [f"## {self.heading}", *kept, *[_LONGER] * (self.longer and not dropped)] if kept else []
        return shown, Cut(self.name, dropped, shortened) if dropped or shortened else None


def _shortened(line: str, tokens: int) -> str:
    body = line.removesuffix(DOUBT).removesuffix(OF_ANOTHER).removesuffix("”")
    ending = line[len(body) :]
    return shorten(body, tokens - estimate_tokens(ending)) + ending


def _note(cuts: Sequence[tuple[Section, Cut]], max_tokens: int) -> list[str]:
    def told(section: Section, cut: Cut) -> str:
        counts = {"": cut.lines, "the end of ": cut.shortened}
        parts = [f"{what}{count} line{'s' * (count > 1)}" for what, count in counts.items() if count]
        return f"{section.heading.partition(' (')[0]}: {' and '.join(parts)}"

    named = [_LEFT_OUT, f"- {'; '.join(told(*each) for each in cuts)}"] if cuts else []
    return named if estimate_tokens("\n".join(named)) <= _NOTE_SHARE * max_tokens else [_BRIEFLY]


def fitted(frame: Frame, sections: Sequence[Section], max_tokens: int) -> HandedOff:
    """Nothing is cut while all fits. Else all shares are scaled by one factor, so that none can starve another."""

    def at(step: int) -> HandedOff:
        fits = [(each, *each.fit(each.tokens * step / _STEPS)) for each in sections]
        cuts = [(each, cut) for each, _, cut in fits if cut]
        lines = [line for _, shown, _ in fits for line in shown]
        text = framed(frame, [*lines, *_note(cuts, max_tokens)] if lines else [])
        return HandedOff(text, tuple(cut for _, cut in cuts))

    def too_long(step: int) -> bool:
        return estimate_tokens(at(step).text) > max_tokens

    # The whole is tried first, since it needs no note and so may fit where a little less would not.
    if not too_long(most := _STEPS * _LARGEST_FACTOR):
        return at(most)
    return at(max(bisect_left(range(most), True, key=too_long) - 1, 0))

"""The state holds every text masked, so that whatever reads it is safe. The few texts that differ are kept aside."""

from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from orbitwell_common.domain.records import Memory, Span, Turn
from orbitwell_common.text.masked import masked_spans, unrevealing
from orbitwell_common.text.screen import Screen
from orbitwell_common.text.secrets import mask
from orbitwell_recall.projection.entries import Item


class Unmasked(Struct, frozen=True):
    """A memory or turn that holds a secret, as the log has it."""

    id: str
    moments: tuple[Span, ...]
    memory: Memory | None = None
    turn: Turn | None = None


# Both are cached, so that a long text can be read in a thread before the fold asks for it.
_masked = lru_cache(maxsize=4)(masked_spans)


@lru_cache(maxsize=4)
def _screen(text: str) -> Screen:
    screen = Screen()
    screen.said(text)
    return screen


def masked(item: Item, moments: tuple[Span, ...]) -> tuple[Item, tuple[Span, ...]]:
    """The very same item, unless it holds a secret."""
    text, moved = _masked(item.text, moments)
    if isinstance(item, Turn):
        return (item, moments) if text == item.text else (replace(item, text=text), moved)
    title, favourite = item.title and mask(item.title), item.favourite and mask(item.favourite)
    if (text, title, favourite) == (item.text, item.title, item.favourite):
        return item, moments
    screen = _screen(item.text)
    title = next(iter(unrevealing((title,), item.text, text)), None) if title else None
    title, favourite = title and screen.without_values(title), favourite and screen.without_values(favourite)
    tags = tuple(tag for tag in unrevealing(item.tags, item.text, text) if screen.without_values(tag) == tag)
    return replace(item, text=text, title=title, favourite=favourite, tags=tags), moved

"""What every part of reflection works with: its node, and the ways to ask recall for text."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from functools import partial
from itertools import compress
from typing import TypeVar

from orbitwell_common.domain.clock import read_now
from orbitwell_common.domain.continuity import Method, Writing
from orbitwell_common.domain.errors import NotFound
from orbitwell_common.domain.ids import derived_id, new_id
from orbitwell_common.domain.limits import PAGE
from orbitwell_common.domain.records import Turn
from orbitwell_common.events.reflection import Wrote
from orbitwell_common.folds.erased import Erased
from orbitwell_common.messages.base import Done
from orbitwell_common.messages.briefs import Retelling, still_true
from orbitwell_common.messages.projects import GetLabels
from orbitwell_common.messages.reads import Live, MaySay, SearchTurns
from orbitwell_common.messages.writes import EraseContent
from orbitwell_common.runtime.node import Node
from orbitwell_reflection.state import ReflectionState

T = TypeVar("T")

_TURNS_OF_A_DAY = 2000
# Earlier releases wrote these of days on which they found no feeling.
_EMPTY_IMPRESSIONS = ("By its words the day was even", "By its words the day was lively")


def session_key(session_id: str | None) -> str:
    """A session's name is the caller's text, and stays out of events that are never erased."""
    return derived_id("session", session_id or "main")


class Context:
    def __init__(self, node: Node[ReflectionState]) -> None:
        self.node = node
        self.ask = node.host.bus.ask
        self.clock = node.host.clock

    def now(self, state: ReflectionState, stated: str | None) -> datetime:
        return read_now(stated, state.settings.zone, self.clock)

    def writing(self, about: object, text: str, method: Method, sources: Iterable[str]) -> Writing:
        named = tuple(dict.fromkeys(sources))
        return Writing(id=new_id(), about=str(about), text=text, method=method, created=self.clock(), sources=named)

    async def turns_of(self, space: str, day: date) -> list[Turn]:
        """Without those of projects, since what is drawn from a day has none."""
        turns: list[Turn] = []
        offset: int | None = 0
        while offset is not None and offset < _TURNS_OF_A_DAY:
            request = SearchTurns(
                since=str(day), until=str(day), order="oldest", unasked=True, limit=PAGE, offset=offset
            )
            page = await self.ask(space, request)
            turns, offset = [*turns, *(turn for turn in page.items if not turn.project)], page.next_offset
        return turns

    async def labels(self, space: str, project: str | None) -> tuple[str | None, ...]:
        """All that it goes by."""
        return await self.ask(space, GetLabels(project)) if project else (None,)

    async def may_say(self, space: str, texts: Iterable[str]) -> set[str]:
        """Those that repeat nothing hidden."""
        asked = tuple(set(texts))
        return set(compress(asked, await self.ask(space, MaySay(asked)))) if asked else set()

    async def live(self, space: str, ids: Iterable[str]) -> set[str]:
        wanted = tuple(set(ids))
        return set(await self.ask(space, Live(wanted, others=True, quoting=True))) if wanted else set()

    async def standing(self, space: str, writings: list[Writing]) -> list[Writing]:
        """Those that have no hidden source, and unless a person wrote them, repeat nothing hidden."""
        drawn = [writing.text for writing in writings if writing.method != "person"]
        barred = set(drawn) - await self.may_say(space, drawn)
        live = await self.live(space, (id for writing in writings for id in writing.sources))
        return [writing for writing in writings if live.issuperset(writing.sources) and writing.text not in barred]

    async def true(self, space: str, items: Sequence[T], told: Callable[[T], Retelling]) -> list[T]:
        """Those that may be told as true now."""
        return await still_true(partial(self.ask, space), items, told)

    async def worth_telling(self, space: str, writings: list[Writing]) -> list[Writing]:
        """The journal keeps the others, under their dates."""
        found = await self.standing(space, [each for each in writings if not each.text.startswith(_EMPTY_IMPRESSIONS)])
        return await self.true(space, found, lambda each: Retelling(each.text, each.sources))

    async def latest(self, space: str, kind: type[Wrote], about: object = None) -> Writing | None:
        found = (await self.node.view(space)).writings(kind, None if about is None else str(about))[:1]
        return next(iter(await self.worth_telling(space, found)), None)

    async def erase(self, space: str, id: str, what: str, versions: Iterable[str] = (), *, known: bool) -> Done:
        """A repeated request finishes an erasure that was cut short."""
        if not known and id not in (await self.node.view(space)).tables[Erased]:
            raise NotFound(f"This space has no {what} {id!r}.")
        return await self.ask(space, EraseContent(id, tuple(versions)))

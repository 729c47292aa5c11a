"""What a space has erased, for the folds that must not take in anything derived from it."""

from collections.abc import Iterable

from msgspec import Struct

from orbitwell_common.events import Event
from orbitwell_common.runtime.tables import Tables


class Erased(Struct, frozen=True):
    id: str


def note_erased(tables: Tables, ids: Iterable[str]) -> None:
    for id in ids:
        tables[Erased].put(Erased(id))


def derives_from_erased(tables: Tables, event: Event) -> bool:
    return any(id in tables[Erased] for id in event.content_of())

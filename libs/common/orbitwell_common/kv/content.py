"""Keys for values that hold a space's words, named so that erasure can find them without reading any."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from orbitwell_common.domain.ids import derived_id
from orbitwell_common.kv.port import CONTENT, KeyValue

ROUNDS = "chat.v1"
SWEPT = "sweeps.place"
"""Starts the keys that say how far the chat proxy has swept. Without them it looks through all of its keys."""


class ContentKey(NamedTuple):
    kind: str
    name: str
    sources: tuple[str, ...]


def content_key(space: str, kind: str, name: str, sources: Iterable[str] = ()) -> str:
    """The value is destroyed with any of its `sources`. Without any it could quote anything, and goes with anything."""
    return ".".join([space_prefix(space), kind, name, *map(_mark, sources)])


def space_prefix(space: str) -> str:
    return f"{CONTENT}.{derived_id(space)}"


def read_key(key: str) -> ContentKey:
    _, _, kind, name, *sources = key.split(".")
    return ContentKey(kind, name, tuple(sources))


def goes_with(keys: Iterable[str], erased: Collection[str]) -> list[str]:
    marks = set(map(_mark, erased))
    return [key for key in keys if marks and (not (sources := read_key(key).sources) or marks.intersection(sources))]


async def erase_content(kv: KeyValue, space: str, erased: Collection[str]) -> None:
    await kv.destroy(goes_with(await kv.keys(space_prefix(space)), erased))


def rounds_prefix(space: str) -> str:
    """Starts the keys of the chat proxy's records of rounds, which hold ids and hashes."""
    return f"{ROUNDS}.{derived_id(space)}"


async def erase_space_keys(kv: KeyValue, space: str) -> None:
    await kv.delete_many(await kv.keys(rounds_prefix(space)))
    await kv.destroy(await kv.keys(space_prefix(space)))


def _mark(id: str) -> str:
    return derived_id(id)[:16]

"""Ingest's projection: what exists. It holds ids, hashes and places in the log, and no text."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime

from msgspec import UNSET, Struct
from msgspec.structs import replace

from orbitwell_common.events import Envelope
from orbitwell_common.events import memories as events
from orbitwell_common.events.recalls import Query
from orbitwell_common.events.spaces import SettingsChanged, SpaceErased
from orbitwell_common.ids import derived_id
from orbitwell_common.kinds import KINDS, KindName
from orbitwell_common.records import MERGED_INTO, Layer, SpaceSettings
from orbitwell_common.runtime.preferences import Preferences, change_settings, settings_of
from orbitwell_common.runtime.tables import Owed, Tables

EMBED, ERASE = "embed", "erase"


class Item(Struct, frozen=True, kw_only=True):
    """A memory or a turn."""

    id: str
    layer: Layer
    key: str
    """What makes two the same."""
    text_seq: int
    moments: int
    embedded: int = 0
    ref_hash: str = ""
    kind: KindName = "note"
    anchor: bool = False
    forgotten: bool = False
    sources: tuple[str, ...] = ()
    expires_at: datetime | None = None
    first_key: str | None = None
    """The key that it had before its text was first edited."""
    conversation: str = ""
    """For a turn, the hash of its conversation's id."""


class Link(Struct, frozen=True):
    id: str
    source: str
    target: str
    type: str
    confidence: float
    seq: int


class Remark(Struct, frozen=True):
    id: str
    memory_id: str
    key: str
    seq: int


class Content(Struct, frozen=True):
    """An event that holds text or vectors, and the ids whose erasure deletes it."""

    id: str
    of: tuple[str, ...]
    query: str | None


class Copy(Struct, frozen=True):
    """Content that says what a memory does, and goes with it."""

    id: str
    memory_id: str


class Tombstone(Struct, frozen=True):
    id: str
    erasure: str


class Wipe(Struct, frozen=True):
    """An erasure of the whole space that is not complete yet."""

    id: str


ROWS = (Item, Link, Remark, Content, Copy, Tombstone, Wipe, Preferences)


def ref_hash(ref: str | None) -> str:
    return derived_id(ref or None)


def memory_key(text: str, ref_hash: str) -> str:
    return derived_id("memory", text, ref_hash)


def comment_key(memory_id: str, author: str | None, text: str) -> str:
    return derived_id("comment", memory_id, author, text)


def link_id(source: str, target: str, type: str) -> str:
    return derived_id(source, target, type)


class Ledger:
    def __init__(self, tables: Tables, generation: str) -> None:
        self.tables = tables
        self.items = tables[Item]
        self.links = tables[Link]
        self.remarks = tables[Remark]
        self.contents = tables[Content]
        self.copies = tables[Copy]
        self.tombstones = tables[Tombstone]
        self.wipes = tables[Wipe]
        self.owed = tables[Owed]
        self._generation = generation
        self._by_key: defaultdict[str, set[str]] = defaultdict(set)
        self._by_first_key = {item.first_key: item.id for item in self.items if item.first_key}
        for item in self.items:
            self._by_key[item.key].add(item.id)

    @property
    def settings(self) -> SpaceSettings:
        return settings_of(self.tables)

    def same_as(self, key: str) -> Item | None:
        return self.items[min(ids)] if (ids := self._by_key.get(key)) else None

    def began_as(self, key: str) -> Item | None:
        return self.items.get(self._by_first_key.get(key, ""))

    def links_of(self, type: str) -> list[Link]:
        return [link for link in self.links if link.type == type]

    def merges(self) -> dict[str, str]:
        """For each absorbed memory, the one that absorbed it."""
        return {link.source: link.target for link in self.links_of(MERGED_INTO)}

    def with_derived(self, ids: Iterable[str]) -> set[str]:
        """`ids`, the memories drawn from them and the turns that repeat them, and so on from those."""
        found, derived = set(ids), [item for item in self.items if item.sources]
        while more := {item.id for item in derived if not found.isdisjoint(item.sources)} - found:
            found |= more
        return found

    def sources_of(self, ids: Iterable[str]) -> set[str]:
        """What the memories among `ids` were drawn from."""
        memories = (item for item in map(self.items.get, ids) if item and item.layer == "memory")
        return {source for memory in memories for source in memory.sources}

    def told_in(self, ids: Iterable[str]) -> list[str]:
        """The turns that these memories came from, directly or through other memories, in the order of the log."""
        found = self.sources_of(ids)
        while more := self.sources_of(found) - found:
            found |= more
        turns = (item for item in map(self.items.get, found) if item and item.layer == "turn")
        return [turn.id for turn in sorted(turns, key=lambda turn: turn.text_seq)]

    def turns_of(self, conversation_id: str) -> list[str]:
        conversation = derived_id(conversation_id)
        return sorted(item.id for item in self.items if item.conversation == conversation)

    def apply(self, seq: int, envelope: Envelope) -> None:
        event = envelope.event
        if of := event.content_of():
            self.contents.put(Content(str(seq), of, of[0] if isinstance(event, Query) else None))
        for memory_id, copy in event.copies():
            self.copies.put(Copy(copy, memory_id))
        match event:
            case events.MemoryRemembered(memory, moments):
                label = ref_hash(memory.ref)
                key = memory_key(memory.text, label)
                item = Item(id=memory.id, layer="memory", key=key, text_seq=seq, moments=len(moments), ref_hash=label)
                self._put(
                    replace(
                        item,
                        kind=memory.kind,
                        anchor=memory.anchor,
                        sources=memory.sources,
                        expires_at=memory.expires_at,
                    )
                )
            case events.TurnRecorded(turn, moments, key):
                item = Item(id=turn.id, layer="turn", key=key, text_seq=seq, moments=len(moments))
                self._put(replace(item, sources=turn.sources, conversation=derived_id(turn.conversation_id)))
            case events.MemoryEdited(id) if id in self.items:
                self._edit(seq, self.items[id], event)
            case events.MemoryForgotten(id) | events.MemoryRestored(id) if id in self.items:
                self._put(replace(self.items[id], forgotten=isinstance(event, events.MemoryForgotten)))
            case events.TextEmbedded(id, self._generation, first, count) if id in self.items:
                self._put(replace(self.items[id], embedded=first + count))
            case events.MemoriesRelated(link) if link.source in self.items and link.target in self.items:
                self.links.put(Link(link.id, link.source, link.target, link.type, link.confidence, seq))
            case events.MemoriesUnrelated(id):
                self.links.pop(id)
            case events.CommentAdded(comment) if comment.memory_id in self.items:
                key = comment_key(comment.memory_id, comment.author, comment.text)
                self.remarks.put(Remark(comment.id, comment.memory_id, key, seq))
            case SettingsChanged():
                change_settings(self.tables, event)
            case events.ContentErased(ids):
                self.erase(set(ids), envelope.id)
                self.owed.put(Owed(envelope.id, ERASE, seq))
            case SpaceErased():
                self.wipes.put(Wipe(envelope.id))
                self.owed.put(Owed(envelope.id, ERASE, seq))
            case events.ErasureCompleted() if envelope.cause:
                self.owed.pop(envelope.cause)
                self.wipes.pop(envelope.cause)
                for content in self.doomed([envelope.cause]):
                    self.contents.pop(content.id)

    def _edit(self, seq: int, item: Item, edit: events.MemoryEdited) -> None:
        changes = edit.changes
        if changes.text is not UNSET:
            key = memory_key(changes.text, item.ref_hash)
            self._by_first_key[first_key := item.first_key or item.key] = item.id
            item = replace(
                item, key=key, first_key=first_key, text_seq=seq, moments=len(edit.moments or ()), embedded=0
            )
        self._put(
            replace(
                item,
                kind=item.kind if changes.kind is UNSET else changes.kind,
                expires_at=item.expires_at if changes.expires_at is UNSET else changes.expires_at,
                anchor=item.anchor if changes.anchor is UNSET else changes.anchor,
            )
        )

    def _put(self, item: Item) -> None:
        self._remove(item.id)
        self.items.put(item)
        self._by_key[item.key].add(item.id)
        if KINDS[item.kind].evidence and item.embedded < item.moments:
            self.owed.put(Owed(item.id, EMBED, item.text_seq))

    def _remove(self, id: str) -> None:
        if item := self.items.pop(id):
            self._by_key[item.key].discard(id)
            self.owed.pop(id)

    def erase(self, ids: set[str], erasure: str) -> None:
        for id in ids:
            self._remove(id)
            self.copies.pop(id)
            self.tombstones.put(Tombstone(id, erasure))
        for link in [link for link in self.links if link.source in ids or link.target in ids]:
            self.links.pop(link.id)
        for remark in [remark for remark in self.remarks if remark.id in ids or remark.memory_id in ids]:
            self.remarks.pop(remark.id)

    def doomed(self, erasures: Collection[str]) -> list[Content]:
        """The events that these erasures have to delete."""
        ids = {tombstone.id for tombstone in self.tombstones if tombstone.erasure in erasures}
        return [content for content in self.contents if not ids.isdisjoint(content.of)]

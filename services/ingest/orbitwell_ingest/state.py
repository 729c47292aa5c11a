"""Ingest's projection: what exists. It holds ids, hashes and places in the log, and no text."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime

from msgspec import UNSET, Struct
from msgspec.structs import replace

from orbitwell_common.domain.clock import machine_zone
from orbitwell_common.domain.ids import derived_id
from orbitwell_common.domain.kinds import KINDS, KindName
from orbitwell_common.domain.patches import given
from orbitwell_common.domain.records import MERGED_INTO, Layer, Role, SpaceSettings
from orbitwell_common.events import Envelope
from orbitwell_common.events import memories as events
from orbitwell_common.events.recalls import Query
from orbitwell_common.events.reflection import MemoryProposed, ProposalDecided
from orbitwell_common.events.spaces import SettingsChanged, SpaceErased
from orbitwell_common.folds.settings import StoredSettings, change_settings, has_settings, settings_of
from orbitwell_common.runtime.columns import Stored
from orbitwell_common.runtime.tables import Owed, Tables
from orbitwell_ingest import origins

EMBED, ERASE = "embed", "erase"

_BEYOND_ANY_TIME = 1e12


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
    """The key that it had before its text or its project was first edited."""
    conversation: str = ""
    """For a turn, the hash of its conversation's id."""
    origin: str | None = None
    """A hash of where it came from, which says nothing of its text."""
    along_with: str | None = None
    """The memory with which it was forgotten, and with which it comes back."""
    pinned: bool = False
    protected: bool = False
    confirmed: bool = False
    """A person has accepted it as a proposal."""
    role: Role | None = None
    follows: str | None = None
    discarded: bool = False
    project: str | None = None
    """A memory's."""
    rank: float = 0.0
    """Its place among those that wait for vectors."""
    version: events.ImportedVersion | None = None
    imported_key: str | None = None
    """The key of its note's latest version, once that has changed."""


class Link(Struct, frozen=True):
    id: str
    source: str
    target: str
    type: str
    confidence: float
    seq: int


class Unlinked(Struct, frozen=True):
    """A link that was removed, so that another import does not make it again."""

    id: str


class CommentRow(Struct, frozen=True):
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


class AutoAccepted(Struct, frozen=True):
    """A proposal that is accepted without review."""

    id: str


def _item_labels(item: Item) -> Iterator[str]:
    yield f"is {item.key}"
    yield from (f"was {key}" for key in (item.first_key, item.imported_key) if key)
    yield from (f"from {id}" for id in item.sources)
    if item.layer == "turn":
        yield f"in {item.conversation}"
        yield from [f"ref {item.ref_hash}"] if item.ref_hash else []
    if item.follows:
        yield f"after {item.follows}"
    if item.version and item.version.place:
        yield f"at {item.version.place}"
    if item.anchor and not item.forgotten:
        yield "anchor"


def _content_labels(content: Content) -> Iterator[str]:
    yield from (f"of {id}" for id in content.of)
    if content.query:
        yield "query"


ITEMS, CONTENTS = Stored(Item, labels=_item_labels), Stored(Content, labels=_content_labels)
ROWS = (ITEMS, Link, Unlinked, CommentRow, CONTENTS, Copy, Tombstone, Wipe, AutoAccepted, StoredSettings, *origins.ROWS)


def ref_hash(ref: str | None) -> str:
    return derived_id(ref or None)


def memory_key(text: str, ref_hash: str, project: str | None) -> str:
    """The project is a part of its own, since it can be changed without the text being at hand."""
    return derived_id("memory", text, ref_hash) + _project_part(project)


def _project_part(project: str | None) -> str:
    return f"/{derived_id(project)}" if project else ""


def edited_key(item: Item, changes: events.MemoryChanges) -> str:
    words, slash, project = item.key.partition("/")
    words = words if changes.text is UNSET else memory_key(changes.text, item.ref_hash, None)
    return words + (slash + project if changes.project is UNSET else _project_part(changes.project))


def turn_origin(ref_hash: str) -> str:
    """Without the conversation, which a file that is imported under another name does not keep."""
    return derived_id("turn", ref_hash)


def memory_origin(event: events.MemoryRemembered) -> str | None:
    """Without the project, so that what was erased does not come back under another."""
    return ref_hash(event.memory.ref) if event.memory.ref else event.origin


def comment_key(memory_id: str, author: str | None, text: str) -> str:
    return derived_id("comment", memory_id, author, text)


def link_id(source: str, target: str, type: str) -> str:
    return derived_id(source, target, type)


def _rank(at: datetime, role: Role) -> float:
    """Behind all that is live: first the user's words and then the rest, each with the newest first."""
    return (1 if role == "user" else 2) * _BEYOND_ANY_TIME - at.timestamp()


def _latest(items: Iterable[Item]) -> Item | None:
    return max(items, key=lambda item: item.text_seq, default=None)


class IngestState:
    def __init__(self, tables: Tables, generation: str) -> None:
        self.tables = tables
        self.items = tables.stored(ITEMS)
        self.links = tables[Link]
        self.unlinked = tables[Unlinked]
        self.comments = tables[CommentRow]
        self.contents = tables.stored(CONTENTS)
        self.copies = tables[Copy]
        self.tombstones = tables[Tombstone]
        self.wipes = tables[Wipe]
        self.owed = tables[Owed]
        self.origins = origins.Origins(tables)
        self._generation = generation
        self._links_at: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._comment_keys = {comment.key: comment.id for comment in self.comments}
        for link in self.links:
            self._index_link(link)

    @property
    def settings(self) -> SpaceSettings:
        return SpaceSettings(time_zone=machine_zone()) if self.is_new else settings_of(self.tables)

    @property
    def is_new(self) -> bool:
        """Nothing has been written to it, though it may have been searched."""
        if has_settings(self.tables) or len(self.items):
            return False
        return len(self.contents) == len(self.contents.codes_having("query"))

    @property
    def anchors(self) -> int:
        """How many there are that are not forgotten."""
        return len(self.items.codes_having("anchor"))

    def same_as(self, key: str) -> Item | None:
        return next(iter(self.items.having(f"is {key}")), None)

    def began_as(self, key: str) -> Item | None:
        return _latest(self.items.having(f"was {key}"))

    def imported_from(self, place: str | None) -> Item | None:
        """The latest, if a note has been stored apart from its first memory."""
        return _latest(self.items.having(f"at {place}")) if place else None

    def turns_with(self, ref_hash: str) -> list[Item]:
        """In any conversation."""
        return self.items.having(f"ref {ref_hash}")

    def size_of(self, conversation: str) -> int:
        """By the hash of its id."""
        return len(self.items.codes_having(f"in {conversation}"))

    def content_of(self, ids: Iterable[str]) -> list[Content]:
        return self.contents.having(*(f"of {id}" for id in ids))

    async def queries(self) -> list[Content]:
        return await self.contents.fetch(self.contents.codes_having("query"))

    def comment_with(self, key: str) -> CommentRow | None:
        return self.comments.get(self._comment_keys.get(key, ""))

    def links_from(self, id: str, type: str) -> list[Link]:
        return [link for link in self._links_of(id, type) if link.source == id]

    def links_to(self, id: str, type: str) -> list[Link]:
        return [link for link in self._links_of(id, type) if link.target == id]

    def _links_of(self, id: str, type: str) -> list[Link]:
        return list(filter(None, map(self.links.get, sorted(self._links_at.get((id, type), ())))))

    def merged_into(self, id: str) -> str | None:
        return next((link.target for link in self.links_from(id, MERGED_INTO)), None)

    def following(self, key: str) -> list[Item]:
        """The turns that come next after this one, on any branch."""
        return self.items.having(f"after {key}")

    def derived(self, id: str) -> list[Item]:
        """The memories drawn from it and the turns that repeat it."""
        return self.items.having(f"from {id}")

    def with_derived(self, ids: Iterable[str], spare: Callable[[Item], object] = lambda _: False) -> set[str]:
        """`ids`, what is derived from them, and so on from that, stopping at what is to be spared."""
        found = set(waiting := list(ids))
        while waiting:
            more = {item.id for item in self.derived(waiting.pop()) if item.id not in found and not spare(item)}
            found |= more
            waiting += more
        return found

    def sources_of(self, ids: Iterable[str]) -> set[str]:
        """What the memories among `ids` were drawn from."""
        memories = (item for item in map(self.items.get, ids) if item and item.layer == "memory")
        return {source for memory in memories for source in memory.sources}

    def told_in(self, ids: Iterable[str]) -> list[str]:
        """The turns that these memories came from, directly or through other memories, in the order of the log."""
        found = set(more := self.sources_of(ids))
        while more := self.sources_of(more) - found:
            found |= more
        turns = (item for item in map(self.items.get, found) if item and item.layer == "turn")
        return [turn.id for turn in sorted(turns, key=lambda turn: turn.text_seq)]

    def turns_of(self, conversation_id: str) -> list[str]:
        return [item.id for item in self.items.having(f"in {derived_id(conversation_id)}")]

    def apply(self, seq: int, envelope: Envelope) -> None:
        event = envelope.event
        if of := event.content_of():
            self.contents.put(Content(str(seq), of, of[0] if isinstance(event, Query) else None))
        for memory_id, copy in event.copies():
            self.copies.put(Copy(copy, memory_id))
        match event:
            case events.MemoryRemembered(memory, moments):
                label = ref_hash(memory.ref)
                key = memory_key(memory.text, label, memory.project)
                item = Item(id=memory.id, layer="memory", key=key, text_seq=seq, moments=len(moments), ref_hash=label)
                self._put(
                    replace(
                        item,
                        kind=memory.kind,
                        anchor=memory.anchor,
                        sources=memory.sources,
                        expires_at=memory.expires_at,
                        pinned=memory.pinned,
                        protected=memory.protected,
                        origin=memory_origin(event),
                        rank=_rank(memory.at, "user") if event.bulk else 0.0,
                        project=memory.project,
                        version=event.imported,
                    )
                )
            case events.TurnRecorded(turn, moments, key, follows):
                item = Item(id=turn.id, layer="turn", key=key, text_seq=seq, moments=len(moments), role=turn.role)
                item = replace(item, rank=_rank(turn.at, turn.role)) if event.bulk else item
                place = derived_id(turn.conversation_id)
                origin = key if turn.ref else None
                item = replace(item, ref_hash=ref_hash(turn.ref) if turn.ref else "")
                self._put(replace(item, sources=turn.sources, conversation=place, origin=origin, follows=follows))
            case events.BranchChosen(discarded, resumed, relinked):
                for id, follows in relinked:
                    if moved := self.items.get(id):
                        self._put(replace(moved, follows=follows))
                for ids, left in ((discarded, True), (resumed, False)):
                    for item in filter(None, map(self.items.get, ids)):
                        self.items.put(replace(item, discarded=left))
            case events.MemoryEdited(id) if id in self.items:
                self._edit(seq, self.items[id], event)
            case events.MemoryForgotten(id, along_with) if id in self.items:
                self._put(replace(self.items[id], forgotten=True, along_with=along_with))
            case events.MemoryRestored(id) if id in self.items:
                self._put(replace(self.items[id], forgotten=False, along_with=None))
            case MemoryProposed(proposal, automatic=True):
                self.tables[AutoAccepted].put(AutoAccepted(proposal.id))
            case ProposalDecided(id, str(memory_id)) if (
                not self.tables[AutoAccepted].pop(id) and memory_id in self.items
            ):
                self._put(replace(self.items[memory_id], confirmed=True))
            case events.TextEmbedded(id, self._generation, first, count) if id in self.items:
                self._put(replace(self.items[id], embedded=first + count))
            case events.MemoriesRelated(link) if link.source in self.items and link.target in self.items:
                self._link(Link(link.id, link.source, link.target, link.type, link.confidence, seq))
            case events.MemoriesUnrelated(id):
                self.links.pop(id)
                self.unlinked.put(Unlinked(id))
            case events.CommentAdded(comment) if comment.memory_id in self.items:
                key = comment_key(comment.memory_id, comment.author, comment.text)
                self.comments.put(CommentRow(comment.id, comment.memory_id, key, seq))
                self._comment_keys[key] = comment.id
            case SettingsChanged():
                change_settings(self.tables, event)
            case events.ContentErased(ids):
                self.erase(set(ids), envelope.id)
                self.owed.put(Owed(envelope.id, ERASE, seq))
            case events.OriginsErased():
                self.origins.note(event, envelope.time)
            case SpaceErased():
                self.origins.note_wipe(envelope.time)
                self.wipes.put(Wipe(envelope.id))
                self.owed.put(Owed(envelope.id, ERASE, seq))
            case events.ErasureCompleted() if envelope.cause:
                self.owed.pop(envelope.cause)
                self.wipes.pop(envelope.cause)
                for content in self.content_to_delete([envelope.cause]):
                    self.contents.pop(content.id)

    def _edit(self, seq: int, item: Item, edit: events.MemoryEdited) -> None:
        changes = edit.changes.made_to(item.kind, item.expires_at)
        if (key := edited_key(item, changes)) != item.key:
            item = replace(item, key=key, first_key=item.first_key or item.key)
        if changes.text is not UNSET:
            item = replace(item, text_seq=seq, moments=len(edit.moments or ()), embedded=0, rank=0.0)
        if edit.imported and changes.text is not UNSET:
            # With the project that it came with, whichever it has been given since.
            project = (item.first_key or key).partition("/")
            item = replace(item, imported_key=key.partition("/")[0] + project[1] + project[2])
        item = replace(item, version=edit.imported or item.version)
        kept = ("kind", "expires_at", "anchor", "pinned", "protected", "project")
        self._put(replace(item, **{name: value for name, value in given(changes).items() if name in kept}))

    def _link(self, link: Link) -> None:
        self.links.put(link)
        self._index_link(link)

    def _index_link(self, link: Link) -> None:
        for end in (link.source, link.target):
            self._links_at[end, link.type].add(link.id)

    def _put(self, item: Item) -> None:
        self.items.put(item)
        self.owed.pop(item.id)
        if KINDS[item.kind].evidence and item.embedded < item.moments:
            self.owed.put(Owed(item.id, EMBED, item.text_seq, rank=item.rank))

    def erase(self, ids: set[str], erasure: str) -> None:
        for id in ids:
            if self.items.pop(id):
                self.owed.pop(id)
            self.copies.pop(id)
            self.tombstones.put(Tombstone(id, erasure))
        for link in [link for link in self.links if link.source in ids or link.target in ids]:
            self.links.pop(link.id)
        for comment in [comment for comment in self.comments if comment.id in ids or comment.memory_id in ids]:
            self.comments.pop(comment.id)

    def content_to_delete(self, erasures: Collection[str]) -> list[Content]:
        """The events that these erasures have to delete."""
        return self.content_of(tombstone.id for tombstone in self.tombstones if tombstone.erasure in erasures)

"""What a command changes, given what exists. Each returns the events to log and the answer."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache

from msgspec import UNSET
from msgspec.structs import replace

from orbitwell_common import limits
from orbitwell_common.errors import Conflict, Invalid, NotFound
from orbitwell_common.events import Event
from orbitwell_common.events import memories as events
from orbitwell_common.events.spaces import SettingsChanged, SettingsChanges
from orbitwell_common.kinds import KINDS
from orbitwell_common.messages.writes import Advance, ChangeSettings, EraseComment, Unrelate
from orbitwell_common.patches import given, patched
from orbitwell_common.records import MERGED_INTO, Comment, Memory, Relation, SpaceSettings
from orbitwell_ingest.drafts import MemoryDraft
from orbitwell_ingest.store import Item, Ledger, Remark, comment_key, link_id, memory_key, ref_hash

Stored = list[tuple[str, bool]]
"""For each item, its id and whether it was there already."""


def memory(ledger: Ledger, id: str, *, forgotten_too: bool = False) -> Item:
    item = ledger.items.get(id)
    if item is None or item.layer != "memory":
        raise NotFound(f"This space has no memory {id!r}.")
    if item.forgotten and not forgotten_too:
        raise NotFound(f"The memory {id!r} is forgotten. Restore it first.")
    return item


def _changeable(ledger: Ledger, id: str) -> Item:
    if KINDS[(item := memory(ledger, id)).kind].read_only:
        raise Conflict(f"The memory {id!r} is read-only. Write a new one that supersedes it.")
    return item


def content(ledger: Ledger, id: str) -> None:
    if id in ledger.items or not any(id in each.of for each in ledger.contents):
        raise NotFound(f"This space has nothing to erase under {id!r}.")


def advance(ledger: Ledger, request: Advance, now: datetime) -> tuple[list[Event], None]:
    kind = KINDS[memory(ledger, request.id).kind]
    if not kind.work:
        raise Invalid(f"The memory {request.id!r} is not a task or a commitment.")
    closed = request.progress in ("completed", "abandoned")
    expiry = None if closed or kind.lifetime is None else now + kind.lifetime
    changes = events.MemoryChanges(progress=request.progress, resolved=closed, digested=closed, expires_at=expiry)
    return [events.MemoryEdited(request.id, changes)], None


def turn(ledger: Ledger, id: str) -> Item:
    item = ledger.items.get(id)
    if item is None or item.layer != "turn":
        raise NotFound(f"This space has no turn {id!r}.")
    return item


def remark(ledger: Ledger, request: EraseComment) -> Remark:
    found = ledger.remarks.get(request.comment_id)
    if found is None or found.memory_id != request.id:
        raise NotFound(f"The memory {request.id!r} has no comment {request.comment_id!r}.")
    return found


def remember(ledger: Ledger, drafts: Sequence[MemoryDraft]) -> tuple[list[Event], Stored]:
    out: list[Event] = []
    stored: Stored = []
    in_batch: dict[str, str] = {}
    anchors = 0
    # It reads every link, so only a batch with a duplicate asks for it, and once.
    merges = cache(ledger.merges)
    for draft in drafts:
        new = draft.event.memory
        key = memory_key(new.text, ref_hash(new.ref))
        # Only someone who says it anew means the old wording of a memory that has been edited since.
        known = ledger.same_as(key) or (None if draft.restore else ledger.began_as(key))
        id = known.id if known else in_batch.get(key, new.id)
        if id == new.id:
            if erased := [source for source in new.sources if source in ledger.tombstones]:
                raise NotFound(f"Its source {erased[0]!r} has been erased.")
            # It is known under its own id when this very batch was fenced halfway, and is being decided again.
            out += draft.past if known else [draft.event, *draft.past]
            anchors += new.anchor and not known
        elif known and draft.restore and key not in in_batch:
            out += _revived(ledger, known, new, merges())
            anchors += known.anchor and known.forgotten
        in_batch[key] = id
        stored.append((id, id != new.id))
        for link in draft.links:
            # A retry must still succeed after the other memory has been erased.
            if link.target != id and not (known and link.target in ledger.tombstones):
                other = memory(ledger, link.target, forgotten_too=link.type == "supersedes" or known is not None)
                if link_id(id, other.id, _no_merge(link.type)) not in ledger.links:
                    out.append(events.MemoriesRelated(relation(id, other.id, link.type, new.created)))
                    # Going back to an earlier fact makes it current again.
                    out += _unlinked(ledger, "supersedes", target=id) if known and link.type == "supersedes" else []
    _check_anchors(ledger, anchors)
    return out, stored


def _revived(ledger: Ledger, known: Item, new: Memory, merges: Mapping[str, str]) -> list[Event]:
    """What it takes for a text that is remembered again to be found again."""
    out: list[Event] = [events.MemoryRestored(known.id)] if known.forgotten else []
    if known.expires_at and known.expires_at <= new.created and not new.expired(new.created):
        out.append(events.MemoryEdited(known.id, events.MemoryChanges(expires_at=new.expires_at)))
    survivor = known.id
    while survivor in merges:
        survivor = merges[survivor]
    return out + _unlinked(ledger, MERGED_INTO, source=known.id) if ledger.items[survivor].forgotten else out


def _unlinked(ledger: Ledger, type: str, *, source: str = "", target: str = "") -> list[Event]:
    return [
        events.MemoriesUnrelated(each.id)
        for each in ledger.links_of(type)
        if source == each.source or target == each.target
    ]


def bridges(ledger: Ledger, going: set[str], now: datetime) -> list[Event]:
    """So that erasing the middle of a chain does not make its oldest memory current again."""
    links, built = ledger.links_of("supersedes"), list[Event]()
    for new in sorted({link.source for link in links if link.target in going} - going):
        older = {link.target for link in links if link.source == new} & going
        while more := {link.target for link in links if link.source in older and link.source in going} - older:
            older |= more
        built += [
            events.MemoriesRelated(relation(new, old, "supersedes", now)) for old in sorted(older - going - {new})
        ]
    return built


def record_turns(ledger: Ledger, drafts: Sequence[events.TurnRecorded]) -> tuple[list[Event], Stored]:
    fresh: dict[str, events.TurnRecorded] = {}
    stored: Stored = []
    for draft in drafts:
        # A reply that repeats something erased meanwhile goes with it, as it would have had it come first.
        if erased := [id for id in draft.turn.sources if id in ledger.tombstones]:
            stored.append((erased[0], True))
            continue
        known = ledger.same_as(draft.key)
        id = known.id if known else fresh.setdefault(draft.key, draft).turn.id
        stored.append((id, id != draft.turn.id))
    return list(fresh.values()), stored


def edit(ledger: Ledger, draft: events.MemoryEdited) -> tuple[list[Event], None]:
    item = _changeable(ledger, draft.id)
    if draft.changes.kind not in (UNSET, item.kind):
        kind = KINDS[draft.changes.kind or item.kind]
        if kind.read_only or kind.needs_evidence:
            raise Invalid(f"A memory cannot be turned into the kind `{draft.changes.kind}`. Write a new one.")
    if draft.changes.text is not UNSET:
        key = memory_key(draft.changes.text, item.ref_hash)
        if key == item.key:
            draft = events.MemoryEdited(item.id, replace(draft.changes, text=UNSET))
        elif twin := ledger.same_as(key):
            raise Conflict(f"The memory {twin.id} already has that text and ref.")
    _check_anchors(ledger, int(draft.changes.anchor is True and not item.anchor))
    return [draft] if given(draft.changes) else [], None


def _check_anchors(ledger: Ledger, added: int) -> None:
    if added and added + sum(item.anchor and not item.forgotten for item in ledger.items) > limits.ANCHORS:
        raise Invalid(f"A space holds at most {limits.ANCHORS} anchors. Release one first, or pin this memory instead.")


def forget(ledger: Ledger, id: str) -> tuple[list[Event], None]:
    gone = id in ledger.tombstones or memory(ledger, id, forgotten_too=True).forgotten
    return [] if gone else [events.MemoryForgotten(each.id) for each in _family(ledger, id) if not each.forgotten], None


def _family(ledger: Ledger, id: str) -> list[Item]:
    """Itself last, so that a retry after a crash still finds something to do."""
    items = (ledger.items[each] for each in (*sorted(ledger.with_derived([id]) - {id}), id))
    return [item for item in items if item.layer == "memory"]


def restore(ledger: Ledger, id: str, *, faded: bool) -> tuple[list[Event], None]:
    """What has faded is reopened too, or being resolved would put it straight back in the archive."""
    if memory(ledger, id, forgotten_too=True).forgotten:
        _check_anchors(ledger, ledger.items[id].anchor)
        return [events.MemoryRestored(each.id) for each in _family(ledger, id) if each.forgotten], None
    reopened = events.MemoryEdited(id, events.MemoryChanges(resolved=False, digested=False))
    return [events.MemoryRestored(id), reopened] if faded else [], None


def merge(ledger: Ledger, survivor: str, absorbed: Sequence[str], now: datetime) -> tuple[list[Event], None]:
    merged = ledger.merges()
    for id in (survivor, *absorbed):
        if merged.get(_changeable(ledger, id).id, survivor) != survivor:
            raise Conflict(f"The memory {id!r} is merged into {merged[id]!r}. Unmerge it first.")
    fresh = (id for id in absorbed if id not in merged)
    return [events.MemoriesRelated(relation(id, survivor, MERGED_INTO, now)) for id in fresh], None


def unmerge(ledger: Ledger, id: str) -> tuple[list[Event], None]:
    memory(ledger, id)
    return _unlinked(ledger, MERGED_INTO, source=id, target=id), None


def absorbed_by(ledger: Ledger, id: str) -> list[str]:
    """Those furthest from it first."""
    sources = [link.source for link in ledger.links_of(MERGED_INTO) if link.target == id]
    return [member for source in sources for member in (*absorbed_by(ledger, source), source)]


def relation(source: str, target: str, type: str, now: datetime) -> Relation:
    return Relation(id=link_id(source, target, type), source=source, target=target, type=type, created=now)


def _no_merge(type: str) -> str:
    if type == MERGED_INTO:
        raise Invalid(f"`{MERGED_INTO}` is made by merging. Use POST /memories/merge.")
    return type


def relate(ledger: Ledger, new: Relation) -> tuple[list[Event], int | None]:
    """Also gives the place in the log of the link that stands, if it is an earlier one."""
    if memory(ledger, new.source) == memory(ledger, new.target):
        raise Invalid("A memory cannot be related to itself.")
    _no_merge(new.type)
    known = ledger.links.get(new.id)
    if known and known.confidence >= new.confidence:
        return [], known.seq
    return [events.MemoriesRelated(new)], None


def unrelate(ledger: Ledger, request: Unrelate) -> tuple[list[Event], None]:
    memory(ledger, request.id)
    links = [link for link in ledger.links if (link.source, link.target) == (request.id, request.target)]
    return [events.MemoriesUnrelated(link.id) for link in links if request.type in (None, link.type)], None


def comment(ledger: Ledger, new: Comment) -> tuple[list[Event], int | None]:
    """Also gives the place in the log of the same comment, if it was made before."""
    key = comment_key(memory(ledger, new.memory_id).id, new.author, new.text)
    known = next((remark for remark in ledger.remarks if remark.key == key), None)
    return ([], known.seq) if known else ([events.CommentAdded(new)], None)


def change_settings(ledger: Ledger, request: ChangeSettings) -> tuple[list[Event], SpaceSettings]:
    changes = SettingsChanges(**given(request))
    settings = patched(ledger.settings, changes)
    return [SettingsChanged(changes)] if settings != ledger.settings else [], settings

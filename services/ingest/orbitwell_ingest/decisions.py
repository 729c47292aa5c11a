"""What a command changes, given what exists. Each returns the events to log and the answer."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import Conflict, Invalid, NotFound
from orbitwell_common.domain.kinds import KINDS
from orbitwell_common.domain.patches import given, patched
from orbitwell_common.domain.records import MERGED_INTO, Comment, Memory, Relation, SpaceSettings
from orbitwell_common.events import Event
from orbitwell_common.events import memories as events
from orbitwell_common.events.spaces import SettingsChanged, SettingsChanges
from orbitwell_common.messages.writes import Advance, ChangeSettings, EraseComment, Revision, Unrelate, Written
from orbitwell_ingest import versions
from orbitwell_ingest.drafts import MemoryDraft
from orbitwell_ingest.state import (
    CommentRow,
    IngestState,
    Item,
    comment_key,
    edited_key,
    link_id,
    memory_key,
    memory_origin,
    ref_hash,
)


class WriteOutcome(NamedTuple):
    """What became of one item of a write."""

    id: str
    duplicate: bool = False
    left_out: Literal["erased", "private"] | None = None
    revision: Revision | None = None

    def written(self, *, indexed: bool) -> Written:
        return Written(self.id, self.duplicate, indexed, left_out=self.left_out, revision=self.revision)


Stored = list[WriteOutcome]
ERASED, PRIVATE = WriteOutcome("", left_out="erased"), WriteOutcome("", left_out="private")


def memory(state: IngestState, id: str, *, forgotten_too: bool = False) -> Item:
    item = state.items.get(id)
    if item and item.layer != "memory":
        raise NotFound(f"{id!r} is a turn, not a memory. A turn can only be erased, as with `forget ID --erase`.")
    if item is None:
        raise NotFound(f"This space has no memory {id!r}.")
    if item.forgotten and not forgotten_too:
        raise NotFound(f"The memory {id!r} is forgotten. Restore it first.")
    return item


def _changeable(state: IngestState, id: str) -> Item:
    if KINDS[(item := memory(state, id)).kind].read_only:
        raise Conflict(f"The memory {id!r} is read-only. Write a new one that supersedes it.")
    return item


def content(state: IngestState, id: str) -> None:
    if id in state.items or not state.content_of([id]):
        raise NotFound(f"This space has nothing to erase under {id!r}.")


def advance(state: IngestState, request: Advance, now: datetime) -> tuple[list[Event], str | None]:
    """Also gives its project."""
    kind = KINDS[(item := memory(state, request.id)).kind]
    if not kind.work:
        raise Invalid(f"The memory {request.id!r} is not a task or a commitment.")
    closed = request.progress in ("completed", "abandoned")
    expiry = None if closed or item.pinned or kind.lifetime is None else now + kind.lifetime
    changes = events.MemoryChanges(progress=request.progress, resolved=closed, digested=closed, expires_at=expiry)
    return [events.MemoryEdited(request.id, changes)], item.project


def turn(state: IngestState, id: str) -> Item:
    item = state.items.get(id)
    if item is None or item.layer != "turn":
        raise NotFound(f"This space has no turn {id!r}.")
    return item


def comment_to_erase(state: IngestState, request: EraseComment) -> CommentRow:
    found = state.comments.get(request.comment_id)
    if found is None or found.memory_id != request.id:
        raise NotFound(f"The memory {request.id!r} has no comment {request.comment_id!r}.")
    return found


def remember(
    state: IngestState,
    drafts: Sequence[MemoryDraft | None],
    heard: datetime | None = None,
    tags: Mapping[str, Sequence[str]] = {},
) -> tuple[list[Event], Stored]:
    """`tags` are those that the memories have which these drafts are new versions of."""
    if heard and state.origins.erased_since(heard):
        return [], [ERASED] * len(drafts)
    out: list[Event] = []
    stored: Stored = []
    in_batch: dict[str, str] = {}
    revised: set[str] = set()
    anchors = 0
    for draft in drafts:
        if draft is None:
            stored.append(PRIVATE)
            continue
        new = draft.event.memory
        key = memory_key(new.text, ref_hash(new.ref), new.project)
        revision = None
        if (version := draft.event.imported) and (old := versions.earlier_version(state, draft)):
            edits, revision = ([], "apart") if old.id in revised else versions.revise(old, draft, version, tags)
            if revision != "apart":
                out += edits
                revised.add(old.id)
                stored.append(WriteOutcome(old.id, not edits, revision=revision))
                continue
        # Only someone who says it anew means the old wording of a memory that has been edited since.
        known = state.same_as(key) or (None if draft.restore else state.began_as(key))
        if not (known or draft.restore) and state.origins.erased(memory_origin(draft.event)):
            stored.append(ERASED)
            continue
        id = known.id if known else in_batch.get(key, new.id)
        if id == new.id:
            if erased := [source for source in new.sources if source in state.tombstones]:
                raise NotFound(f"Its source {erased[0]!r} has been erased.")
            # It is known under its own id when this very batch was fenced halfway, and is being decided again.
            out += draft.past if known else [draft.event, *draft.past]
            anchors += new.anchor and not known
        elif known and draft.restore and key not in in_batch:
            out += (revived := _revived(state, known, new))
            anchors += _anchors_restored(state, revived)
        in_batch[key] = id
        stored.append(WriteOutcome(id, id != new.id, revision=revision if id == new.id else None))
        for link in draft.links:
            # A retry must still succeed after the other memory has been erased.
            if link.target != id and not (known and link.target in state.tombstones):
                other = memory(state, link.target, forgotten_too=link.type == "supersedes" or known is not None)
                name = link_id(id, other.id, _no_merge(link.type))
                if name not in state.links and (draft.restore or name not in state.unlinked):
                    out.append(events.MemoriesRelated(relation(id, other.id, link.type, new.created)))
                    # Going back to an earlier fact makes it current again.
                    out += _unlinked(state, "supersedes", target=id) if known and link.type == "supersedes" else []
    _check_anchors(state, anchors)
    return out, stored


def _revived(state: IngestState, known: Item, new: Memory) -> list[Event]:
    """What it takes for a text that is remembered again to be found again."""
    out = _restoring(state, known.id) if known.forgotten else []
    if known.expires_at and known.expires_at <= new.created and not new.expired(new.created):
        out.append(events.MemoryEdited(known.id, events.MemoryChanges(expires_at=new.expires_at)))
    survivor = known.id
    while onward := state.merged_into(survivor):
        survivor = onward
    return out + _unlinked(state, MERGED_INTO, source=known.id) if state.items[survivor].forgotten else out


def _unlinked(state: IngestState, type: str, *, source: str = "", target: str = "") -> list[Event]:
    links = (*state.links_from(source, type), *state.links_to(target, type))
    return [events.MemoriesUnrelated(each.id) for each in links]


def relink_chains(state: IngestState, going: set[str], now: datetime) -> list[Event]:
    """So that erasing the middle of a chain does not make its oldest memory current again."""
    built: list[Event] = []
    for new in sorted({link.source for id in going for link in state.links_to(id, "supersedes")} - going):
        older = set(waiting := [link.target for link in state.links_from(new, "supersedes") if link.target in going])
        while waiting:
            more = {link.target for link in state.links_from(waiting.pop(), "supersedes")} - older
            older |= more
            waiting += more & going
        built += [
            events.MemoriesRelated(relation(new, old, "supersedes", now)) for old in sorted(older - going - {new})
        ]
    return built


def edit(state: IngestState, draft: events.MemoryEdited) -> tuple[list[Event], None]:
    item = _changeable(state, draft.id)
    if draft.changes.kind not in (UNSET, item.kind):
        kind = KINDS[draft.changes.kind or item.kind]
        if kind.read_only or kind.needs_evidence:
            raise Invalid(f"A memory cannot be turned into the kind `{draft.changes.kind}`. Write a new one.")
    if (key := edited_key(item, draft.changes)) != item.key and (twin := state.same_as(key)):
        raise Conflict(f"The memory {twin.id} already has that text and ref.")
    if edited_key(item, replace(draft.changes, project=UNSET)) == item.key:
        draft = replace(draft, changes=replace(draft.changes, text=UNSET), moments=None)
    _check_anchors(state, int(draft.changes.anchor is True and not item.anchor))
    return [draft] if given(draft.changes) else [], None


def _check_anchors(state: IngestState, added: int) -> None:
    if added and added + state.anchors > limits.ANCHORS:
        raise Invalid(f"A space holds at most {limits.ANCHORS} anchors. Release one first, or pin this memory instead.")


def forget(state: IngestState, id: str) -> tuple[list[Event], None]:
    """Itself last, so that a retry after a crash still finds something to do."""
    if id in state.tombstones or ((item := memory(state, id, forgotten_too=True)).forgotten and not item.along_with):
        return [], None
    along = [events.MemoryForgotten(each.id, id) for each in _drawn_from(state, id) if not each.forgotten]
    return [*along, events.MemoryForgotten(id)], None


def _drawn_from(state: IngestState, id: str) -> list[Item]:
    items = (state.items[each] for each in sorted(state.with_derived([id]) - {id}))
    return [item for item in items if item.layer == "memory"]


def _restoring(state: IngestState, id: str) -> list[Event]:
    """What was forgotten with it comes back too, unless another of its sources is still forgotten."""
    causes = {id, state.items[id].along_with} - {None}
    along = [each.id for each in _drawn_from(state, id) if each.along_with in causes]
    others = filter(None, map(state.items.get, sorted(state.sources_of(along) - {id, *along})))
    waiting = {each: other.id for other in others if other.forgotten for each in state.with_derived([other.id])}
    out = [
        events.MemoryForgotten(each, waiting[each]) if each in waiting else events.MemoryRestored(each)
        for each in along
    ]
    return [*out, events.MemoryRestored(id)]


def _anchors_restored(state: IngestState, out: Sequence[Event]) -> int:
    return sum(state.items[each.id].anchor for each in out if isinstance(each, events.MemoryRestored))


def restore(state: IngestState, id: str, *, faded: bool) -> tuple[list[Event], None]:
    """What has faded is reopened too, or being resolved would put it straight back in the archive."""
    if memory(state, id, forgotten_too=True).forgotten:
        out = _restoring(state, id)
        _check_anchors(state, _anchors_restored(state, out))
        return out, None
    reopened = events.MemoryEdited(id, events.MemoryChanges(resolved=False, digested=False))
    return [events.MemoryRestored(id), reopened] if faded else [], None


def merge(
    state: IngestState, survivor: str, absorbed: Sequence[str], now: datetime, *, restore: bool
) -> tuple[list[Event], None]:
    absorbed = [id for id in absorbed if restore or link_id(id, survivor, MERGED_INTO) not in state.unlinked]
    for id in (survivor, *absorbed):
        if (merged := state.merged_into(_changeable(state, id).id)) not in (None, survivor):
            raise Conflict(f"The memory {id!r} is merged into {merged!r}. Unmerge it first.")
    fresh = (id for id in absorbed if not state.merged_into(id))
    return [events.MemoriesRelated(relation(id, survivor, MERGED_INTO, now)) for id in fresh], None


def unmerge(state: IngestState, id: str) -> tuple[list[Event], None]:
    memory(state, id)
    return _unlinked(state, MERGED_INTO, source=id, target=id), None


def absorbed_by(state: IngestState, id: str) -> list[str]:
    """Those furthest from it first."""
    members = [id]
    for member in members:
        members += [link.source for link in state.links_to(member, MERGED_INTO)]
    return members[:0:-1]


def relation(source: str, target: str, type: str, now: datetime) -> Relation:
    return Relation(id=link_id(source, target, type), source=source, target=target, type=type, created=now)


def _no_merge(type: str) -> str:
    if type == MERGED_INTO:
        raise Invalid(f"`{MERGED_INTO}` is made by merging. Use POST /memories/merge.")
    return type


def relate(state: IngestState, new: Relation, *, restore: bool) -> tuple[list[Event], int | None]:
    """Also gives the place in the log of the link that stands, if it is an earlier one."""
    if memory(state, new.source) == memory(state, new.target):
        raise Invalid("A memory cannot be related to itself.")
    _no_merge(new.type)
    known = state.links.get(new.id)
    if known and known.confidence >= new.confidence:
        return [], known.seq
    return [events.MemoriesRelated(new)] if known or restore or new.id not in state.unlinked else [], None


def unrelate(state: IngestState, request: Unrelate) -> tuple[list[Event], None]:
    memory(state, request.id)
    links = [link for link in state.links if (link.source, link.target) == (request.id, request.target)]
    return [events.MemoriesUnrelated(link.id) for link in links if request.type in (None, link.type)], None


def comment(state: IngestState, new: Comment) -> tuple[list[Event], int | None]:
    """Also gives the place in the log of the same comment, if it was made before."""
    key = comment_key(memory(state, new.memory_id).id, new.author, new.text)
    known = state.comment_with(key)
    return ([], known.seq) if known else ([events.CommentAdded(new)], None)


def change_settings(state: IngestState, request: ChangeSettings) -> tuple[list[Event], SpaceSettings]:
    changes = SettingsChanges(**given(request))
    settings = patched(state.settings, changes)
    return [SettingsChanged(changes)] if settings != state.settings else [], settings


def begin(state: IngestState) -> tuple[list[Event], None]:
    return [SettingsChanged(SettingsChanges(time_zone=state.settings.time_zone))] if state.is_new else [], None

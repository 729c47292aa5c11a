"""A note that is imported again after it has changed becomes a new version of its memory."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from msgspec.structs import replace

from orbitwell_common.domain.kinds import KINDS
from orbitwell_common.domain.records import Memory
from orbitwell_common.events import Event
from orbitwell_common.events.memories import ImportedVersion, MemoryChanges, MemoryEdited
from orbitwell_common.messages.writes import Revision
from orbitwell_ingest.drafts import MemoryDraft
from orbitwell_ingest.state import IngestState, Item, memory_key, memory_origin, ref_hash

# A zip has its times without a zone, so a copy counts as older only by more than this.
_CLOCK_SLACK = timedelta(days=1)


def earlier_version(state: IngestState, draft: MemoryDraft) -> Item | None:
    """The memory from the same place, or else the one that the caller names, unless another has this very text."""
    new, version = draft.event.memory, draft.event.imported
    if version is None:
        return None
    key = memory_key(new.text, ref_hash(new.ref), new.project)
    twin = state.same_as(key)
    # If a note of this name has been erased, this may be that one, however like another it is.
    named = None if state.origins.erased(memory_origin(draft.event)) else state.items.get(draft.revises or "")
    for item in filter(None, (state.imported_from(version.place), named)):
        same_note = item.ref_hash == ref_hash(new.ref) and _project(_last_imported(item)) == _project(key)
        if same_note and item.layer == "memory" and not KINDS[item.kind].read_only and twin in (None, item):
            return item
    return None


def to_be_retagged(state: IngestState, drafts: Sequence[MemoryDraft | None]) -> set[str]:
    """The memories whose present tags `revise` has to be given."""
    pairs = ((earlier_version(state, draft), draft.event) for draft in drafts if draft)
    return {
        item.id
        for item, event in pairs
        if item and event.imported and not item.forgotten and "tags" in _changed(item, event.imported)
    }


def revise(
    item: Item, draft: MemoryDraft, version: ImportedVersion, tags: Mapping[str, Sequence[str]]
) -> tuple[list[Event], Revision | None]:
    """Only what has changed in the note is changed, so that what was done to the memory here stays."""
    new = draft.event.memory
    words, before = _words(memory_key(new.text, item.ref_hash, None)), _words(_last_imported(item))
    reworded = words != before
    # A date that is only when the file was saved changes with every touch.
    changed = [name for name in _changed(item, version) if reworded or (item.version and name != "at")]
    if not reworded and not changed:
        return [], None
    if item.version and item.version.saved and version.saved and version.saved < item.version.saved - _CLOCK_SLACK:
        return [], "older"
    if item.forgotten:
        return [], "forgotten"
    if reworded and _words(item.key) not in (before, words):
        return [], "apart"
    changes = replace(_fields(new, changed, tags.get(item.id, ())), **({"text": new.text} if reworded else {}))
    edit = MemoryEdited(item.id, changes, draft.event.moments if reworded else None, draft.event.timed, version)
    return [edit], "stored"


def _changed(item: Item, version: ImportedVersion) -> list[str]:
    """Of a memory from before versions were noted, it is not known which fields were set here."""
    if item.version is None:
        return ["tags", "extra", "at"]
    return [name for name, mark in version.marks.items() if item.version.marks.get(name) != mark]


def _fields(new: Memory, names: Sequence[str], tags: Sequence[str]) -> MemoryChanges:
    """No tag is taken away, since one that was given here may keep the memory private."""
    changes = MemoryChanges(**{name: getattr(new, name) for name in names})
    return replace(changes, tags=(*tags, *new.tags)) if "tags" in names else changes


def _last_imported(item: Item) -> str:
    return item.imported_key or item.first_key or item.key


def _words(key: str) -> str:
    return key.partition("/")[0]


def _project(key: str) -> str:
    return key.partition("/")[2]

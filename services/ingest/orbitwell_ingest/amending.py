"""What a memory takes from being said again with more about it."""

from typing import Any

from orbitwell_common.domain import limits
from orbitwell_common.domain.kinds import KINDS
from orbitwell_common.domain.records import Memory
from orbitwell_common.events.memories import MemoryChanges
from orbitwell_common.messages.writes import Remember

_TAKEN = ("title", "favourite", "tags", "importance", "pinned", "protected", "anchor")
# These would make it another memory, or end it, and so take an edit.
_KEPT = ("kind", "at", "expires_at")


def stated(request: Remember) -> tuple[str, ...]:
    """The fields that a duplicate would be compared in."""
    return tuple(name for name in (*_TAKEN, *_KEPT) if request.restore and request.amend and getattr(request, name))


def amendment(known: Memory, new: Memory, names: tuple[str, ...]) -> tuple[MemoryChanges, tuple[str, ...]]:
    """Also gives the fields that differ and are not taken."""
    wanted: dict[str, Any] = {name: getattr(new, name) for name in names if getattr(new, name)}
    if "tags" in wanted:
        wanted["tags"] = tuple(dict.fromkeys((*known.tags, *new.tags)))
    differing = {name: value for name, value in wanted.items() if value != getattr(known, name)}
    refused = {*_KEPT, *(_TAKEN if KINDS[known.kind].read_only else ())}
    refused |= {"importance"} if new.importance < known.importance else set()
    refused |= {"tags"} if len(wanted.get("tags", ())) > limits.TAGS else set()
    taken = {name: value for name, value in differing.items() if name not in refused}
    return MemoryChanges(**taken), tuple(name for name in differing if name in refused)

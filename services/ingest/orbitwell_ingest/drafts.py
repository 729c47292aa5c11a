"""Turning what a caller sent into what would be stored. Pure: the time and the ids come in."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from orbitwell_common.clock import read_time
from orbitwell_common.errors import Invalid
from orbitwell_common.events import Event
from orbitwell_common.events.memories import (
    CommentAdded,
    MemoryChanges,
    MemoryEdited,
    MemoryForgotten,
    MemoryRemembered,
    TurnRecorded,
)
from orbitwell_common.ids import derived_id, new_id
from orbitwell_common.kinds import KINDS
from orbitwell_common.messages.writes import EditMemory, NewLink, Past, RecordTurns, Remember
from orbitwell_common.patches import given, shared_fields
from orbitwell_common.records import Comment, Memory, Turn, tagged_favourite
from orbitwell_common.text.moments import split_moments

_CALM = 0.3
_REFLECTION = re.compile(r"^#{2,6} *(?:reflection|反思) *\n\s*([^#\s].*)", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class MemoryDraft:
    event: MemoryRemembered
    links: tuple[NewLink, ...]
    restore: bool
    past: tuple[Event, ...] = ()
    """What follows `event` if the memory is new."""


def draft_memory(request: Remember, now: datetime, zone: ZoneInfo, place: str = "") -> MemoryDraft:
    """`place` says where in a batch the request stands, for error messages."""
    stated = {name: value for name, value in given(request).items() if value is not None}
    kind, past = KINDS[request.kind or "note"], request.past
    links = (*(request.links or ()), *([NewLink(request.supersedes, "supersedes")] if request.supersedes else []))
    if kind.needs_evidence and not any(link.type == "evidenced_by" for link in links):
        raise Invalid(f"`{place}links` must name the memory that shows this, with the type `evidenced_by`.")
    # One with a past has had its expiry set, or none, long ago.
    usual = None if past else kind.lifetime
    lifetime = timedelta(seconds=request.ttl_seconds) if request.ttl_seconds else usual
    defaults: dict[str, Any] = {
        "at": now,
        "expires_at": None if lifetime is None else now + lifetime,
        "progress": "open" if kind.work else None,
    }
    memory = Memory(id=new_id(), created=now, updated=now, **defaults | _fields(stated, Memory, zone, place))
    memory, later = _with_past(memory, past, zone, place + "past.") if past else (memory, ())
    return MemoryDraft(MemoryRemembered(memory, split_moments(memory.text)), links, request.restore, later)


def _with_past(memory: Memory, past: Past, zone: ZoneInfo, place: str) -> tuple[Memory, tuple[Event, ...]]:
    def time(stated: str | None, name: str) -> datetime:
        return min(read_time(stated, zone, place + name), memory.created) if stated else memory.created

    later: list[Event] = []
    for each in past.comments:
        stated: dict[str, Any] = given(each) | {"created": time(each.created, "comments.created")}
        later.append(CommentAdded(Comment(id=new_id(), memory_id=memory.id, **stated)))
    lived = replace(
        memory,
        created=time(past.created, "created"),
        updated=time(past.updated, "updated"),
        resolved=past.resolved,
        digested=past.digested,
        progress=memory.progress and (past.progress or memory.progress),
    )
    return lived, (*later, *([MemoryForgotten(memory.id)] if past.forgotten else []))


def draft_edit(request: EditMemory, zone: ZoneInfo) -> MemoryEdited:
    changes = MemoryChanges(**_fields(given(request), MemoryChanges, zone, ""))
    return MemoryEdited(request.id, changes, split_moments(changes.text) if isinstance(changes.text, str) else None)


def _fields(stated: dict[str, Any], target: type[Struct], zone: ZoneInfo, place: str) -> dict[str, Any]:
    if "emotion" in stated:
        stated = {"valence": (stated["emotion"] + 1) / 2, "arousal": max(_CALM, abs(stated["emotion"]))} | stated
    if tagged_favourite(stated.get("tags", ())) and not stated.get("favourite"):
        if (reason := _REFLECTION.search(stated.get("text", "").replace("\r", ""))) is None:
            raise Invalid(f"A favourite needs its reason: give `{place}favourite`, or a `### reflection` section.")
        stated = stated | {"favourite": reason[1]}
    fields = {name: value for name, value in stated.items() if name in target.__struct_fields__}
    for name in ("at", "expires_at"):
        if fields.get(name) is not None:
            fields[name] = read_time(fields[name], zone, place + name)
    for name in fields.keys() & {"tags", "domain"}:
        labels = [fields[name]] if isinstance(fields[name], str) else fields[name]
        fields[name] = tuple(dict.fromkeys(label.strip() for label in labels if label.strip()))
    return fields


def draft_turns(request: RecordTurns, now: datetime, zone: ZoneInfo) -> list[TurnRecorded]:
    drafts = []
    for index, new in enumerate(request.turns):
        at = None if new.at is None else read_time(new.at, zone, f"turns[{index}].at")
        # A stated time tells today's "good night" from yesterday's. A defaulted one would defeat a retry.
        sameness = (new.ref,) if new.ref else (request.start + index, new.role, new.text, at)
        stated: dict[str, Any] = shared_fields(new, Turn) | {"at": at or now}
        turn = Turn(
            id=new_id(),
            conversation_id=request.conversation_id,
            source=request.source,
            created=now,
            **stated,
        )
        drafts.append(TurnRecorded(turn, split_moments(turn.text), derived_id("turn", turn.conversation_id, *sameness)))
    return drafts

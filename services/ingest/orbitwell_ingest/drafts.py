"""Turning what a caller sent into what would be stored. Pure: the time and the ids come in."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from orbitwell_common.domain.clock import is_bare_date, read_time
from orbitwell_common.domain.errors import Invalid
from orbitwell_common.domain.ids import derived_id, new_id
from orbitwell_common.domain.kinds import KINDS
from orbitwell_common.domain.patches import given
from orbitwell_common.domain.records import Comment, Memory, tagged_favourite
from orbitwell_common.events import Event
from orbitwell_common.events.memories import (
    CommentAdded,
    ImportedVersion,
    MemoryChanges,
    MemoryEdited,
    MemoryForgotten,
    MemoryRemembered,
)
from orbitwell_common.messages.writes import EditMemory, NewLink, NoteVersion, Past, Remember
from orbitwell_common.text.moments import split_moments
from orbitwell_common.text.secrets import find, without_private
from orbitwell_common.text.tags import normalised

ALL_PRIVATE = "All of `text` is marked private, so there is nothing to store."

_CALM = 0.3
_FOLLOWS_ITS_NOTE = ("title", "tags", "domain", "at", "importance", "pinned", "extra")
_REFLECTION = re.compile(r"^#{2,6} *(?:reflection|反思) *\n\s*([^#\s].*)", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class MemoryDraft:
    event: MemoryRemembered
    links: tuple[NewLink, ...]
    restore: bool
    secret: bool
    past: tuple[Event, ...] = ()
    """What follows `event` if the memory is new."""
    revises: str | None = None


def draft_memory(
    request: Remember, now: datetime, zone: ZoneInfo, place: str = "", *, bulk: bool = False
) -> MemoryDraft | None:
    """None if all of it is private. `place` says where in a batch the request stands, for error messages."""
    stated = _without_private({name: value for name, value in given(request).items() if value is not None})
    if not stated["text"].strip():
        return None
    kind, past = KINDS[request.kind or "note"], request.past
    links = (*(request.links or ()), *([NewLink(request.supersedes, "supersedes")] if request.supersedes else []))
    if kind.needs_evidence and not any(link.type == "evidenced_by" for link in links):
        raise Invalid(f"`{place}links` must name the memory that shows this, with the type `evidenced_by`.")
    # One with a past has had its expiry set, or none, long ago.
    usual = None if past or request.pinned else kind.lifetime
    lifetime = timedelta(seconds=request.ttl_seconds) if request.ttl_seconds else usual
    defaults: dict[str, Any] = {
        "at": now,
        "expires_at": None if lifetime is None else now + lifetime,
        "progress": "open" if kind.work else None,
    }
    memory = Memory(id=new_id(), created=now, updated=now, **defaults | _fields(stated, Memory, zone, place))
    memory, later = _with_past(memory, past, zone, place + "past.") if past else (memory, ())
    origin = derived_id(request.origin) if request.origin else None
    version = _version(request.version, memory, zone, place + "version.") if request.version else None
    event = MemoryRemembered(memory, split_moments(memory.text), origin, _is_timed(request.at), version, bulk)
    secret = holds_secret(memory.text, memory.title)
    return MemoryDraft(event, links, request.restore, secret, later, request.version.of if request.version else None)


def _version(stated: NoteVersion, memory: Memory, zone: ZoneInfo, place: str) -> ImportedVersion:
    return ImportedVersion(
        place=stated.place and derived_id(stated.place, memory.ref),
        saved=read_time(stated.saved, zone, place + "saved") if stated.saved else None,
        marks={name: derived_id(getattr(memory, name))[:8] for name in _FOLLOWS_ITS_NOTE},
    )


def holds_secret(*texts: object) -> bool:
    return any(find(text) for text in texts if isinstance(text, str))


def _is_timed(at: object) -> bool:
    return not (isinstance(at, str) and is_bare_date(at))


def _without_private(stated: dict[str, Any]) -> dict[str, Any]:
    texts = (name for name in ("text", "title", "favourite") if isinstance(stated.get(name), str))
    stated = stated | {name: without_private(stated[name]) for name in texts}
    for name in ("extra", "context"):
        stated |= {name: {key: without_private(value) for key, value in stated[name].items()}} if name in stated else {}
    return stated


def _with_past(memory: Memory, past: Past, zone: ZoneInfo, place: str) -> tuple[Memory, tuple[Event, ...]]:
    def time(stated: str | None, name: str) -> datetime:
        return min(read_time(stated, zone, place + name), memory.created) if stated else memory.created

    later: list[Event] = []
    for each in past.comments:
        stated: dict[str, Any] = _without_private(given(each)) | {"created": time(each.created, "comments.created")}
        if stated["text"].strip():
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
    changes = MemoryChanges(**_fields(_without_private(given(request)), MemoryChanges, zone, ""))
    moments = split_moments(public(changes.text)) if isinstance(changes.text, str) else None
    return MemoryEdited(request.id, changes, moments, _is_timed(request.at))


def public(text: str) -> str:
    """Without what is marked private."""
    if not (text := without_private(text)).strip():
        raise Invalid(ALL_PRIVATE)
    return text


def _fields(stated: dict[str, Any], target: type[Struct], zone: ZoneInfo, place: str) -> dict[str, Any]:
    if "emotion" in stated:
        stated = {"valence": (stated["emotion"] + 1) / 2, "arousal": max(_CALM, abs(stated["emotion"]))} | stated
    if tagged_favourite(normalised(tuple(stated.get("tags", ())))) and not stated.get("favourite"):
        if (reason := _REFLECTION.search(stated.get("text", "").replace("\r", ""))) is None:
            raise Invalid(f"A favourite needs its reason: give `{place}favourite`, or a `### reflection` section.")
        stated = stated | {"favourite": reason[1]}
    fields = {name: value for name, value in stated.items() if name in target.__struct_fields__}
    for name in ("at", "expires_at"):
        if fields.get(name) is not None:
            fields[name] = read_time(fields[name], zone, place + name)
    if "domain" in fields:
        labels = [fields["domain"]] if isinstance(fields["domain"], str) else fields["domain"]
        fields["domain"] = tuple(dict.fromkeys(label.strip() for label in labels if label.strip()))
    return fields

"""What a reader finds. `place` says where in the source it stands, in words for a person."""

from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from orbitwell_common.domain.continuity import ReminderStatus
from orbitwell_common.domain.errors import Invalid
from orbitwell_common.messages.reminders import CreateReminder
from orbitwell_common.messages.writes import NewTurn, Remember

S = TypeVar("S", bound=Struct)


class MemoryItem(Struct, frozen=True):
    """Links find it by any of its `keys`. A profile fact names its `evidence` by such keys.

    `by_folder` says that its project is that of the transcripts beside it. `body` is a note's text as its file has it.
    """

    place: str
    request: Remember
    keys: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()
    by_folder: bool = False
    body: str | None = None


class TurnItem(Struct, frozen=True):
    """A reply may name the `prompt` that it answers. If `unnamed`, its `conversation` is only a file's name."""

    place: str
    conversation: str
    source: str
    turn: NewTurn
    prompt: NewTurn | None = None
    project: str | None = None
    unnamed: bool = False


class LinkItem(Struct, frozen=True):
    """It names memories by their keys. One that is `optional` may name something else, and is then dropped."""

    place: str
    source: str
    target: str
    type: str = "relates_to"
    confidence: float = 1.0
    reason: str | None = None
    optional: bool = False


class ReminderItem(Struct, frozen=True):
    place: str
    request: CreateReminder
    status: ReminderStatus = "active"


class Skip(Struct, frozen=True):
    """Something that should have been imported and could not be."""

    place: str
    cause: str


class LeftOut(Struct, frozen=True):
    """Something that is not memory, such as a tool's output. These are counted, and listed if they have a `place`."""

    cause: str
    place: str | None = None


Item = MemoryItem | TurnItem | LinkItem | ReminderItem | Skip | LeftOut


def checked(kind: type[S], fields: dict[str, Any]) -> S:
    """As the instance would check it, so that a dry run finds the same faults. None is a field left out."""
    try:
        return msgspec.convert({name: value for name, value in fields.items() if value is not None}, kind)
    except msgspec.ValidationError as error:
        raise Invalid(str(error).replace("`$.", "`") + ".") from None

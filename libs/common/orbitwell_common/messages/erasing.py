"""Commands that destroy more than one thing, and queries about what is or would be destroyed."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from orbitwell_common.domain.errors import Invalid
from orbitwell_common.domain.records import Label, Layer, Role
from orbitwell_common.messages.base import Done, Id, Request
from orbitwell_common.messages.writes import Chosen


class ConversationErased(Struct, frozen=True, omit_defaults=True):
    """How many turns it had. What was drawn from them has gone too, but for the memories that were `kept`."""

    turns: int
    kept: tuple[str, ...] = ()


class EraseConversation(Request[ConversationErased], frozen=True):
    """Destroy the turns of a conversation, and all that was drawn from them. This needs `erase=true`."""

    service, writes, patience = "ingest", True, 300.0

    conversation_id: Label
    erase: bool = False
    also: Chosen = ()

    def __post_init__(self) -> None:
        if not self.erase:
            raise Invalid("A conversation cannot be forgotten, only destroyed; add `erase=true` to do that")


class EraseSpace(Request[Done], frozen=True):
    """Destroy all that the space holds, its settings too. This needs `erase=true`."""

    service, writes, patience = "ingest", True, 300.0

    erase: bool = False

    def __post_init__(self) -> None:
        if not self.erase:
            raise Invalid("A space cannot be forgotten, only destroyed; add `erase=true` to do that")


Reason = Literal["named", "drawn_from_it", "repeats_it", "told_in", "says_the_same", "similar", "pinned", "confirmed"]


class Affected(Struct, frozen=True, kw_only=True):
    """`text` is how it starts, and is empty for a forgotten memory."""

    id: str
    layer: Layer
    role: Role | None
    text: str
    at: datetime
    reason: Reason


class ErasurePlan(Struct, frozen=True):
    """What `goes`, and what is `offered`: it stays unless its id is given in `also`.

    `with_turns` takes the offered turns that it was `told_in` or that say the same, but not the merely `similar`.
    """

    goes: tuple[Affected, ...]
    offered: tuple[Affected, ...]


class PlanErasure(Request[ErasurePlan], frozen=True, kw_only=True):
    """List what erasing a memory or turn, or a conversation, would take with it. Nothing is changed."""

    service, patience = "ingest", 120.0

    id: Id | None = None
    conversation_id: Label | None = None
    with_turns: bool = False
    also: Chosen = ()

    def __post_init__(self) -> None:
        if (self.id is None) == (self.conversation_id is None):
            raise Invalid("Give either `id` or `conversation_id`")


class Echoes(Struct, frozen=True):
    """`answers` are the replies to turns that told it. They may paraphrase it, though they do not repeat it."""

    found: dict[str, Reason]
    answers: tuple[str, ...]


class FindEchoes(Request[Echoes], frozen=True):
    """The other turns and memories that say what these memories, turns or proposals do."""

    service, patience = "recall", 120.0

    ids: tuple[str, ...]
    told_in: tuple[str, ...]


class ErasedRefs(Request[tuple[str, ...]], frozen=True):
    """Those of the refs whose turns have been erased from this conversation."""

    service = "ingest"

    conversation_id: str
    refs: tuple[str, ...]


class StoredSecret(Struct, frozen=True, kw_only=True):
    """Something that holds a secret or a private passage. `text` shows where, masked."""

    id: str
    kind: Literal["memory", "turn", "other"]
    text: str


class StoredSecrets(Struct, frozen=True):
    items: tuple[StoredSecret, ...]


class FindSecrets(Request[StoredSecrets], frozen=True):
    """List what holds a secret in the log: memories, turns, and other things such as prompts and proposals."""

    service, patience = "ingest", 600.0


class EraseSecrets(Request[StoredSecrets], frozen=True):
    """Destroy the secrets that the log holds, and list what held them. This needs `erase=true`.

    A turn is replaced by a masked copy. A memory may have been stored on purpose, and is replaced only `with_memories`.
    """

    service, writes, patience = "ingest", True, 900.0
    reveals = True

    erase: bool = False
    with_memories: bool = False

    def __post_init__(self) -> None:
        if not self.erase:
            raise Invalid("Secrets can only be destroyed; add `erase=true` to do that")

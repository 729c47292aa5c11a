"""Commands that destroy more than one thing."""

from msgspec import Struct

from orbitwell_common.errors import Invalid
from orbitwell_common.messages.base import Done, Request
from orbitwell_common.records import Label


class ConversationErased(Struct, frozen=True):
    """How many turns it had. What was drawn from them has gone with them."""

    turns: int


class EraseConversation(Request[ConversationErased], frozen=True):
    """Destroy the turns of a conversation, and all that was drawn from them. This needs `erase=true`."""

    service, writes, patience = "ingest", True, 300.0

    conversation_id: Label
    erase: bool = False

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

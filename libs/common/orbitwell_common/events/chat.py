"""What the chat proxy records. All of it is observation: the turns of a chat are facts that ingest records."""

from typing import Any

from msgspec import Struct

from orbitwell_common.events.envelope import Event


class Weighed(Struct, frozen=True):
    """A candidate, and the slot that it got or the reason that it got none."""

    id: str
    reason: str
    confidence: float | None = None


class Unpacking(Struct, frozen=True, kw_only=True):
    """What became of the app state that Operit packs into messages."""

    enabled: bool = False
    applied: bool = False
    skip_reason: str | None = None
    stable_chars: int = 0
    activity_chars: int = 0
    cleaned_messages: int = 0
    dropped_messages: int = 0


class ChatRequest(Event, frozen=True, kw_only=True):
    """`omitted` names what the request had to go without, and why. `adapted` is what was changed for its provider."""

    streams = ("observations",)

    step: str
    session_id: str
    conversation_id: str
    round: int
    model: str
    route: str
    omitted: tuple[str, ...]
    adapted: tuple[str, ...] = ()


class RoundCompleted(ChatRequest, frozen=True, kw_only=True):
    """A new user turn got its reply. It holds no text; what was added to the turn is in `ContextInjected`.

    `reason` is the gate's, or why the gate was not asked.
    """

    reason: str
    recall_id: str | None
    cards: tuple[Weighed, ...]
    suppressed: tuple[Weighed, ...]
    reapplied: tuple[str, ...]
    withdrawn: tuple[str, ...]
    recorded: bool
    unpacking: Unpacking
    steps_ms: dict[str, float]


class ContextInjected(Event, frozen=True, kw_only=True):
    """The text that was added to a user turn. `detail` is the gate's explanation, when the client asked for it."""

    streams = ("observations",)

    step: str
    sources: tuple[str, ...]
    stable: str
    dynamic: str
    detail: dict[str, Any] | None = None

    def content_of(self) -> tuple[str, ...]:
        return (self.step, *self.sources)


class ProviderAnswered(ChatRequest, frozen=True, kw_only=True):
    """One call to a provider. `usage` holds its own counts, and `outcome` is `completed` or what went wrong."""

    upstream: str
    outcome: str
    usage: dict[str, Any]

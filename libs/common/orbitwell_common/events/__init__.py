"""Every event. Importing this package is what lets `decode` know them all."""

from orbitwell_common.events import chat, field, gate, memories, recalls, spaces
from orbitwell_common.events.envelope import EVENT_TYPES, Envelope, Event, decode, encode

__all__ = [
    "EVENT_TYPES",
    "Envelope",
    "Event",
    "chat",
    "decode",
    "encode",
    "field",
    "gate",
    "memories",
    "recalls",
    "spaces",
]

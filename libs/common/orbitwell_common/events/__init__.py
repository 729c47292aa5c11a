"""Every event. Importing this package is what lets `decode` know them all."""

from orbitwell_common.events import gate, memories, recalls, spaces
from orbitwell_common.events.envelope import EVENT_TYPES, Envelope, Event, decode, encode

__all__ = ["EVENT_TYPES", "Envelope", "Event", "decode", "encode", "gate", "memories", "recalls", "spaces"]

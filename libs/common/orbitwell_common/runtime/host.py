"""What a service is given. The command decides which adapters stand behind it."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from orbitwell_common import telemetry
from orbitwell_common.bus.typed import Bus
from orbitwell_common.domain.clock import Clock
from orbitwell_common.domain.ids import derived_id, new_id, partition_of
from orbitwell_common.events import Envelope, Event, decode, encode
from orbitwell_common.kv.port import KeyValue
from orbitwell_common.log.port import Log, Subject
from orbitwell_common.messages.base import UNDER_AN_EMBEDDER
from orbitwell_common.settings import Settings


class RunningNode(Protocol):
    """What a node lets the rest of its process see."""

    @property
    def on_duty(self) -> bool: ...
    @property
    def ready(self) -> frozenset[int]: ...
    @property
    def generation(self) -> str: ...
    @property
    def stopped(self) -> str | None: ...
    async def save_at(self, partition: int, seq: int, seconds: float) -> None: ...


@dataclass(frozen=True)
class Caused:
    """A reactor's output. It takes its id from its cause and type, and so is the same whoever emits it."""

    event: Event
    cause: str
    part: object = None
    """Tells apart outputs of one type from one cause."""


@dataclass(frozen=True)
class Host:
    settings: Settings
    log: Log
    bus: Bus
    kv: KeyValue
    clock: Clock
    replica: str | None = None
    """This process's name among the replicas of its service; None where there can be no other."""
    round: str = ""
    """Names the replay that a projection stems from."""
    standby: bool = False
    nodes: defaultdict[str, list[RunningNode]] = field(default_factory=lambda: defaultdict(list))
    """What this process runs of each service: one node, or during a rebuild two."""
    writing: defaultdict[Subject, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    tidying: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    """For each service. It is held while a copy is scrubbed, and while one is on disk that no node follows."""

    @property
    def name(self) -> str:
        return self.replica or "only"

    def copy(self, service: str) -> str:
        """Names a projection, the same on every replica. Each replay and each embedder has a copy of its own."""
        return derived_id(self.round, self.settings.generation if service in UNDER_AN_EMBEDDER else "")[:10]

    def folder(self, service: str) -> Path:
        return self.settings.projections / service / self.copy(service)

    def seal(self, space: str, event: Event | Caused) -> bytes:
        id, cause = new_id(), None
        if isinstance(event, Caused):
            id, cause, event = derived_id(event.cause, type(event.event).__name__, event.part), event.cause, event.event
        trace = telemetry.current_trace()
        body = encode(Envelope(id=id, space=space, time=self.clock(), event=event, cause=cause, trace=trace))
        # A struct is not checked when it is made, and one unreadable fact would stop every projection for good.
        decode(body)
        return body

    async def observe(self, service: str, space: str, event: Event) -> int:
        return await self.log.append(Subject("observations", partition_of(space), service), [self.seal(space, event)])

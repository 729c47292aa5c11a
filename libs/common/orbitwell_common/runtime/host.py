"""What a service is given. The command decides which adapters stand behind it."""

from dataclasses import dataclass

from orbitwell_common import telemetry
from orbitwell_common.bus.typed import Bus
from orbitwell_common.clock import Clock
from orbitwell_common.events import Envelope, Event, encode
from orbitwell_common.ids import derived_id, new_id, partition_of
from orbitwell_common.kv.port import KeyValue
from orbitwell_common.log.port import Log, Subject
from orbitwell_common.settings import Settings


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

    def seal(self, space: str, event: Event | Caused) -> bytes:
        id, cause = new_id(), None
        if isinstance(event, Caused):
            id, cause, event = derived_id(event.cause, type(event.event).__name__, event.part), event.cause, event.event
        trace = telemetry.current_trace()
        return encode(Envelope(id=id, space=space, time=self.clock(), event=event, cause=cause, trace=trace))

    async def observe(self, service: str, space: str, event: Event) -> int:
        return await self.log.append(Subject("observations", partition_of(space), service), [self.seal(space, event)])

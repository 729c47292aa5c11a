"""The copies of a service's projection on disk: which one is in use, and getting rid of the others."""

import asyncio
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from orbitwell_client.discovery import read_line
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.events.spaces import INSTANCE
from orbitwell_common.messages.rebuilding import CopyState, ReportState
from orbitwell_common.runtime import replicas
from orbitwell_common.runtime.host import Host
from orbitwell_common.settings import Settings
from orbitwell_instance.data_folder import write_private
from orbitwell_instance.rebuilds import generations

_ROUND_FILE = "round"


@dataclass(frozen=True)
class RebuildTarget:
    """What the log and the plan ask for."""

    host: Host
    rounds: dict[str, str]
    in_force: Settings
    next: Settings | None

    @classmethod
    async def read(cls, host: Host) -> "RebuildTarget":
        # The plan first: a reindex is activated before it leaves the plan, and so is never seen in neither.
        plan = await generations.read_plan(host)
        in_force = await generations.in_force(host)
        next = generations.under(in_force, plan.next) if plan.next else in_force
        return cls(host, plan.rounds, in_force, None if next is in_force else next)

    def now(self, service: str) -> Host:
        return replace(self.host, settings=self.in_force, round=self.rounds.get(service, ""))

    def in_the_end(self, service: str) -> Host:
        return replace(self.now(service), settings=self.next or self.in_force)

    def at_start(self, service: str) -> Host:
        """A replay that was cut short leaves the earlier copy in use."""
        earlier = replace(self.now(service), round=read_line(_round_file(self.host, service)) or "")
        return earlier if earlier.folder(service).exists() else self.now(service)


def _round_file(host: Host, service: str) -> Path:
    return host.settings.projections / service / _ROUND_FILE


def mark_in_use(host: Host, service: str) -> None:
    host.folder(service).mkdir(parents=True, exist_ok=True)
    write_private(_round_file(host, service), host.round)


def runner_of(service: str, replica: str) -> str:
    return replicas.at(f"runner-{service}", replica)


async def states(host: Host, service: str) -> list[CopyState]:
    """One that does not answer is listed with no copy."""

    async def ask(replica: str) -> CopyState:
        try:
            return await host.bus.ask(INSTANCE, ReportState(), runner_of(service, replica))
        except Unavailable:
            return CopyState(service=service, replica=replica)

    return await asyncio.gather(*map(ask, await replicas.live(host, service)))


async def discard_others(host: Host, service: str) -> None:
    """Delete every copy but `host`'s."""
    for path in host.folder(service).parent.iterdir():
        if path.name not in (host.copy(service), _ROUND_FILE):
            await _discard(host, service, path)


async def discard_all(host: Host, service: str) -> None:
    host.folder(service).mkdir(parents=True, exist_ok=True)
    await discard_others(host, service)
    await _discard(host, service, host.folder(service))


async def _discard(host: Host, service: str, path: Path) -> None:
    """A shared index goes with the last replica that leaves it."""
    is_folder = await asyncio.to_thread(path.is_dir)
    if service == "recall" and is_folder and (host.settings.qdrant_url or host.settings.opensearch_url):
        from orbitwell_recall.indexes.choice import drop_shared_indexes

        # Its words go at once. The empty folder stays for as long as the server cannot be told.
        await asyncio.to_thread(shutil.rmtree, path)
        await asyncio.to_thread(path.mkdir)
        others = [state for state in await states(host, service) if state.replica != host.name]
        if not any(path.name in (state.copy, state.building and state.building.copy) for state in others):
            await drop_shared_indexes(host, path.name)
    await asyncio.to_thread(shutil.rmtree if is_folder else Path.unlink, path)

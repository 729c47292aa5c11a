"""One run: start the clients, cause the faults, and gather the evidence."""

import asyncio
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeVar

from benchmarks.chaos import faults
from benchmarks.chaos.clients import PATIENCE_SECONDS, Client
from benchmarks.chaos.history import Evidence, History, Written
from benchmarks.cluster import Cluster
from orbitwell_common.domain.ids import partition_of
from orbitwell_common.events import Envelope, decode
from orbitwell_common.messages.reads import GetState
from orbitwell_common.runtime import leases, replicas
from orbitwell_common.settings import Settings
from orbitwell_instance import wiring

T = TypeVar("T")

SPACES = ("alder", "birch", "cedar", "damson", "elm", "fir")
# Two clients share a space, so that they race for its partition.
_CLIENTS = (*SPACES, SPACES[0])
_REQUEST_SECONDS = 15
_PAGE = 100
_SAMPLE = 400


def run(
    cluster: Cluster, rounds: Sequence[faults.Round], seed: int, report: Callable[[str], None]
) -> tuple[History, Evidence]:
    history, stopping = History(), threading.Event()
    with ExitStack() as stack:
        gateways = [stack.enter_context(cluster.client(each, _REQUEST_SECONDS)) for each in cluster.of("gateway")]
        clients = [Client(f"c{number}", space, gateways, history, seed) for number, space in enumerate(_CLIENTS)]
        with ThreadPoolExecutor(len(clients)) as pool:
            working = [pool.submit(client.work, stopping) for client in clients]
            try:
                _await_progress(clients, working)
                for each in rounds:
                    lasted = _suffer(cluster, each, partial(_await_progress, clients, working))
                    mended = time.monotonic()
                    cluster.wait_until_ready()
                    _await_progress(clients, working)
                    harms, took = ", ".join(map(str, each.faults)), time.monotonic() - mended
                    how = "until the other replicas served all, in" if each.seconds is None else "for"
                    report(f"{harms} {how} {lasted:.1f} s; all was well {took:.1f} s later")
            finally:
                stopping.set()
        for client in working:
            client.result()
        # No fault damages a file or an index.
        alarmed = (each.name for each in cluster.services if "projection damaged" in each.output.read_text())
        history.surprises += [f"{name} took its projection for damaged" for name in alarmed]
        return history, _gather(cluster, dict(zip(SPACES, clients, strict=False)))


def _suffer(cluster: Cluster, round: faults.Round, await_progress: Callable[[], None]) -> float:
    leader = _until(cluster.leader, "The log has no leader")
    with ExitStack() as mending:
        # Chosen beforehand, since a replica that leaves changes the others' numbers.
        chosen = [(member, fault.harm) for fault in round.faults for member in faults.victims(cluster, fault, leader)]
        for member, harm in chosen:
            mending.callback(faults.strike(cluster, member, harm))
        struck = time.monotonic()
        await_progress() if round.seconds is None else time.sleep(round.seconds)
        return time.monotonic() - struck


def _await_progress(clients: Sequence[Client], working: Sequence[Future[None]]) -> None:
    """One step may have been nearly done already, so it waits for two."""
    goals = [client.steps + 2 for client in clients]

    def served() -> bool:
        for ended in (client for client in working if client.done()):
            ended.result()
        return all(client.steps >= goal for client, goal in zip(clients, goals, strict=True))

    _until(served, "The clients are not served")


def _until(found: Callable[[], T | None], complaint: str) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := found()):
        if time.monotonic() > deadline:
            raise RuntimeError(f"{complaint} after {PATIENCE_SECONDS} s.")
        time.sleep(0.1)
    return value


def _gather(cluster: Cluster, readers: dict[str, Client]) -> Evidence:
    digests = {space: {reader.ask("GET", "state")["digest"]} for space, reader in readers.items()}
    held = [written for space, reader in readers.items() for written in _listed(space, reader)]
    findable = [each for each in held if each.fate != "forgotten"]
    unfound = [each for each in findable[:: len(findable) // _SAMPLE + 1] if not readers[each.space].finds(each)]
    log = asyncio.run(_look_inside(cluster, digests))
    for service in cluster.services:
        service.end()
        shutil.rmtree(service.folder)
    copies = cluster.copies()
    with cluster.one_of_each():
        replayed = {space: reader.ask("GET", "state")["digest"] for space, reader in readers.items()}
    return Evidence(held, unfound, log, digests, replayed, copies)


def _listed(space: str, reader: Client) -> Iterator[Written]:
    def items(path: str, **filters: Any) -> Iterator[tuple[str, str]]:
        offset = 0
        while page := reader.ask("GET", path, limit=_PAGE, offset=offset, **filters)["items"]:
            yield from ((item["id"], item["text"]) for item in page)
            offset += len(page)

    yield from (Written(space, *each, "kept") for each in items("memories"))
    yield from (Written(space, *each, "forgotten") for each in items("memories", state="forgotten"))
    yield from (Written(space, *each, "turn") for each in items("turns"))


async def _look_inside(cluster: Cluster, digests: dict[str, set[str]]) -> list[Envelope]:
    """Add the digest of every copy of each space, and return the log."""
    async with wiring.nats_host(Settings(data=cluster.brokers[0].folder), cluster.nats_url, "checker") as host:
        for name, lease in (await leases.read(host, "recall")).items():
            for space in (space for space in digests if partition_of(space) in lease.ready):
                digests[space].add((await host.bus.ask_at(replicas.at("recall", name), space, GetState())).digest)
        return [decode(body) async for batch in host.log.read("facts") for _, body in batch if body]

"""What the busiest of four recall replicas folds and stores beside a lone one, and what moves when a fifth joins."""

import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from threading import Event

import httpx

from benchmarks.cluster import Cluster, Member, wait_until_ready
from benchmarks.instance import Space
from benchmarks.retrieval import Figures
from benchmarks.speed.texts import Texts
from benchmarks.speed.timing import bytes_in
from orbitwell_common.domain.ids import PARTITIONS
from orbitwell_common.runtime.following import SAVE_SECONDS

_SPACES, _EACH, _COPIES = 200, 10, 2
_PATIENCE_SECONDS = 180


def measure(scratch: Path, texts: Texts) -> Figures:
    with Cluster(scratch / "one", {"recall": 1}, brokers=1).running() as cluster:
        lone_folded, lone_disk = _busiest(cluster, texts)
    with Cluster(scratch / "four", {"recall": 4}, brokers=1).running() as cluster:
        _await_shares(cluster)
        folded, disk = _busiest(cluster, texts)
        before = _held(cluster)

        def join() -> None:
            wait_until_ready([cluster.join("recall")])
            _await_shares(cluster)

        asked, failed = _requests_during(cluster, join)
        moved = len(_held(cluster) - before)
    return {
        "events folded by the busiest of four, against a lone one": folded / lone_folded,
        "its disk, against a lone one's": disk / lone_disk,
        "copies of partitions that move when a fifth joins": moved,
        "  against the least possible": moved / (_COPIES * PARTITIONS / 5),
        "  requests meanwhile": asked,
        "  of which failed": failed,
    }


def _busiest(cluster: Cluster, texts: Texts) -> tuple[float, float]:
    """Events, and bytes once every replica has saved."""
    memories, recalls = texts.memories(_SPACES * _EACH), cluster.of("recall")
    with cluster.client(cluster.of("gateway")[0]) as http:
        for number in range(_SPACES):
            (space := Space(http, f"space-{number}")).remember_all(
                [{"text": each} for each in memories[number::_SPACES]]
            )
            space.state()
    folded = max(map(_folded, recalls))
    time.sleep(SAVE_SECONDS + 5)
    return folded, max(bytes_in(member.folder) for member in recalls)


def _folded(member: Member) -> float:
    metrics = httpx.get(f"{member.url}/metrics", trust_env=False).text
    return sum(map(float, re.findall(r"^orbitwell_events_folded_total\S* (\S+)$", metrics, re.MULTILINE)))


def _held(cluster: Cluster) -> set[tuple[str, str]]:
    return {(each.name, path.name) for each in cluster.of("recall") for path in each.folder.glob("projections/*/*/??")}


def _await_shares(cluster: Cluster) -> None:
    """Every replica also holds the partition of the instance's own events."""
    deadline, wanted = time.monotonic() + _PATIENCE_SECONDS, _COPIES * (PARTITIONS - 1) + len(cluster.of("recall"))
    while len(_held(cluster)) != wanted:
        if time.monotonic() > deadline:
            raise RuntimeError(f"The replicas hold {len(_held(cluster))} partitions between them, and not {wanted}.")
        time.sleep(0.5)


def _requests_during(cluster: Cluster, work: Callable[[], None]) -> tuple[int, int]:
    """Each write is read back, space after space."""
    done = Event()

    def keep_asking() -> list[bool]:
        outcomes: list[bool] = []
        with cluster.client(cluster.of("gateway")[0]) as http:
            for number in count():
                space, text = Space(http, f"space-{number % _SPACES}"), f"Parcel {number} came."
                written = space.attempt("POST", "memories", text=text)
                found = space.attempt("POST", "recall", query=text, passive=bool(number % 2))
                outcomes += [written.is_success and written.json()["indexed"], text in found.text]
                if done.is_set():
                    break
        return outcomes

    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(keep_asking)
        try:
            work()
        finally:
            done.set()
    return len(asking.result()), asking.result().count(False)

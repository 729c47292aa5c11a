"""Recall, ambient recall and remember on each topology, in turns with the floor and with mem0's recall."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.instance import Instance
from benchmarks.retrieval import Figures
from benchmarks.speed.peer import Mem0, Peer
from benchmarks.speed.timing import Caller, Floor, Step, each, in_turns, resident_mib

_WARMING = 30
_SETTLING_SECONDS = 3


def measure(
    instances: Sequence[Instance], peers: Mapping[Peer, Path], floor: Floor, queries: Sequence[str], new: Sequence[str]
) -> Figures:
    """As many of each request as there are `new` memories. A start lasts until the first recall is answered."""
    count = len(new)
    asked, prompts, (first, *warming) = queries[:count], queries[count : 2 * count], queries[2 * count :][:_WARMING]
    trials: dict[str, tuple[Step, Sequence[str]]] = {
        "embed": (floor.embed, asked),
        "scan": (floor.scan, asked),
        "in a row": (floor.in_a_row, asked),
    }
    # Writes go last, since finding their facts would slow whichever system has the next turn.
    writes = dict(trials)
    starts: Figures = {}
    pids: dict[str, int] = {}
    scans: dict[Mem0, int] = {}

    def enter(name: str, recall: Step, started: float) -> None:
        recall(first)
        starts[f"{name}: start to the first answer, seconds"] = time.perf_counter() - started
        trials[f"{name}: recall"] = recall, asked

    with ExitStack() as stack:
        for peer, folder in peers.items():
            started, name = time.perf_counter(), f"mem0 with {peer.store}"
            enter(name, (mem0 := stack.enter_context(peer.started(folder))).recall, started)
            pids[name + ", without PostgreSQL" * bool(peer.postgres)] = mem0.pid
            if not mem0.ask("same_model", first, floor.embed(first).tolist()):
                raise RuntimeError("mem0 embeds a query differently.")
            if peer.postgres:
                scans[mem0] = mem0.ask("index_scans") - mem0.recalls
        for instance in instances:
            started, name = time.perf_counter(), instance.mode
            enter(name, (caller := Caller(stack.enter_context(instance))).recall, started)
            trials[f"{name}: ambient"], writes[f"{name}: remember"] = (caller.ambient, prompts), (caller.remember, new)
            if instance.process and name == "serve":
                pids[name] = instance.process.pid
        for recall in (step for name, (step, _) in trials.items() if name.endswith("recall")):
            each(recall, warming)
        time.sleep(_SETTLING_SECONDS)
        times, writing = in_turns(trials), in_turns(writes)
        if any(mem0.ask("index_scans") - before < mem0.recalls for mem0, before in scans.items()):
            raise RuntimeError("PostgreSQL did not use the HNSW index for every search, so it is no fair peer.")
        memory = {f"{name}: resident memory, MiB": resident_mib(pid) for name, pid in pids.items()}
    reads = _beside_the_floor(times, "reads") | _beside_mem0(times, instances)
    return reads | _beside_the_floor(writing, "writes") | starts | memory


def _beside_the_floor(times: Mapping[str, list[float]], during: str) -> Figures:
    embed, scan, in_a_row = (float(np.median(times[name])) for name in ("embed", "scan", "in a row"))
    least = min(embed + scan, in_a_row)
    parts = {"the floor": least, "  embed": embed, "  scan": scan, "  both in a row": in_a_row}
    figures = {f"{name}, beside the {during}, ms": ms for name, ms in parts.items()}
    for name in (name for name in times if ":" in name):
        for measure, percentile in (("median", 50), ("p95", 95)):
            figures[f"{name}, {measure} ms"] = (ms := float(np.percentile(times[name], percentile)))
            figures[f"  {name}, {measure}, in floors"] = ms / least
    return figures


def _beside_mem0(times: Mapping[str, list[float]], instances: Sequence[Instance]) -> Figures:
    medians = {name.removesuffix(": recall"): float(np.median(taken)) for name, taken in times.items()}
    return {
        f"{instance.mode}: recall, times as fast as {peer}": medians[peer] / medians[instance.mode]
        for instance in instances
        for peer in medians
        if peer.startswith("mem0")
    }

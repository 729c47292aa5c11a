"""Recall, ambient recall and remember beside the floor; and recall, restart and memory beside mem0."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.instance import Instance
from benchmarks.retrieval import Figures
from benchmarks.speed import peer
from benchmarks.speed.timing import Caller, Floor, Step, each, in_turns, resident_mib

_TRIALS, _MEM0_TRIALS, _RESTARTS = 300, 25, 3
_SETTLING_SECONDS = 3


def beside_the_floor(instance: Instance, floor: Floor, queries: Sequence[str], new: Sequence[str]) -> Figures:
    caller = Caller(instance)
    each(caller.recall, queries[2 * _TRIALS :][:30])
    time.sleep(_SETTLING_SECONDS)
    times = in_turns(
        {
            "embed": (floor.embed, queries[:_TRIALS]),
            "scan": (floor.scan, queries[:_TRIALS]),
            "in a row": (floor.in_a_row, queries[:_TRIALS]),
            "recall": (caller.recall, queries[:_TRIALS]),
            "ambient": (caller.ambient, queries[_TRIALS : 2 * _TRIALS]),
            "remember": (caller.remember, new[:_TRIALS]),
        }
    )
    embed, scan, in_a_row = (float(np.median(times.pop(name))) for name in ("embed", "scan", "in a row"))
    least = min(embed + scan, in_a_row)
    figures = {f"{instance.mode}: the floor, ms": least, "  embed": embed, "  scan": scan, "  both in a row": in_a_row}
    for name, taken in times.items():
        for measure, percentile in (("median", 50), ("p95", 95)):
            figures[f"{instance.mode}: {name}, {measure} ms"] = (ms := float(np.percentile(taken, percentile)))
            figures[f"  {name}, {measure}, in floors"] = ms / least
    return figures


def beside_mem0(instance: Instance, python: Path, store: Path, queries: Sequence[str]) -> Figures:
    """A restart lasts until the first recall is answered, since a space is opened on its first use."""
    rows: dict[str, list[tuple[float, float, float]]] = {"Orbitwell": [], "mem0": []}
    ready = []
    for round in range(_RESTARTS):
        first, *asked = queries[round::_RESTARTS][: _MEM0_TRIALS + 1]
        started = time.perf_counter()
        with instance:
            ready.append(time.perf_counter() - started)
            assert instance.process
            rows["Orbitwell"].append(_one_life(Caller(instance).recall, instance.process.pid, started, first, asked))
        started = time.perf_counter()
        with peer.started(python, store) as mem0:
            rows["mem0"].append(_one_life(mem0.recall, mem0.pid, started, first, asked))
    ours, theirs = (np.median(rows[name], axis=0).tolist() for name in rows)
    figures = {"Orbitwell: restart to /readyz, seconds": float(np.median(ready))}
    measures = ("restart to the first answer, seconds", "recall, median ms", "resident memory, MiB")
    for measure, own, other in zip(measures, ours, theirs, strict=True):
        figures |= {f"Orbitwell: {measure}": own, f"mem0: {measure}": other, f"  ratio ({measure})": own / other}
    return figures


def _one_life(recall: Step, pid: int, started: float, first: str, asked: Sequence[str]) -> tuple[float, float, float]:
    recall(first)
    restart = time.perf_counter() - started
    time.sleep(_SETTLING_SECONDS)
    return restart, float(np.median(each(recall, asked))), resident_mib(pid)

"""Recall at ten times the memories."""

import asyncio
import itertools
import time
from collections.abc import Sequence
from contextlib import aclosing
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.instance import Instance
from benchmarks.retrieval import Figures
from benchmarks.speed import synthetic
from benchmarks.speed.texts import Texts
from benchmarks.speed.timing import SPACE, Caller, bytes_in, each, in_turns, resident_mib, seconds
from orbitwell_common.domain.ids import partition_of
from orbitwell_common.models.encoder import Encoder
from orbitwell_common.models.port import Vectors, unit
from orbitwell_recall.indexes.edge import EdgeIndex
from orbitwell_recall.projection.entries import first_key

_TRIALS, _NEIGHBOURS, _ERASURES = 200, 9, 3
_ON_DISK = ("log", "projections")
# Long enough for the sketch of the larger space to be drawn, which its first search starts.
_DRAWING_SECONDS = 30
# The same for the smaller space, whose work must not fall on the other's first recall.
_SETTLING_SECONDS = 5


def measure(scratch: Path, texts: Texts, encoder: Encoder, count: int) -> Figures:
    memories, vectors = texts.memories(10 * count), synthetic.vectors(texts, 10 * count, encoder)
    small, large = Instance(scratch / "small"), Instance(scratch / "large")
    synthetic.fill(small, memories[:count], vectors[:count])
    ids = synthetic.fill(large, memories, vectors)
    return recalls(small, large, Instance(scratch / "empty"), texts) | {
        **{f"  bytes of {part} for each memory": bytes_in(large.data / part) / len(ids) for part in _ON_DISK},
        **{
            f"beside {size:,} in its partition, {name}": figure
            for size, instance in ((count, small), (10 * count, large))
            for name, figure in neighbour(instance).items()
        },
        "share of exact search's top 10 that the index finds": asyncio.run(
            _agreement(
                next(large.data.glob("projections/recall/*/*/vectors/shard")).parent,
                ids,
                vectors,
                unit(encoder.encode(texts.queries[:_TRIALS])),
            )
        ),
    }


def neighbour(instance: Instance) -> Figures:
    """What a small space pays for the files that it shares."""
    names = (name for name in map(str, itertools.count()) if partition_of(name) == partition_of(SPACE))
    spaces = [instance.space(name) for name in itertools.islice(names, _NEIGHBOURS)]
    with instance:
        opening = [seconds(partial(space.recall, "Anything?")) for space in spaces]
        paths = [f"memories/{spaces[0].remember(f'Note {number}.')}" for number in range(_ERASURES)]
        erasing = [seconds(partial(spaces[0].call, "DELETE", path, erase=True)) for path in paths]
    return {"a space's first recall, seconds": median(opening), "an erasure, seconds": median(erasing)}


def recalls(small: Instance, large: Instance, empty: Instance, texts: Texts) -> Figures:
    asked, warming = texts.queries[:_TRIALS], texts.queries[_TRIALS:]
    with empty:
        assert empty.process
        idle = resident_mib(empty.process.pid)
    with small, large:
        pass  # the first start has a night's jobs to do, which open the spaces
    with small, large:
        few, many = Caller(small), Caller(large)
        assert large.process
        ordinary = seconds(lambda: few.recall(warming[0]))
        time.sleep(_SETTLING_SECONDS)
        opening = seconds(lambda: many.recall(warming[0]))
        drawing, until = list[float](), time.monotonic() + _DRAWING_SECONDS
        while time.monotonic() < until:
            drawing += each(lambda query: many.post("recall", query=query, passive=True), warming[1:50])
        times = in_turns({"few": (few.recall, asked), "many": (many.recall, asked)})
        resident = resident_mib(large.process.pid)
    medians = {name: float(np.median(each)) for name, each in times.items()}
    return {
        "recall in the smaller space, median ms": medians["few"],
        "recall in the larger space, median ms": medians["many"],
        "  times as long": medians["many"] / medians["few"],
        "  the first, which opens the space, seconds": opening,
        "  the first in the smaller, seconds": ordinary,
        "  the first, times as long": opening / ordinary,
        "  the slowest while the sketch is drawn, ms": max(drawing),
        "  resident memory, MiB": resident,
        "  above an empty instance's, MiB": resident - idle,
    }


async def _agreement(folder: Path, ids: Sequence[str], vectors: Vectors, queries: Vectors) -> float:
    async with aclosing(await EdgeIndex.open(folder)) as index:
        await index.search(SPACE, queries[0], 10)
        await index.sketched()
        found = [await index.search(SPACE, query, 10) for query in queries]
    exact = ({first_key(SPACE, ids[row]) for row in np.argpartition(vectors @ query, -10)[-10:]} for query in queries)
    return float(np.mean([len(best.intersection(each)) / 10 for best, each in zip(exact, found, strict=True)]))

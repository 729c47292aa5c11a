"""Recall at ten times the memories."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import aclosing
from pathlib import Path

import numpy as np

from benchmarks.instance import Instance
from benchmarks.retrieval import Figures
from benchmarks.speed import synthetic
from benchmarks.speed.texts import Texts
from benchmarks.speed.timing import SPACE, Caller, each, in_turns, resident_mib, seconds
from orbitwell_common.models.encoder import Encoder
from orbitwell_common.models.port import Vectors, unit
from orbitwell_recall.indexes.edge import EdgeIndex
from orbitwell_recall.projection.entries import first_key

_TRIALS = 200
# Long enough for the sketch of the larger space to be drawn, which its first search starts.
_DRAWING_SECONDS = 30
# The same for the smaller space, whose work must not fall on the other's first recall.
_SETTLING_SECONDS = 5


def measure(scratch: Path, texts: Texts, encoder: Encoder, count: int) -> Figures:
    memories, vectors = texts.memories(10 * count), synthetic.vectors(texts, 10 * count, encoder)
    small, large = Instance(scratch / "small"), Instance(scratch / "large")
    synthetic.fill(small, memories[:count], vectors[:count])
    ids = synthetic.fill(large, memories, vectors)
    asked, warming = texts.queries[:_TRIALS], texts.queries[_TRIALS:]
    with Instance(scratch / "empty") as empty:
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
        f"recall at {count:,}, median ms": medians["few"],
        f"recall at {10 * count:,}, median ms": medians["many"],
        "  times as long": medians["many"] / medians["few"],
        "  the first, which opens the space, seconds": opening,
        f"  the first at {count:,}, seconds": ordinary,
        "  the first, times as long": opening / ordinary,
        "  the slowest while the sketch is drawn, ms": max(drawing),
        "  resident memory, MiB": resident,
        "  above an empty instance's, MiB": resident - idle,
        "  share of exact search's top 10 that the index finds": asyncio.run(
            _agreement(
                next(large.data.glob("projections/recall/*/*/vectors/shard")).parent,
                ids,
                vectors,
                unit(encoder.encode(asked)),
            )
        ),
    }


async def _agreement(folder: Path, ids: Sequence[str], vectors: Vectors, queries: Vectors) -> float:
    async with aclosing(await EdgeIndex.open(folder)) as index:
        await index.search(SPACE, queries[0], 10)
        await index.sketched()
        found = [await index.search(SPACE, query, 10) for query in queries]
    exact = ({first_key(SPACE, ids[row]) for row in np.argpartition(vectors @ query, -10)[-10:]} for query in queries)
    return float(np.mean([len(best.intersection(each)) / 10 for best, each in zip(exact, found, strict=True)]))

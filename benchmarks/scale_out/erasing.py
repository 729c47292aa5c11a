"""Erasing one memory on an instance that holds nothing else, and beside many in other spaces."""

import statistics
from functools import partial
from pathlib import Path

from benchmarks.instance import Instance
from benchmarks.retrieval import Figures
from benchmarks.speed import owning, synthetic
from benchmarks.speed.texts import Texts
from benchmarks.speed.timing import seconds
from orbitwell_common.models.encoder import Encoder
from orbitwell_common.models.prepare import prepared
from orbitwell_common.settings import DEFAULT_EMBEDDER

_OTHERS, _SPACES, _OWN, _TRIALS = 100_000, 100, 100, 9


def measure(scratch: Path, topology: str, texts: Texts) -> Figures:
    """The others are spread over many spaces, so some share its partition."""
    memories, beside = texts.memories(_OTHERS + _OWN), Instance(scratch / "beside")
    vectors = synthetic.vectors(texts, _OTHERS, Encoder(prepared(DEFAULT_EMBEDDER, None)))
    synthetic.fill(beside, memories[:_OTHERS], vectors, spaces=[f"other-{number}" for number in range(_SPACES)])
    if topology == "up":
        owning.run(beside, "backup", backup := str(scratch / "backup"))
        owning.run(beside := Instance(scratch / "restored", topology), "restore", backup, "--nats")
        owning.run(beside, "replay")
    with Instance(scratch / "alone", topology) as alone, beside:
        spaces = [instance.space("erasing") for instance in (alone, beside)]
        ids = [space.remember_all([{"text": text} for text in memories[_OTHERS:]]) for space in spaces]
        times: tuple[list[float], ...] = ([], [])
        for space in spaces:
            space.state()
        for trial in range(_TRIALS):
            for space, own, taken in zip(spaces, ids, times, strict=True):
                taken.append(seconds(partial(space.call, "DELETE", f"memories/{own[trial]}", erase=True)))
    by_itself, crowded = map(statistics.median, times)
    return {
        "erasing one memory alone, median seconds": by_itself,
        f"  beside {_OTHERS:,} in other spaces, against that": crowded / by_itself,
    }

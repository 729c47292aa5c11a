"""A log of more memories than there is time to embed, as it stands once all of them have been read for facts."""

import asyncio
import random
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import numpy as np

from benchmarks.instance import Instance
from benchmarks.speed import owning
from benchmarks.speed.texts import Texts
from benchmarks.speed.timing import SPACE
from orbitwell_common.domain.facts import Fact, Sort
from orbitwell_common.domain.ids import new_id, partition_of
from orbitwell_common.domain.records import Memory
from orbitwell_common.events import Event
from orbitwell_common.events.facts import FactsFound, TextsRead
from orbitwell_common.events.memories import MemoryRemembered, TextEmbedded
from orbitwell_common.log.port import Subject
from orbitwell_common.models.encoder import Encoder
from orbitwell_common.models.port import Vectors, pack, unit
from orbitwell_common.settings import Settings
from orbitwell_instance import wiring
from orbitwell_instance.rebuilds import generations
from orbitwell_recall.facts.known import checksum
from orbitwell_recall.heads.model import fitted

_NOISE = 0.3
_BATCH = 5000
_APART = timedelta(minutes=5)
# Assumed, not measured: one memory in ten holds a fact, and the sorts have these weights.
_WITH_A_FACT = 10
_SORTS: dict[Sort, int] = {
    "circumstance": 35,
    "preference": 30,
    "detail": 25,
    "constraint": 6,
    "danger": 2,
    "instruction": 2,
}


def vectors(texts: Texts, count: int, encoder: Encoder) -> Vectors:
    """Each is the sum of its two sentences' real vectors and some noise, so that they cluster as real ones do."""
    real, (first, second) = unit(encoder.encode(texts.sentences)), np.array(texts.pairs(count)).T
    noise = unit(np.random.default_rng(3).standard_normal((count, real.shape[1]), np.float32))
    return unit(unit(real[first] + real[second]) + _NOISE * noise)


def fill(instance: Instance, memories: Sequence[str], embedded: Vectors, spaces: Sequence[str] = (SPACE,)) -> list[str]:
    """Evenly over the spaces. Gives their ids."""
    instance.data.mkdir()
    ids = asyncio.run(_write_log(instance.data, memories, embedded, spaces))
    owning.run(instance, "replay")
    return ids


async def _write_log(data: Path, memories: Sequence[str], embedded: Vectors, spaces: Sequence[str]) -> list[str]:
    ids = [new_id() for _ in memories]
    async with wiring.embedded_host(Settings(data=data)) as host:
        await generations.begin(host)
        first, generation = host.clock() - _APART * len(ids), host.settings.generation
        for space, own in zip(spaces, np.array_split(np.arange(len(ids)), len(spaces)), strict=True):
            for start in range(0, len(own), _BATCH):
                events: list[Event] = []
                for row in (rows := own[start : start + _BATCH].tolist()):
                    id, text, at = ids[row], memories[row], first + _APART * row
                    events += [
                        MemoryRemembered(Memory(id=id, text=text, at=at, created=at, updated=at), ((0, len(text)),)),
                        TextEmbedded(id, generation, 0, 1, pack(embedded[row])),
                    ]
                    if row % _WITH_A_FACT == 0:
                        events.append(_found(id, text, generation, embedded[row]))
                events.append(TextsRead(tuple(ids[row] for row in rows)))
                subject = Subject("facts", partition_of(space), "ingest")
                await host.log.append(subject, [host.seal(space, event) for event in events])
    return ids


def _found(id: str, text: str, generation: str, vector: Vectors) -> FactsFound:
    chance, whole = random.Random(text), (0, len(text))
    [sort] = chance.choices(list(_SORTS), list(_SORTS.values()))
    situations = dict(zip(chance.sample(list(fitted().labels["situation"]), 3), (0.6, 0.3, 0.1), strict=True))
    fact = Fact(id=new_id(), span=whole, quote=whole, sort=sort, certainty=0.9, situations=situations)
    return FactsFound(source=id, checksum=checksum(text), facts=(fact,), generation=generation, vectors=pack(vector))

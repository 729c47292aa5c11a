"""Gathering candidates from both indexes, and ranking them by meaning and by word."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from orbitwell_common.models.port import Vectors
from orbitwell_common.text.terms import term_ids
from orbitwell_recall.entries import Entry
from orbitwell_recall.indexes.ports import VectorIndex
from orbitwell_recall.shelf import Shelf

POOL = 150


@dataclass(frozen=True)
class Ranked:
    entry: Entry
    moment: int
    parts: dict[str, float]


async def search(
    shelf: Shelf, vectors: VectorIndex, query: str, vector: Vectors | None, among: Collection[int] | None
) -> list[Ranked]:
    terms = sorted(set(term_ids(query)))[:500]
    held = np.array(await shelf.text.frequencies(terms))
    idf = np.log(1 + (len(shelf.owners) - held + 0.5) / (held + 0.5))
    keys = await shelf.text.search(dict(zip(terms, idf.tolist(), strict=True)), POOL, among)
    cosines: dict[int, float] = {}
    if vector is not None:
        cosines = await vectors.search(shelf.space, vector, POOL, among)
        if missing := set(keys) - cosines.keys():
            cosines |= await vectors.search(shelf.space, vector, len(missing), missing)
    keys = sorted(key for key in {*keys, *cosines} if key in shelf.owners)
    ranked: dict[str, Ranked] = {}
    for key in keys:
        entry = shelf.owners[key]
        own = np.frombuffer(entry.terms[key - entry.key], "<i8")
        counts = (own[:, None] == np.array(terms, np.int64)).sum(0)
        norm = 1.2 * (0.5 + 0.5 * len(own) * len(shelf.owners) / max(1, shelf.term_count))
        words = float(idf @ (counts * 2.2 / (counts + norm))) / max(float(idf.sum()), 1e-9)
        new = Ranked(entry, key - entry.key, {"meaning": cosines.get(key, 0.0), "words": 1.5 * words})
        if entry.id not in ranked or sum(new.parts.values()) > sum(ranked[entry.id].parts.values()):
            ranked[entry.id] = new
    return sorted(ranked.values(), key=lambda hit: -sum(hit.parts.values()))

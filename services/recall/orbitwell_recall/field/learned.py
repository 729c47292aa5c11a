"""What a space has learned, as recall holds it: the field, the queries that it refers to, and the moved vectors."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from orbitwell_common.events.field import Body, FeedbackGiven, FieldMoved
from orbitwell_common.events.recalls import RecallPerformed
from orbitwell_common.folds.field import Field
from orbitwell_common.models.port import Vectors, unit, unpack
from orbitwell_common.runtime.tables import Owed, Tables
from orbitwell_common.text.terms import terms
from orbitwell_recall.indexes.ports import VectorIndex
from orbitwell_recall.projection.columns import ENTRIES
from orbitwell_recall.projection.entries import first_key
from orbitwell_recall.projection.index_changes import IndexChanges

EMBED = "embed query"


class Pole(Struct, frozen=True):
    """A logged query that bodies are pulled towards or cued by. It is kept for as long as one refers to it."""

    id: str
    query: str
    terms: tuple[str, ...]
    hits: tuple[str, ...]
    vector: bytes


class Learned:
    def __init__(self, space: str, tables: Tables, generation: str, index_changes: IndexChanges) -> None:
        self.field = Field(tables)
        self.poles = tables[Pole]
        self.group = f"{space}/moved"
        self.moved: dict[int, str] = {}
        """The id of each moved vector's body, by the vector's key."""
        self._space = space
        self._generation = generation
        self._index_changes = index_changes
        self._entries = tables.stored(ENTRIES)
        self._owed = tables[Owed]
        self._referrers: defaultdict[str, set[str]] = defaultdict(set)
        self._cues: tuple[list[Pole], Vectors] | None = None
        self._confirmed: list[str] | None = None
        self._stale: set[str] = set()
        for body in self.field.bodies:
            self._refer(body)

    def ask(self, query: RecallPerformed | FeedbackGiven) -> None:
        """One that names something erased is about to be deleted, and a replay will not see it."""
        if all(id in self._entries for id in query.hits):
            embedding = query.embedding
            vector = embedding.vector if embedding and embedding.generation == self._generation else b""
            self.poles.put(Pole(query.id, query.query, tuple(sorted(set(terms(query.query)))), query.hits, vector))

    def move(self, seq: int, cause: str, moved: FieldMoved) -> None:
        before = [self.field.body(body.id) for body in moved.bodies]
        self.field.move(moved, self._entries.__contains__)
        self._changed(before, [cause])
        if (pole := self.poles.get(cause)) and not pole.vector:
            self._owed.put(Owed(cause, EMBED, seq))

    def reset(self, id: str | None) -> None:
        before = list(self.field.bodies) if id is None else [self.field.body(id)]
        self.field.reset(id)
        self._changed(before)

    def embed(self, id: str, vector: bytes) -> None:
        self.poles.put(replace(self.poles[id], vector=vector))
        self._owed.pop(id)
        self._cues = None
        self.displaced(id)

    def erase(self, ids: Sequence[str]) -> None:
        before, gone = list(map(self.field.body, ids)), set(ids)
        self.field.erase(ids)
        self._changed(before)
        for id in (*ids, *[pole.id for pole in self.poles if not gone.isdisjoint(pole.hits)]):
            self._drop(id)
            self.displaced(id)
        self._cues = None

    def displaced(self, id: str) -> None:
        """The vector of this memory, turn or query has changed, and with it those of the bodies that it bears on."""
        self._refresh([*self._referrers.get(id, ()), *([id] if id in self.field.bodies else [])])

    def _changed(self, before: Iterable[Body], loose: Sequence[str] = ()) -> None:
        released = set(loose)
        for old in before:
            new = self.field.body(old.id)
            for id in old.references:
                self._referrers[id].discard(old.id)
                released.add(id)
            self.moved.pop(self._key(old.id), None)
            self._refer(new)
            self._refresh([old.id] if old.pulls != new.pulls else [])
            if (old.cues, old.misses) != (new.cues, new.misses):
                self._cues = self._confirmed = None
        for id in released:
            if not self._referrers.get(id):
                self._referrers.pop(id, None)
                self._drop(id)

    def _refer(self, body: Body) -> None:
        for id in body.references:
            self._referrers[id].add(body.id)
        if body.pulls:
            self.moved[self._key(body.id)] = body.id

    def _drop(self, id: str) -> None:
        self.poles.pop(id)
        self._owed.pop(id)

    def _key(self, id: str) -> int:
        return first_key(self._space, f"moved/{id}")

    def _refresh(self, ids: Sequence[str]) -> None:
        if ids:
            self._stale.update(ids)
            self._index_changes.afterwards(self._project)

    async def _project(self, index: VectorIndex) -> None:
        bodies = list(map(self.field.body, sorted(self._stale)))
        vectors = await self.locate(index, {id for body in bodies for id in (body.id, *(p.id for p in body.pulls))})
        moved = {}
        for body in bodies:
            if body.pulls and (anchor := vectors.get(body.id)) is not None:
                ways = (pull.displacement * (vectors.get(pull.id, anchor) - anchor) for pull in body.pulls)
                moved[self._key(body.id)] = unit(anchor + sum(ways))
        if moved:
            await index.put(self.group, list(moved), np.stack(list(moved.values())))
        if unmoved := [key for body in bodies if (key := self._key(body.id)) not in moved]:
            await index.delete(unmoved)
        self._stale.clear()

    async def locate(self, index: VectorIndex, ids: Collection[str]) -> dict[str, Vectors]:
        """A memory or turn is anchored at its first moment."""
        vectors = {id: unpack(pole.vector)[0] for id in ids if (pole := self.poles.get(id)) and pole.vector}
        keys = {self._entries.code(id): id for id in ids if id in self._entries}
        return vectors | {keys[key]: vector for key, vector in (await index.fetch(list(keys))).items()}

    def cues(self) -> tuple[list[Pole], Vectors]:
        """The queries that someone has given a verdict on, and their vectors. A missing one is zero."""
        if self._cues is None:
            ids = {id for body in self.field.bodies for id in (*body.cues, *body.misses)}
            poles = [self.poles[id] for id in sorted(ids) if id in self.poles]
            size = max((len(pole.vector) for pole in poles), default=0)
            packed = b"".join(pole.vector or bytes(size) for pole in poles)
            self._cues = poles, np.frombuffer(packed, "<f2").astype(np.float32).reshape(len(poles), size // 2)
        return self._cues

    def confirmed(self) -> list[str]:
        """The ids, in order, of the bodies that have a cue."""
        if self._confirmed is None:
            self._confirmed = sorted(body.id for body in self.field.bodies if body.cues)
        return self._confirmed

    def referrers(self, id: str) -> list[Body]:
        return list(map(self.field.body, sorted(self._referrers.get(id, ()))))

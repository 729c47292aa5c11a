"""The relations of a space, and the chains that superseding and merging make of them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator

from orbitwell_common.domain.records import MERGED_INTO, Relation
from orbitwell_common.runtime.tables import Table


class Links:
    """Chains can be thousands long, so each is walked in a loop, and once until something changes."""

    def __init__(self, relations: Table[Relation], live: Callable[[str], bool]) -> None:
        self._relations = relations
        self._live = live
        self._at: defaultdict[str, set[str]] = defaultdict(set)
        self._newer: defaultdict[str, set[str]] = defaultdict(set)
        self._into: dict[str, str] = {}
        self._members: defaultdict[str, set[str]] = defaultdict(set)
        self._next: dict[str, str | None] = {}
        self._successors: dict[str, tuple[str | None, bool]] = {}
        self._survivors: dict[str, str] = {}
        for relation in relations:
            self._enter(relation)

    def add(self, relation: Relation) -> None:
        self._relations.put(relation)
        self._enter(relation)
        self.changed()

    def remove(self, id: str) -> Relation | None:
        if relation := self._relations.pop(id):
            self._at[relation.source].discard(id)
            self._at[relation.target].discard(id)
            self._newer.get(relation.target, set()).discard(id)
            if relation.type == MERGED_INTO:
                self._into.pop(relation.source, None)
                self._members[relation.target].discard(relation.source)
            self.changed()
        return relation

    def detach(self, id: str) -> None:
        for link in list(self._at.get(id, ())):
            self.remove(link)

    def changed(self) -> None:
        """Also to be called when a memory is forgotten or restored."""
        self._next, self._successors, self._survivors = {}, {}, {}

    def _enter(self, relation: Relation) -> None:
        self._at[relation.source].add(relation.id)
        self._at[relation.target].add(relation.id)
        if relation.type == "supersedes":
            self._newer[relation.target].add(relation.id)
        elif relation.type == MERGED_INTO:
            self._into[relation.source] = relation.target
            self._members[relation.target].add(relation.source)

    def absorbers(self) -> list[str]:
        return [id for id, members in self._members.items() if members]

    def merged(self) -> Collection[str]:
        return self._into.keys()

    def superseded(self) -> list[str]:
        return [id for id in self._newer if self.successor(id)]

    def any_at(self, id: str) -> bool:
        return bool(self._at.get(id))

    def of(self, id: str) -> list[Relation]:
        """In either direction, leaving out those whose other end is forgotten."""
        relations = (self._relations[link] for link in sorted(self._at.get(id, ())))
        return [link for link in relations if self._live(link.target if link.source == id else link.source)]

    def successor(self, id: str) -> str | None:
        """The next one that is not forgotten. What leads into a ring of successors has none."""
        if id not in self._newer:
            return None
        path, at = dict[str, None](), id
        while at not in self._successors and at not in path and (newer := self._step(at)):
            path[at], at = None, newer
        successor, ring = self._successors.get(at, (None, at in path))
        for each in reversed(path):
            successor, at = at if self._live(at) and not ring else successor, each
            self._successors[each] = successor, ring
        return successor

    def successors(self, id: str) -> Iterator[str]:
        """From the next to the latest."""
        while newer := self.successor(id):
            yield (id := newer)

    def _step(self, id: str) -> str | None:
        if id not in self._next:
            links = map(self._relations.__getitem__, self._newer.get(id, ()))
            latest = max(links, key=lambda link: (self._live(link.source), link.created, link.id), default=None)
            self._next[id] = latest.source if latest else None
        return self._next[id]

    def survivor(self, id: str) -> str:
        """The memory that stands for this one, forgotten or not: itself, unless it has been merged.

        Merges form no ring, since ingest lets no absorbed memory absorb another.
        """
        path = []
        while id in self._into and id not in self._survivors:
            path.append(id)
            id = self._into[id]
        survivor = self._survivors.get(id, id)
        self._survivors.update(dict.fromkeys(path, survivor))
        return survivor

    def absorbed(self, id: str) -> list[str]:
        found = sorted(self._members.get(id, ()))
        for member in found:
            found += sorted(self._members.get(member, ()))
        return found

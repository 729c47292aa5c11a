"""The index of a space's projects: what each holds, and which labels mean the same one."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct

from orbitwell_common.domain.projects import name_of
from orbitwell_common.runtime.tables import Tables
from orbitwell_recall.indexes.keys import Keys


class Joined(Struct, frozen=True):
    id: str
    """The former label."""
    project: str


class Projects:
    def __init__(self, tables: Tables) -> None:
        self.sizes = Counter[str]()
        """How many memories and turns each label has."""
        self.keys: defaultdict[str, set[int]] = defaultdict(set)
        """Those of their moments that can be found."""
        self._joined = tables[Joined]
        self._groups: dict[str, tuple[str, ...]] | None = None

    def add(self, project: str | None, count: int = 1) -> None:
        if project:
            self._groups = self._groups if project in self.sizes else None
            self.sizes[project] += count

    def remove(self, project: str | None) -> None:
        if project:
            self.sizes[project] -= 1
            if not self.sizes[project]:
                del self.sizes[project]
                self.keys.pop(project, None)
                self._groups = None

    def join(self, former: str, project: str) -> None:
        """The latest word stands, so nothing leads in a circle."""
        self._joined.pop(former)
        if former != project:
            if self._last(project) == former:
                self._joined.pop(project)
            self._joined.put(Joined(former, project))
        self._groups = None

    def labels(self, project: str) -> tuple[str, ...]:
        """All that it goes by, its full label first. A bare name means the one project that ends in it."""
        groups = self._grouped()
        if project in groups:
            return groups[project]
        # Nothing is stored under this label yet, but something may be under its name.
        return self._group([*self._known(), project])[project]

    def all(self) -> list[tuple[str, ...]]:
        return sorted(set(self._grouped().values()))

    def keys_of(self, labels: Iterable[str]) -> Keys:
        return Keys(key for label in labels for key in self.keys.get(label, ()))

    def _grouped(self) -> dict[str, tuple[str, ...]]:
        if self._groups is None:
            self._groups = self._group(self._known())
        return self._groups

    def _known(self) -> set[str]:
        return {*self.sizes, *(label for each in self._joined for label in (each.id, each.project))}

    def _group(self, labels: Iterable[str]) -> dict[str, tuple[str, ...]]:
        lasts = {label: self._last(label) for label in labels}
        named = defaultdict[str, set[str]](set)
        for label, last in lasts.items():
            if name_of(label) != label:
                named[name_of(label)].add(last)
        groups = defaultdict[str, set[str]](set)
        for label, last in lasts.items():
            # A name leads to the one project that ends in it, which may have been joined to another name.
            way = [last]
            while len(ending := named.get(way[-1], set())) == 1 and (onward := min(ending)) not in way:
                way.append(onward)
            groups[min(way[way.index(min(ending)) :]) if len(ending) == 1 else way[-1]].add(label)
        return {label: (first, *sorted(group - {first})) for first, group in groups.items() for label in group}

    def _last(self, label: str) -> str:
        while joined := self._joined.get(label):
            label = joined.project
        return label

"""A space's facts as the fold holds them: what was found, what has changed, and what the user has said of each."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Generic, TypeVar
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from orbitwell_common.domain.facts import Change, Fact, Frame
from orbitwell_common.events import facts as events
from orbitwell_common.models.port import unpack
from orbitwell_common.runtime.stored import StoredTable
from orbitwell_common.runtime.tables import Owed, Tables
from orbitwell_recall.facts import rows
from orbitwell_recall.facts.rows import Held, Reading, Worded
from orbitwell_recall.facts.table import FactTable
from orbitwell_recall.projection.columns import drawn_from

T = TypeVar("T")

READ, EMBED = "find facts", "embed facts"
# An import is embedded newest first, but has to be read in order: a role-play, or a "forget that", reaches back.
# So its texts are held until the last of them has its vectors. No reactor answers these two.
UNEMBEDDED, HELD = "await vectors", "await the rest"
_BEYOND_ANY_TIME = 1e12

# A text is read once it has its vectors. If they have not come by now, what it tells memory to do is done without.
PATIENCE = timedelta(seconds=5)


class Ruled(Struct, frozen=True):
    """The user's word on a fact."""

    id: str
    pinned: bool = False
    ended: datetime | None = None
    dismissed: bool = False
    replacement: str | None = None
    kept_from: tuple[str, ...] = ()
    """The newer facts that were wrongly found to change it."""


ROWS = (rows.READINGS, rows.HELD, Ruled, rows.WORDINGS)


def checksum(text: str) -> int:
    return crc32(text.encode())


def cause_of(job: str, source: str) -> str:
    return f"{source} {job}"


def source_of(cause: Owed) -> str:
    return cause.id.removesuffix(f" {cause.job}")


class _ByFact(Mapping[str, T], Generic[T]):
    """One part of each row."""

    def __init__(self, held: StoredTable[Held], part: Callable[[Held], T]) -> None:
        self._held = held
        self._part = part

    def __getitem__(self, id: str) -> T:
        return self._part(self._held[id])

    def __contains__(self, id: object) -> bool:
        return isinstance(id, str) and id in self._held

    def __iter__(self) -> Iterator[str]:
        return (row.id for row in self._held)

    def __len__(self) -> int:
        return len(self._held)


class Known:
    def __init__(self, tables: Tables, generation: str, said: Callable[[str], tuple[datetime, int]]) -> None:
        """`said` gives a source's time and its place in the log."""
        self.readings = tables.stored(rows.READINGS)
        self.held = tables.stored(rows.HELD)
        self.rulings = tables[Ruled]
        self.wordings = tables.stored(rows.WORDINGS)
        self.facts: Mapping[str, Fact] = _ByFact(self.held, attrgetter("fact"))
        self.sources: Mapping[str, str] = _ByFact(self.held, attrgetter("source"))
        self.work: defaultdict[str | None, FactTable] = defaultdict(FactTable.of_work)
        """For each project's label."""
        self.standing, self.details = FactTable(), FactTable()
        self._owed = tables.owed
        self._generation = generation
        self._said = said
        if self.held:
            homes, ids, vectors, shares = tables.query('SELECT home, id, vector, shares FROM "Held"').arrays()
            for home in set(homes.tolist()):
                own = homes == home
                self._table(home).fill(ids[own].tolist(), vectors[own].tolist(), shares[own].tolist())

    def _table(self, home: str) -> FactTable:
        if home.startswith(rows.WORK):
            return self.work[home.removeprefix(rows.WORK) or None]
        return self.details if home == rows.DETAILS else self.standing

    def table_of(self, fact: Fact) -> FactTable:
        return self._table(rows.home_of(fact))

    def labelled(self, *labels: str) -> list[Fact]:
        """In no order. A label is one of `rows`, or apart from a project's work a sort or an attribute."""
        return [row.fact for row in self.held.at(self.held.codes_having(*labels))]

    def listed(self, ids: Iterable[str]) -> list[Fact]:
        """Those that are not cached are read together."""
        return [row.fact for row in self.held.at([self.held.code(id) for id in ids])]

    async def changed(self) -> set[str]:
        """The facts that anything has been found to change."""
        readings = await self.readings.fetch(self.readings.codes_having(rows.CHANGES))
        wordings = await self.wordings.fetch(self.wordings.codes_having(rows.CHANGES))
        found = (*(each.changes for each in readings), *(each.event.changes for each in wordings))
        return {change.older for changes in found for change in changes}

    def work_of(self, labels: Iterable[str | None]) -> list[FactTable]:
        return [table for label in labels if (table := self.work.get(label)) and table.ids]

    def work_facts(self, labels: Iterable[str | None]) -> list[Fact]:
        return self.listed(id for table in self.work_of(labels) for id in table.ids)

    def of(self, source: str) -> tuple[Fact, ...]:
        return reading.facts if (reading := self.readings.get(source)) else ()

    def frame(self, source: str) -> Frame:
        return reading.frame if (reading := self.readings.get(source)) else "real"

    def ruled(self, id: str) -> Ruled:
        return self.rulings.get(id) or Ruled(id)

    def changes_to(self, id: str) -> list[Change]:
        """Those that may end it. The user overrules a model, and a model the heads."""
        found, label = [], rows.changing(id)
        by_newer: dict[str, Change | None] = {
            change.newer: None
            for row in self.wordings.having(label)
            for change in row.event.changes
            if change.older == id
        }
        by_newer |= {
            each.newer: each for row in self.readings.having(label) for each in row.changes if each.older == id
        }
        for newer, change in by_newer.items():
            worded = row.event if (row := self.wordings.get(newer)) else None
            judged = [each for each in worded.changes if each.older == id] if worded else []
            overruled = newer in self.ruled(id).kept_from or (worded and id in worded.unchanged)
            if newer in self.facts and not overruled and (latest := judged[0] if judged else change):
                found.append(latest)
        return found

    def owe(self, source: str, seq: int, since: datetime | None = None) -> None:
        """At once, or with `since` after a wait for its vectors."""
        self._owed.put(Owed(cause_of(READ, source), READ, seq, (since + PATIENCE).timestamp() if since else 0.0))

    def hold(self, source: str, seq: int, at: datetime) -> None:
        """It is read behind all that is live, and the oldest first, whatever the order of its file."""
        self._owed.put(Owed(cause_of(READ, source), UNEMBEDDED, seq, rank=_BEYOND_ANY_TIME + at.timestamp()))

    def has_vectors(self, source: str, seq: int) -> None:
        cause = self._owed.get(cause_of(READ, source))
        self._owed.put(replace(cause, job=HELD)) if cause and cause.job == UNEMBEDDED else self.owe(source, seq)

    def release(self) -> None:
        for cause in () if self._owed.of(UNEMBEDDED) else list(self._owed.of(HELD)):
            self._owed.put(replace(cause, job=READ))

    @property
    def unread(self) -> int:
        return sum(len(self._owed.of(job)) for job in (READ, UNEMBEDDED, HELD))

    def settle(self, source: str) -> bool:
        """Whether its reading stands."""
        if (cause := self._owed.get(cause_of(READ, source))) and cause.due < 0:
            self.owe(source, cause.seq)
            return False
        self._owed.pop(cause_of(READ, source))
        return True

    def put_off(self, source: str) -> None:
        if (cause := self._owed.get(cause_of(READ, source))) and cause.due:
            self._owed.pop(cause.id)

    def mistrust(self, source: str) -> None:
        """The reading that is about to be settled does not fit the text, which is therefore read again."""
        if cause := self._owed.get(cause_of(READ, source)):
            self._owed.put(replace(cause, due=-1.0))

    def found(self, seq: int, event: events.FactsFound) -> None:
        self._leave(event.source)
        vectors = event.vectors if event.generation == self._generation else b""
        reading = Reading(event.source, event.checksum, event.facts, event.changes, event.frame, event.plain, vectors)
        self.readings.put(reading)
        self._enter(reading)
        if event.facts and not vectors:
            self._owed.put(Owed(cause_of(EMBED, event.source), EMBED, seq))

    def embedded(self, event: events.FactsEmbedded) -> None:
        reading = self.readings.get(event.source)
        if reading and (event.checksum, event.generation) == (reading.checksum, self._generation):
            self.readings.put(reading := replace(reading, vectors=event.vectors))
            self._enter(reading)
            self._owed.pop(cause_of(EMBED, event.source))

    def rule(self, event: events.FactRuled, time: datetime) -> None:
        ruled = self.ruled(event.id)
        match event.ruling:
            case "pinned" | "unpinned":
                ruled = replace(ruled, pinned=event.ruling == "pinned")
            case "ended":
                ruled = replace(ruled, ended=time)
            case "dismissed":
                ruled = replace(ruled, dismissed=True, replacement=event.replacement)
            case "current":
                wrong = sorted(change.newer for change in self.changes_to(event.id))
                ruled = Ruled(event.id, ruled.pinned, kept_from=(*ruled.kept_from, *wrong))
        self.rulings.put(ruled)

    def word(self, event: events.FactWorded) -> None:
        self.wordings.put(Worded(event.id, event))
        self._reenter(event.id)

    def drop(self, source: str) -> None:
        for fact in self.of(source):
            self.rulings.pop(fact.id)
            self.wordings.pop(fact.id)
        self._leave(source)
        self._owed.pop(cause_of(READ, source))

    def erase(self, ids: Collection[str]) -> None:
        gone = set(ids)
        for id in gone:
            self.drop(id)
        for worded in self.wordings.having(*map(drawn_from, gone)):
            self.wordings.pop(worded.id)
            self._reenter(worded.id)

    def redate(self, source: str) -> None:
        if reading := self.readings.get(source):
            self._enter(reading)

    def _reenter(self, id: str) -> None:
        if id in self.sources:
            self._enter(self.readings[self.sources[id]])

    def _enter(self, reading: Reading) -> None:
        vectors = unpack(reading.vectors, len(reading.facts)) if reading.vectors else None
        size = len(reading.vectors) // max(len(reading.facts), 1)
        for row, fact in enumerate(reading.facts):
            worded = self.wordings.get(fact.id)
            if worded and worded.event.situations:
                fact = replace(fact, situations=worded.event.situations)
            packed = reading.vectors[row * size : (row + 1) * size]
            self.held.put(Held(fact.id, fact, reading.id, *self._said(reading.id), packed))
            self.table_of(fact).put(fact, None if vectors is None else vectors[row])

    def _leave(self, source: str) -> None:
        self._owed.pop(cause_of(EMBED, source))
        for fact in reading.facts if (reading := self.readings.pop(source)) else ():
            self.held.pop(fact.id)
            self.table_of(fact).drop(fact.id)

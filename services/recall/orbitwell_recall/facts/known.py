"""A space's facts as the fold holds them: what was found, what has changed, and what the user has said of each."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from orbitwell_common.domain.facts import Change, Fact, Frame
from orbitwell_common.events import facts as events
from orbitwell_common.models.port import unpack
from orbitwell_common.runtime.tables import Owed, Tables
from orbitwell_recall.facts.table import FactTable

READ, EMBED = "find facts", "embed facts"
# An import is embedded newest first, but has to be read in order: a role-play, or a "forget that", reaches back.
# So its texts are held until the last of them has its vectors. No reactor answers these two.
UNEMBEDDED, HELD = "await vectors", "await the rest"

# A text is read once it has its vectors. If they have not come by now, what it tells memory to do is done without.
PATIENCE = timedelta(seconds=5)


class Reading(Struct, frozen=True):
    """What was found in one memory or turn."""

    id: str
    checksum: int
    facts: tuple[Fact, ...]
    changes: tuple[Change, ...]
    frame: Frame
    plain: int
    vectors: bytes


class Ruled(Struct, frozen=True):
    """The user's word on a fact."""

    id: str
    pinned: bool = False
    ended: datetime | None = None
    dismissed: bool = False
    replacement: str | None = None
    kept_from: tuple[str, ...] = ()
    """The newer facts that were wrongly found to change it."""


class Worded(Struct, frozen=True):
    id: str
    event: events.FactWorded


ROWS = (Reading, Ruled, Worded)


def checksum(text: str) -> int:
    return crc32(text.encode())


def cause_of(job: str, source: str) -> str:
    return f"{source} {job}"


def source_of(cause: Owed) -> str:
    return cause.id.removesuffix(f" {cause.job}")


class Known:
    def __init__(self, tables: Tables, generation: str) -> None:
        self.readings = tables[Reading]
        self.rulings = tables[Ruled]
        self.wordings = tables[Worded]
        self.facts: dict[str, Fact] = {}
        self.sources: dict[str, str] = {}
        self.by_label: defaultdict[str | None, set[str]] = defaultdict(set)
        """The facts of each sort, and those that give each attribute, apart from those about a project's work."""
        self.work: defaultdict[str | None, FactTable] = defaultdict(FactTable.of_work)
        """For each project's label."""
        self.anywhere: set[str] = set()
        self.unfinished: set[str] = set()
        self.standing, self.details = FactTable(), FactTable()
        self._owed = tables.owed
        self._generation = generation
        self._newer: defaultdict[str, dict[str, Change | None]] = defaultdict(dict)
        for reading in self.readings:
            self._enter(reading)

    def table_of(self, fact: Fact) -> FactTable:
        return self.work[fact.project] if fact.areas else self.details if fact.sort == "detail" else self.standing

    def work_of(self, labels: Iterable[str | None]) -> list[FactTable]:
        return [table for label in labels if (table := self.work.get(label)) and table.ids]

    def work_facts(self, labels: Iterable[str | None]) -> list[Fact]:
        return [self.facts[id] for table in self.work_of(labels) for id in table.ids]

    def of(self, source: str) -> tuple[Fact, ...]:
        return reading.facts if (reading := self.readings.get(source)) else ()

    def frame(self, source: str) -> Frame:
        return reading.frame if (reading := self.readings.get(source)) else "real"

    def ruled(self, id: str) -> Ruled:
        return self.rulings.get(id) or Ruled(id)

    def changes_to(self, id: str) -> list[Change]:
        """Those that may end it. The user overrules a model, and a model the heads."""
        found = []
        for newer, change in self._newer.get(id, {}).items():
            worded = row.event if (row := self.wordings.get(newer)) else None
            judged = [each for each in worded.changes if each.older == id] if worded else []
            overruled = newer in self.ruled(id).kept_from or (worded and id in worded.unchanged)
            if newer in self.facts and not overruled and (latest := judged[0] if judged else change):
                found.append(latest)
        return found

    def owe(self, source: str, seq: int, since: datetime | None = None) -> None:
        """At once, or with `since` after a wait for its vectors."""
        self._owed.put(Owed(cause_of(READ, source), READ, seq, (since + PATIENCE).timestamp() if since else 0.0))

    def hold(self, source: str, seq: int) -> None:
        self._owed.put(Owed(cause_of(READ, source), UNEMBEDDED, seq, rank=1))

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
        for worded in [each for each in self.wordings if not gone.isdisjoint(each.event.sources)]:
            self.wordings.pop(worded.id)
            self._reenter(worded.id)

    def _reenter(self, id: str) -> None:
        if id in self.sources:
            self._enter(self.readings[self.sources[id]])

    def _enter(self, reading: Reading) -> None:
        vectors = unpack(reading.vectors, len(reading.facts)) if reading.vectors else None
        for row, fact in enumerate(reading.facts):
            worded = self.wordings.get(fact.id)
            if worded and worded.event.situations:
                fact = replace(fact, situations=worded.event.situations)
            self.facts[fact.id], self.sources[fact.id] = fact, reading.id
            self.table_of(fact).put(fact, None if vectors is None else vectors[row])
            for label in () if fact.areas else (fact.sort, fact.attribute):
                self.by_label[label].add(fact.id)
            self.anywhere.update([fact.id] * fact.anywhere)
            self.unfinished.update([fact.id] * (fact.sort == "unfinished"))
            for change in worded.event.changes if worded else ():
                self._newer[change.older].setdefault(change.newer, None)
        for change in reading.changes:
            self._newer[change.older][change.newer] = change

    def _leave(self, source: str) -> None:
        self._owed.pop(cause_of(EMBED, source))
        if reading := self.readings.pop(source):
            for fact in reading.facts:
                del self.facts[fact.id], self.sources[fact.id]
                self.table_of(fact).drop(fact.id)
                self.anywhere.discard(fact.id)
                self.unfinished.discard(fact.id)
                for label in (fact.sort, fact.attribute):
                    self.by_label[label].discard(fact.id)
            for change in reading.changes:
                self._newer[change.older].pop(change.newer, None)

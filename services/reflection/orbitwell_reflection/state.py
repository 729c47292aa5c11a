"""Reflection's projection: what it has written, and the jobs that the space's days call for."""

from collections.abc import Collection
from datetime import date, datetime, timedelta
from itertools import groupby
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from orbitwell_common.domain.clock import is_midnight, on_the_same_day
from orbitwell_common.domain.continuity import (
    Affect,
    Proposal,
    Relationship,
    Reminder,
    Revision,
    Status,
    Subject,
    Writing,
)
from orbitwell_common.domain.records import SpaceSettings
from orbitwell_common.events import Envelope
from orbitwell_common.events import reflection as events
from orbitwell_common.events.facts import FactRuled, FactsFound, HushAsked
from orbitwell_common.events.memories import (
    ContentErased,
    MemoriesRelated,
    MemoryEdited,
    MemoryRemembered,
    TurnRecorded,
)
from orbitwell_common.events.spaces import SettingsChanged
from orbitwell_common.events.work import WorkDone
from orbitwell_common.folds.erased import Erased, derives_from_erased, note_erased
from orbitwell_common.folds.settings import StoredSettings, change_settings, settings_of
from orbitwell_common.runtime.jobs import Agenda, Job, at_hour
from orbitwell_common.runtime.tables import Owed, Tables
from orbitwell_common.text.masked import unrevealing
from orbitwell_common.text.secrets import mask
from orbitwell_reflection.schedule import Showings, shown_again

REFLECT, IMPRESSION, PORTRAITS, PERSONA = "reflect", "impression", "portraits", "persona"
ENRICH, WORD, ACCEPT = "enrich", "word", "accept"

# Turns of days longer ago than this are history that someone is importing, and are reflected on only by hand.
_CATCH_UP = timedelta(days=14)
_MORNING = 4
NEW_EVIDENCE = 10
"""So many new memories have the portrait of the user redrawn."""
# Work that writes call for waits this long after the last of them, so that an import asks for it once.
_SETTLING = timedelta(minutes=1)
_PERSONA_ROUNDS, _KEPT_KEYS, _KEPT_TURNS = 3, 20, 6
_ONLY = "only"


class WritingRow(Struct, frozen=True):
    """A writing, under the name of the event that brought it."""

    id: str
    kind: str
    writing: Writing


class Rewritten(Struct, frozen=True):
    """When a memory's text last changed."""

    id: str
    time: datetime


class Reflected(Struct, frozen=True):
    """What came of the last reflection on the day `id`, which its job no longer tells once it is planned again."""

    id: str
    outcome: str | None = None
    left_out: int = 0


class Lock(Struct, frozen=True):
    id: str


class Session(Struct, frozen=True, kw_only=True):
    id: str
    rounds: int = 0
    keys: tuple[str, ...] = ()
    turns: tuple[str, ...] = ()
    affect: Affect = Affect()
    felt: datetime | None = None
    toned_at_round: int | None = None


class SpaceSummary(Struct, frozen=True, kw_only=True):
    """How the space as a whole has been going."""

    id: str = _ONLY
    relationship: Relationship = Relationship()
    last_turn: datetime | None = None
    new_evidence: int = 0
    shown: dict[str, datetime] = {}


ROWS = (
    WritingRow,
    Proposal,
    Revision,
    Rewritten,
    Reflected,
    Lock,
    Reminder,
    Showings,
    Status,
    Session,
    SpaceSummary,
    Job,
    Erased,
    StoredSettings,
)


class ReflectionState:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.agenda = Agenda(tables, (REFLECT, IMPRESSION, PORTRAITS, PERSONA, ENRICH, WORD))
        self.pages = tables[WritingRow]
        self.proposals = tables[Proposal]
        self.reflected = tables[Reflected]
        self.revisions = tables[Revision]
        self.locks = tables[Lock]
        self.reminders = tables[Reminder]
        self.statuses = tables[Status]

    @property
    def settings(self) -> SpaceSettings:
        return settings_of(self.tables)

    @property
    def overall(self) -> SpaceSummary:
        return self.tables[SpaceSummary].get(_ONLY) or SpaceSummary()

    def statuses_of(self, labels: Collection[str | None]) -> list[Status]:
        """The latest first. There are several only where projects have been joined."""
        own = (each for each in self.statuses if each.project in labels)
        return sorted(own, key=lambda each: (each.updated, each.id), reverse=True)

    def status(self, labels: Collection[str | None]) -> Status | None:
        return next(iter(self.statuses_of(labels)), None)

    def session(self, id: str) -> Session:
        return self.tables[Session].get(id) or Session(id=id)

    def reflection_on(self, day: date) -> Reflected:
        return self.reflected.get(str(day)) or Reflected(str(day))

    def showings(self, id: str) -> Showings:
        return self.tables[Showings].get(id) or Showings(id=id)

    def writings(self, kind: type[events.Wrote], about: str | None = None) -> list[Writing]:
        """The latest day first, and of one day the latest written."""
        found = (page.writing for page in self.pages if page.kind == kind.__name__)
        chosen = (writing for writing in found if about in (None, writing.about))
        return sorted(chosen, key=lambda writing: (writing.about, writing.created, writing.id), reverse=True)

    def last_writings(self, kind: type[events.Wrote], about: str | None = None) -> list[Writing]:
        """Of each day only the latest written, the latest day first."""
        return [next(same) for _, same in groupby(self.writings(kind, about), lambda writing: writing.about)]

    def history(self, subject: Subject) -> list[Revision]:
        """The latest first."""
        return sorted((each for each in self.revisions if each.subject == subject), key=lambda each: -each.number)

    def portrait(self, subject: Subject) -> Revision | None:
        return next(iter(self.history(subject)), None)

    def apply(self, seq: int, envelope: Envelope) -> None:
        event, time = envelope.event, envelope.time
        self.agenda.apply(seq, envelope)
        if derives_from_erased(self.tables, event):
            return
        match event:
            case TurnRecorded(turn):
                self.tables[SpaceSummary].put(replace(self.overall, last_turn=time))
                if -timedelta(days=1) < time - turn.at < _CATCH_UP:
                    self._plan_day(seq, time, turn.at.astimezone(self.settings.zone).date())
            case MemoryRemembered():
                self._plan_day(seq, time, time.astimezone(self.settings.zone).date())
                self._count_evidence(seq, time, 1)
            case MemoryEdited(id, moments=[_, *_]):
                self.tables[Rewritten].put(Rewritten(id, time))
                self._count_evidence(seq, time, NEW_EVIDENCE)
            case MemoriesRelated(link) if link.type == "supersedes":
                self._count_evidence(seq, time, NEW_EVIDENCE)
            case FactsFound(facts=facts, changes=changes):
                if any(fact.sort != "detail" for fact in facts):
                    self.agenda.plan(f"{WORD} all", seq, time + _SETTLING, again=True)
                if any(change.sure for change in changes):
                    self._count_evidence(seq, time, NEW_EVIDENCE)
            case FactRuled() | HushAsked():
                self._count_evidence(seq, time, NEW_EVIDENCE)
            case WorkDone(id, outcome=outcome) if id.startswith(REFLECT):
                day = date.fromisoformat(id.partition(" ")[2])
                self.reflected.put(replace(self.reflection_on(day), outcome=outcome))
                if day < time.astimezone(self.settings.zone).date():
                    self._plan_morning(seq, day)
                else:  # by hand, before the day was over
                    self._plan_day(seq, time, day, again=True)
            case events.Wrote(writing):
                text = writing.text if isinstance(event, events.DiaryPosted) else mask(writing.text)
                self.pages.put(WritingRow(writing.id, type(event).__name__, replace(writing, text=text)))
                if isinstance(event, events.DiaryPosted):
                    self._plan_day(seq, time, date.fromisoformat(writing.about), again=True)
            case events.MemoryProposed(proposal, automatic):
                text = mask(proposal.text)
                self.proposals.put(replace(proposal, text=text, tags=unrevealing(proposal.tags, proposal.text, text)))
                if automatic:
                    self.tables[Owed].put(Owed(proposal.id, ACCEPT, seq))
            case events.ProposalsLeftOut(day, count):
                self.reflected.put(replace(self.reflection_on(day), left_out=count))
            case events.ProposalDecided(id, memory_id) if id in self.proposals:
                decided = replace(self.proposals[id], memory_id=memory_id)
                self.proposals.put(replace(decided, status="confirmed" if memory_id else "rejected"))
                self.tables[Owed].pop(id)
            case events.ProposalReopened(id) if id in self.proposals:
                self.proposals.put(replace(self.proposals[id], status="pending"))
            case events.PortraitRevised(revision):
                lines = tuple(replace(line, text=mask(line.text)) for line in revision.lines)
                self.revisions.put(replace(revision, lines=lines))
                if revision.subject == "user":
                    self.tables[SpaceSummary].put(replace(self.overall, new_evidence=0))
            case events.PortraitLocked(subject, locked):
                self.locks.put(Lock(subject)) if locked else self.locks.pop(subject)
            case events.PersonaShifted(session, relationship, affect):
                self.tables[SpaceSummary].put(replace(self.overall, relationship=relationship))
                self.tables[Session].put(replace(self.session(session), affect=affect, felt=time))
            case events.ReminderSet(reminder) if not derives_from_erased(self.tables, event):
                self.reminders.put(reminder)
            case events.StatusUpdated(status):
                self.statuses.put(status)
            case events.RoundCounted():
                self._count_round(seq, event, time)
            case SettingsChanged():
                earlier = self.settings.zone
                change_settings(self.tables, event)
                self._keep_days(earlier)
            case ContentErased(ids):
                self._erase(set(ids))

    def _keep_days(self, earlier: ZoneInfo) -> None:
        """A reminder that was set for a date stays on that date in another zone."""
        for reminder in list(self.reminders):
            times = {name: getattr(reminder, name) for name in ("next_due_at", "start_at", "snoozed_until")}
            dates = {name: time for name, time in times.items() if time and is_midnight(time, earlier)}
            moved = {name: on_the_same_day(time, earlier, self.settings.zone) for name, time in dates.items()}
            if moved != dates:
                self.reminders.put(replace(reminder, **moved))

    def _plan_day(self, seq: int, time: datetime, day: date, *, again: bool = False) -> None:
        """What arrives after its day has ended has that day reflected on again."""
        end = at_hour(day + timedelta(days=1), 0, self.settings.zone)
        self.agenda.plan(f"{REFLECT} {day}", seq, end if time < end else time + _SETTLING, again=again or time >= end)

    def _plan_morning(self, seq: int, day: date) -> None:
        """Only once the day has been reflected on, since these draw on that."""
        for job in (IMPRESSION, PORTRAITS):
            self.agenda.plan(f"{job} {day}", seq, at_hour(day + timedelta(days=1), _MORNING, self.settings.zone))

    def _count_evidence(self, seq: int, time: datetime, count: int) -> None:
        """The job looks at the count. Planning by it would differ in a replay, which lacks what has been erased."""
        if self.revisions:
            self.tables[SpaceSummary].put(replace(self.overall, new_evidence=self.overall.new_evidence + count))
            self.agenda.plan(f"{PORTRAITS} user", seq, time + _SETTLING, again=True)

    def _count_round(self, seq: int, counted: events.RoundCounted, time: datetime) -> None:
        old = self.session(counted.session)
        session = replace(
            old,
            rounds=old.rounds + 1,
            keys=(*old.keys, counted.key)[-_KEPT_KEYS:],
            turns=(*old.turns, *counted.turns)[-_KEPT_TURNS:],
            toned_at_round=old.rounds + 1 if "tone" in counted.parts else old.toned_at_round,
        )
        self.tables[Session].put(session)
        self.tables[SpaceSummary].put(
            replace(self.overall, shown=self.overall.shown | dict.fromkeys(counted.parts, time))
        )
        for id in filter(self.reminders.__contains__, counted.reminders):
            self.tables[Showings].put(
                shown_again(self.showings(id), session.id, session.rounds, time, self.settings.zone)
            )
        if self.settings.persona and session.rounds % _PERSONA_ROUNDS == 0:
            self.agenda.plan(f"{PERSONA} {session.id}", seq, time, again=True)

    def _erase(self, ids: Collection[str]) -> None:
        note_erased(self.tables, ids)
        derived = [
            *((page.id, page.writing.sources) for page in self.pages),
            *((each.id, each.sources) for each in self.proposals),
            *((each.id, each.sources) for each in self.revisions),
            *((each.id, each.sources) for each in self.reminders),
        ]
        for id in (*ids, *(id for id, sources in derived if any(source in ids for source in sources))):
            for kind in (WritingRow, Proposal, Revision, Rewritten, Reminder, Showings, Status, Owed):
                self.tables[kind].pop(id)

"""One space as recall holds it: the fold of its events, and the look-ups that ranking needs."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import get_args
from zoneinfo import ZoneInfo

import numpy as np
from msgspec.structs import replace

from orbitwell_common.domain.clock import is_midnight, on_the_same_day
from orbitwell_common.domain.ids import turn_key
from orbitwell_common.domain.kinds import KINDS
from orbitwell_common.domain.patches import patched
from orbitwell_common.domain.records import MERGED_INTO, Comment, Memory, Relation, Role, SpaceSettings, Span, Turn
from orbitwell_common.events import Envelope
from orbitwell_common.events import facts as fact_events
from orbitwell_common.events import memories as events
from orbitwell_common.events.field import FeedbackGiven, FieldMoved, FieldReset
from orbitwell_common.events.gate import GateCalibrated
from orbitwell_common.events.recalls import ParaphrasesFound, RecallPerformed
from orbitwell_common.events.reflection import MemoryProposed, ProposalDecided, ProposalReopened
from orbitwell_common.events.spaces import SettingsChanged
from orbitwell_common.folds import field
from orbitwell_common.folds.calibration import Calibration, keep_calibration
from orbitwell_common.folds.erased import Erased, derives_from_erased, note_erased
from orbitwell_common.folds.places import PLACES, Places
from orbitwell_common.folds.settings import StoredSettings, change_settings, settings_of
from orbitwell_common.messages.writes import START
from orbitwell_common.models.port import unpack
from orbitwell_common.runtime.queries import Parameters
from orbitwell_common.runtime.stored import CACHED
from orbitwell_common.runtime.tables import Tables
from orbitwell_common.text.terms import fold, term_id
from orbitwell_recall.facts import known
from orbitwell_recall.field.learned import Learned, Pole
from orbitwell_recall.indexes.keys import Keys
from orbitwell_recall.indexes.ports import TextIndex
from orbitwell_recall.privacy import hidden
from orbitwell_recall.projection.columns import ENTRIES, MEMORIES, PERSONA, PINNED, TURNS, drawn_from
from orbitwell_recall.projection.entries import (
    Entry,
    Item,
    conversation_code,
    first_key,
    may_hold_facts,
    moment_terms,
    work_tag,
)
from orbitwell_recall.projection.index_changes import IndexChanges
from orbitwell_recall.projection.links import Links
from orbitwell_recall.projection.masking import Unmasked, masked
from orbitwell_recall.projection.owners import Owners, StoredTerms
from orbitwell_recall.projection.projects import Joined, Projects
from orbitwell_recall.projection.timeline import Columns, Timeline
from orbitwell_recall.projection.times import micros
from orbitwell_recall.search.concepts import answer_mark

ROWS = (
    MEMORIES,
    TURNS,
    Unmasked,
    ENTRIES,
    Relation,
    Comment,
    StoredSettings,
    Calibration,
    Pole,
    Erased,
    Joined,
    PLACES,
    *hidden.ROWS,
    *known.ROWS,
    *field.ROWS,
)


def _describing(entry: Entry, item: Item) -> Entry:
    """With what it repeats of its item, so that ordering and counting need no text."""
    return replace(
        entry,
        time=micros(item.at),
        conversation=conversation_code(item.conversation_id) if isinstance(item, Turn) else 0,
        project=item.project or None,
        evidence=isinstance(item, Turn) or KINDS[item.kind].evidence,
    )


class RecallState:
    def __init__(
        self, space: str, tables: Tables, generation: str, texts: TextIndex, index_changes: IndexChanges
    ) -> None:
        self.space = space
        self.tables = tables
        self.memories = tables.stored(MEMORIES)
        self.turns = tables.stored(TURNS)
        self.unmasked = tables[Unmasked]
        self.entries = tables.stored(ENTRIES)
        self.relations = tables[Relation]
        self.comments = tables[Comment]
        self.places = Places(tables)
        self.known = known.Known(tables, generation, self._said)
        self.learned = Learned(space, tables, generation, index_changes)
        self.links = Links(self.relations, self.live)
        self.hidden = hidden.Hidden(tables, self.links)
        self._remarks: defaultdict[str, set[str]] = defaultdict(set)
        for comment in self.comments:
            self._remarks[comment.memory_id].add(comment.id)
        self._generation = generation
        self._index_changes = index_changes

        listed = f'SELECT {", ".join(Columns._fields)}, findable, size FROM "Entry"'
        *columns, findable, sizes = tables.query(listed).arrays() if self.entries else np.empty((7, 0), np.int64)
        placed, findable = Columns(*columns), findable.astype(bool)
        keys = Keys.of_moments(placed.code[findable], placed.moments[findable])
        self.timeline = Timeline(tables, placed)
        self.owners = Owners(tables, len(keys), int(sizes[findable].sum()))
        self.text = texts.space(space, StoredTerms(tables, keys))
        self.persona, self.pinned = self._findable_with(PERSONA), self._findable_with(PINNED)
        self.projects = self._projects()
        speakers = """SELECT speaker, count(*) FROM "Turn" WHERE speaker != '' GROUP BY ALL"""
        self._speakers = Counter[str](dict(tables.query(speakers).rows()) if self.turns else {})

    def _findable_with(self, label: str) -> set[str]:
        return {entry.id for entry in self.entries.at(self.memories.codes_having(label)) if entry.findable}

    def _projects(self) -> Projects:
        projects = Projects(self.tables)
        sql = """SELECT project, count(*), flatten(list(range(code, code + moments * findable::INTEGER)))
            FROM "Entry" WHERE project != '' GROUP BY project"""
        for project, count, keys in self.tables.query(sql).rows() if self.entries else ():
            projects.add(project, count)
            projects.keys[project].update(keys)
        return projects

    async def fetch(self, codes: Collection[int]) -> None:
        """Bring the rows of these memories and turns into memory, so that reading them will not block."""
        tables = (self.entries, self.memories, self.turns, self.known.readings)
        if len(self.entries) > CACHED:  # then most need DuckDB, and starting tasks is worth its cost
            await asyncio.gather(*(table.prefetch(codes) for table in tables))
        else:
            for table in tables:
                await table.prefetch(codes)

    async def fetch_ids(self, ids: Iterable[str]) -> None:
        await self.fetch([self.entries.code(id) for id in ids])

    @property
    def settings(self) -> SpaceSettings:
        return settings_of(self.tables)

    def item(self, id: str) -> Item:
        """With its secrets masked, as in `memories` and `turns`."""
        return self.turns.get(id) or self.memories[id]

    def original(self, id: str) -> Item:
        """For whoever asks for this very thing."""
        whole = self.unmasked.get(id)
        return (whole and (whole.memory or whole.turn)) or self.item(id)

    def original_moments(self, id: str) -> tuple[Span, ...]:
        return (self.unmasked.get(id) or self.entries[id]).moments

    def _said(self, id: str) -> tuple[datetime, int]:
        return self.item(id).at, self.entries[id].seq

    def live(self, id: str) -> bool:
        return id in self.entries and not self.entries[id].forgotten

    def comments_on(self, id: str) -> list[Comment]:
        comments = (self.comments[remark] for remark in self._remarks.get(id, ()))
        return sorted(comments, key=lambda comment: (comment.created, comment.id))

    def shown(self, id: str) -> bool:
        """It can be found, and as itself."""
        return id in self.entries and self.entries[id].findable and self.links.survivor(id) == id

    def mass(self, id: str) -> float:
        """With what the memories that it absorbed have gained."""
        return 1 + sum(self.learned.field.body(member).mass - 1 for member in (id, *self.links.absorbed(id)))

    def drawn_from(self, id: str) -> list[str]:
        return [memory.id for memory in self.memories.having(drawn_from(id))]

    def touched(self) -> set[str]:
        """Among them is every memory that has been used or commented on, or has absorbed another."""
        return {body.id for body in self.learned.field.bodies}.union(self._remarks, self.links.absorbers())

    def names(self) -> dict[str, str]:
        """For each name or alias that a query may use, the speaker that it means."""
        settings = self.settings
        names = {speaker: fold(speaker) for speaker in self._speakers if fold(speaker) not in get_args(Role)}
        for name, aliases in (
            (settings.user_name, settings.user_aliases),
            (settings.agent_name, settings.agent_aliases),
        ):
            names |= {alias: fold(name) for alias in (name, *aliases)} if name else {}
        return {name: speaker for name, speaker in names.items() if name.strip()}

    def speaker_of(self, turn: Turn) -> str:
        if turn.speaker:
            return fold(turn.speaker)
        return fold((self.settings.user_name if turn.role == "user" else self.settings.agent_name) or "")

    def apply(self, seq: int, envelope: Envelope) -> None:
        self.places.note(seq, envelope)
        match envelope.event:
            case events.MemoryRemembered(memory, moments, timed=timed):
                self._add(seq, memory, moments, timed=timed)
                self.hidden.changed([memory.id] if memory.tags else [])
                if envelope.event.bulk and moments and may_hold_facts(memory):
                    self.known.hold(memory.id, seq, memory.at)
            case events.TurnRecorded(turn, moments, follows=follows, timed=timed):
                self._add(seq, turn, moments, timed=timed, opens=follows == turn_key(turn.conversation_id, START))
                self._speakers.update([turn.speaker] if turn.speaker else [])
                if may_hold_facts(turn) and envelope.event.bulk:
                    self.known.hold(turn.id, seq, turn.at)
                elif may_hold_facts(turn):
                    self.known.owe(turn.id, seq, since=envelope.time)
            case events.MemoryEdited(id) as edit if id in self.memories:
                self._edit(edit, envelope.time)
                self._owe_reading(id, seq)
            case events.MemoryForgotten(id) if id in self.memories:
                self._replace(replace(self.entries[id], forgotten=True))
                self._changed(id)
                self.hidden.seek_paraphrases(id, seq)
            case events.MemoryRestored(id) if id in self.memories:
                self._replace(replace(self.entries[id], forgotten=False, restored=envelope.time))
                self._changed(id)
            case events.TextEmbedded(id, self._generation, first, count, packed) if count and id in self.entries:
                entry = replace(self.entries[id], embedded=first + count)
                self.entries.put(entry)
                vectors = dict(zip(entry.keys[first:], unpack(packed, count), strict=False))
                self._index_changes.put(self.group(findable=entry.findable), self.text, {}, vectors)
                self.learned.displaced(id)
                self._owe_reading(id, seq)
            case events.TextEmbedded(id, self._generation, vectors=packed) if id in self.learned.poles:
                self.learned.embed(id, packed)
            case RecallPerformed(forces=[_, *_]) | FeedbackGiven() as query:
                self.learned.ask(query)
            case FieldMoved() as moved if envelope.cause:
                self.learned.move(seq, envelope.cause, moved)
            case FieldReset(whose):
                self.learned.reset(whose)
            case events.MemoriesRelated(relation) if (
                relation.source in self.memories and relation.target in self.memories
            ):
                self.links.add(relation)
                self._merged(relation)
            case events.MemoriesUnrelated(id):
                self._merged(self.links.remove(id))
            case events.CommentAdded(comment) if comment.memory_id in self.memories:
                self.comments.put(comment)
                self._remarks[comment.memory_id].add(comment.id)
            case SettingsChanged() as change:
                zone = self.settings.zone
                change_settings(self.tables, change)
                self._redate(zone)
            case GateCalibrated() as calibrated:
                keep_calibration(self.tables, calibrated)
            case events.TurnsWithheld(ids):
                for id in ids:
                    self.hidden.withheld.put(hidden.Withheld(id))
            case events.BranchChosen(discarded, resumed):
                self.hidden.choose_branch(discarded, resumed)
            case MemoryProposed(proposal) as proposed if not derives_from_erased(self.tables, proposed):
                self.hidden.propose(proposal)
            case ProposalDecided(id, str(memory_id)):
                self.hidden.confirm(id, memory_id)
            case ProposalDecided(id):
                self.hidden.reject(id, rejected=True)
                self.hidden.seek_paraphrases(id, seq)
            case ProposalReopened(id):
                self.hidden.reject(id, rejected=False)
            case ParaphrasesFound(turns) if envelope.cause:
                self.hidden.note_paraphrases(envelope.cause, turns)
            case events.ContentErased(ids):
                note_erased(self.tables, ids)
                self.erase(ids)
                self.learned.erase(ids)
            case _:
                self._apply_to_facts(seq, envelope)
        self.known.release()

    def _apply_to_facts(self, seq: int, envelope: Envelope) -> None:
        match envelope.event:
            case fact_events.FactsFound(source=id) as found if id in self.entries:
                item = self.item(id)
                moved = any(fact.project != item.project and not fact.anywhere for fact in found.facts)
                if found.checksum == known.checksum(item.text) and not moved:
                    self.known.found(seq, found)
                else:  # it has another project by now, or other rules mask it and the spans have moved
                    self.known.mistrust(id)
            case fact_events.TextsRead(ids, put_off):
                for id in filter(self.entries.__contains__, ids):
                    if self.known.settle(id):
                        self.entries.put(replace(self.entries[id], read=True))
                for id in put_off:
                    self.known.put_off(id)
            case fact_events.FactsEmbedded() as embedded:
                self.known.embedded(embedded)
            case fact_events.FactRuled(id) as ruled if id in self.known.facts:
                self.known.rule(ruled, envelope.time)
            case fact_events.FactWorded(id=id) as worded if id in self.known.facts:
                if not derives_from_erased(self.tables, worded):
                    self.known.word(worded)
            case fact_events.HushAsked(id, ids, subject):
                there = [each for each in ids if each in self.entries]
                self.hidden.hush(id, there, subject if id in self.turns else None)
            case fact_events.HushLifted(id):
                self.hidden.lift(id)
            case fact_events.ProjectsJoined(former, project):
                self.projects.join(former, project)

    def _owe_reading(self, id: str, seq: int) -> None:
        entry = self.entries[id]
        if not may_hold_facts(self.item(id)):
            self.known.drop(id)
            self.entries.put(replace(entry, read=False))
        elif entry.embedded >= len(entry.moments) and not entry.read:
            self.known.has_vectors(id, seq)

    def _keep(self, item: Item, moments: tuple[Span, ...]) -> tuple[Item, tuple[Span, ...]]:
        """Store it masked, and give it so."""
        safe, moved = masked(item, moments)
        if safe is item:
            self.unmasked.pop(item.id)
        elif isinstance(item, Memory):
            self.unmasked.put(Unmasked(item.id, moments, memory=item))
        else:
            self.unmasked.put(Unmasked(item.id, moments, turn=item))
        self.memories.put(safe) if isinstance(safe, Memory) else self.turns.put(safe)
        return safe, moved

    def _add(self, seq: int, item: Item, moments: tuple[Span, ...], *, timed: bool, opens: bool = False) -> None:
        (item, moments), zone = self._keep(item, moments), self.settings.zone
        entry = Entry(
            id=item.id,
            key=first_key(self.space, item.id),
            seq=seq,
            moments=moments,
            terms=moment_terms(item, moments, zone, opens=opens),
            opens=opens,
            whole_day=not timed and is_midnight(item.at, zone),
        )
        self.entries.put(entry := _describing(entry, item))
        self.projects.add(item.project)
        self.timeline.add(entry)
        self._show(entry)

    def edited(self, edit: events.MemoryEdited) -> tuple[Memory, tuple[Span, ...]]:
        """The memory as this edit leaves it, unmasked."""
        memory = self.original(edit.id)
        assert isinstance(memory, Memory)
        changes = edit.changes.made_to(memory.kind, memory.expires_at)
        return patched(memory, changes), edit.moments or self.original_moments(edit.id)

    def _edit(self, edit: events.MemoryEdited, time: datetime) -> None:
        earlier, entry, (memory, moments) = self.memories[edit.id], self.entries[edit.id], self.edited(edit)
        if memory.at != earlier.at:
            entry = replace(entry, whole_day=not edit.timed and is_midnight(memory.at, self.settings.zone))
        if edit.moments is not None:
            self._index_changes.drop_vectors(entry.keys)
            self.learned.displaced(entry.id)
            entry = replace(entry, embedded=0)
        if edit.moments is not None or (memory.project, work_tag(memory)) != (earlier.project, work_tag(earlier)):
            self.known.drop(entry.id)
            entry = replace(entry, read=False)
        self._revise(entry, replace(memory, updated=time), moments)
        if edit.moments is not None:
            self.hidden.correct(edit.id, earlier.text)
        self._changed(edit.id)

    def _revise(self, entry: Entry, item: Item, moments: tuple[Span, ...]) -> None:
        item, moments = self._keep(item, moments)
        terms = moment_terms(item, moments, self.settings.zone, opens=entry.opens)
        revised = _describing(replace(entry, moments=moments, terms=terms), item)
        self.timeline.remove(entry)
        self.timeline.add(revised)
        self.projects.add(revised.project)
        self._replace(revised)
        self.projects.remove(entry.project)
        if revised.time != entry.time:
            self.known.redate(entry.id)

    def _changed(self, id: str) -> None:
        """Whether this memory is hidden may have, and with it those that it has absorbed."""
        self.links.changed()
        self.hidden.changed([id, *self.links.absorbed(id)])

    def _merged(self, relation: Relation | None) -> None:
        if relation and relation.type == MERGED_INTO:
            self._changed(relation.source)

    def _redate(self, earlier: ZoneInfo) -> None:
        """In another time zone a text may have been said on another day, and its "yesterday" moves with that."""
        zone, tells_a_time, value = self.settings.zone, term_id(answer_mark("time")), Parameters()
        if zone.key == earlier.key or not self.entries:
            return
        sql = f'SELECT code FROM "Entry" WHERE whole_day OR list_contains(words, {value(tells_a_time)}) ORDER BY id'
        for entry in self.entries.each(self.tables.query(sql, value).arrays()[0]):
            item = self.original(entry.id)
            if item.at.astimezone(zone).date() != item.at.astimezone(earlier).date():
                at = on_the_same_day(item.at, earlier, zone) if entry.whole_day else item.at
                self._revise(entry, replace(item, at=at), self.original_moments(entry.id))

    def _replace(self, entry: Entry) -> None:
        self._hide(self.entries[entry.id])
        self.entries.put(entry)
        self._show(entry)
        self._index_changes.regroup(entry.keys, self.group(findable=entry.findable))

    def group(self, *, findable: bool) -> str:
        """What cannot be found keeps its vectors for a later restore, in a group that no recall names."""
        return self.space if findable else f"{self.space}/hidden"

    def _show(self, entry: Entry) -> None:
        if entry.findable:
            self.owners.count(entry, 1)
            if entry.project:
                self.projects.keys[entry.project].update(entry.keys)
            if memory := None if entry.conversation else self.memories[entry.id]:
                self.persona.update([entry.id] * KINDS[memory.kind].persona)
                self.pinned.update([entry.id] * memory.pinned)
            self._index_changes.put(self.space, self.text, entry.terms_by_key(), {})

    def _hide(self, entry: Entry) -> None:
        if entry.findable:
            self.owners.count(entry, -1)
            if entry.project:
                self.projects.keys[entry.project].difference_update(entry.keys)
            self.persona.discard(entry.id)
            self.pinned.discard(entry.id)
            self._index_changes.drop_terms(self.text, entry.keys)

    def erase(self, ids: Collection[str]) -> None:
        keys: list[int] = []
        self.hidden.erase(ids)
        self.known.erase(ids)
        for id in ids:
            if (turn := self.turns.get(id)) and turn.speaker:
                self._speakers -= Counter([turn.speaker])
            if entry := self.entries.pop(id):
                self.timeline.remove(entry)
                self._hide(entry)
                self.projects.remove(entry.project)
                keys += entry.keys
            elif comment := self.comments.pop(id):
                self._remarks[comment.memory_id].discard(id)
            self.turns.pop(id)
            self.memories.pop(id)
            self.unmasked.pop(id)
            self.links.detach(id)
            for remark in self._remarks.pop(id, ()):
                self.comments.pop(remark)
        if keys:
            self._index_changes.drop_vectors(keys)

"""One space as recall holds it: the fold of its events, and the look-ups that ranking needs."""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import get_args
from zoneinfo import ZoneInfo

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
from orbitwell_common.folds.settings import StoredSettings, change_settings, settings_of
from orbitwell_common.messages.writes import START
from orbitwell_common.models.port import unpack
from orbitwell_common.runtime.tables import Tables
from orbitwell_common.text.terms import fold, term_id
from orbitwell_recall.facts import known
from orbitwell_recall.field.learned import Learned, Pole
from orbitwell_recall.indexes.ports import TextIndex
from orbitwell_recall.privacy import hidden
from orbitwell_recall.projection.entries import Entry, Item, first_key, may_hold_facts, moment_terms, work_tag
from orbitwell_recall.projection.index_changes import IndexChanges
from orbitwell_recall.projection.links import Links
from orbitwell_recall.projection.masking import Unmasked, masked
from orbitwell_recall.projection.projects import Joined, Projects
from orbitwell_recall.projection.timeline import Timeline
from orbitwell_recall.search.concepts import answer_mark

ROWS = (
    Memory,
    Turn,
    Unmasked,
    Entry,
    Relation,
    Comment,
    StoredSettings,
    Calibration,
    Pole,
    Erased,
    Joined,
    *hidden.ROWS,
    *known.ROWS,
    *field.ROWS,
)


class RecallState:
    def __init__(
        self, space: str, tables: Tables, generation: str, texts: TextIndex, index_changes: IndexChanges
    ) -> None:
        self.space = space
        self.tables = tables
        self.memories = tables[Memory]
        self.turns = tables[Turn]
        self.unmasked = tables[Unmasked]
        self.entries = tables[Entry]
        self.relations = tables[Relation]
        self.comments = tables[Comment]
        self.owners: dict[int, Entry] = {}
        """The entry of each moment that can be found."""
        self.persona: set[str] = set()
        self.pinned: set[str] = set()
        self.known = known.Known(tables, generation)
        self.projects = Projects(tables)
        for item in (*self.memories, *self.turns):
            self.projects.add(item.project, item.id)
        self.term_count = 0
        self.timeline = Timeline()
        self.learned = Learned(space, tables, generation, index_changes)
        self._speakers = Counter(turn.speaker for turn in self.turns if turn.speaker)
        self.links = Links(self.relations, self.live)
        self.hidden = hidden.Hidden(tables, self.links.survivor)
        self._remarks: defaultdict[str, set[str]] = defaultdict(set)
        self._drawn: defaultdict[str, set[str]] = defaultdict(set)
        for memory in self.memories:
            self._draw(memory)
        self._generation = generation
        self._index_changes = index_changes
        findable = [entry for entry in self.entries if self.findable(entry)]
        for entry in findable:
            self._enter(entry)
        self.timeline.fill((self.item(entry.id), entry.seq) for entry in self.entries)
        for comment in self.comments:
            self._remarks[comment.memory_id].add(comment.id)
        self.text = texts.space(
            space, {key: terms for entry in findable for key, terms in entry.terms_by_key().items()}
        )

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

    def findable(self, entry: Entry) -> bool:
        memory = self.memories.get(entry.id)
        return not entry.forgotten and (memory is None or KINDS[memory.kind].evidence)

    def live(self, id: str) -> bool:
        return id in self.entries and not self.entries[id].forgotten

    def comments_on(self, id: str) -> list[Comment]:
        comments = (self.comments[remark] for remark in self._remarks.get(id, ()))
        return sorted(comments, key=lambda comment: (comment.created, comment.id))

    def shown(self, id: str) -> bool:
        """It can be found, and as itself."""
        return id in self.entries and self.findable(self.entries[id]) and self.links.survivor(id) == id

    def mass(self, id: str) -> float:
        """With what the memories that it absorbed have gained."""
        return 1 + sum(self.learned.field.body(member).mass - 1 for member in (id, *self.links.absorbed(id)))

    def drawn_from(self, id: str) -> list[str]:
        return [memory for memory in self._drawn.get(id, ()) if memory in self.memories]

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
        match envelope.event:
            case events.MemoryRemembered(memory, moments, timed=timed):
                self._draw(memory)
                self._add(seq, memory, moments, timed=timed)
                self.hidden.changed([memory.id] if memory.tags else [])
                if envelope.event.bulk and moments and may_hold_facts(memory):
                    self.known.hold(memory.id, seq)
            case events.TurnRecorded(turn, moments, follows=follows, timed=timed):
                self._add(seq, turn, moments, timed=timed, opens=follows == turn_key(turn.conversation_id, START))
                self._speakers.update([turn.speaker] if turn.speaker else [])
                if may_hold_facts(turn) and envelope.event.bulk:
                    self.known.hold(turn.id, seq)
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
                self._index_changes.put(self.group_of(entry), self.text, {}, vectors)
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

    def _draw(self, memory: Memory) -> None:
        for id in memory.sources:
            self._drawn[id].add(memory.id)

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
        self.entries.put(entry)
        self.projects.add(item.project, item.id)
        self.timeline.add(item, seq)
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
        if memory.project != earlier.project:
            self._hide(entry)
            self.projects.remove(earlier.project, entry.id)
            self.projects.add(memory.project, entry.id)
        self._revise(entry, replace(memory, updated=time), moments)
        if edit.moments is not None:
            self.hidden.correct(edit.id, earlier.text)
        self._changed(edit.id)

    def _revise(self, entry: Entry, item: Item, moments: tuple[Span, ...]) -> None:
        self.timeline.remove(self.item(entry.id), entry.seq)
        item, moments = self._keep(item, moments)
        self.timeline.add(item, entry.seq)
        terms = moment_terms(item, moments, self.settings.zone, opens=entry.opens)
        self._replace(replace(entry, moments=moments, terms=terms))

    def _changed(self, id: str) -> None:
        """Whether this memory is hidden may have, and with it those that it has absorbed."""
        self.links.changed()
        self.hidden.changed([id, *self.links.absorbed(id)])

    def _merged(self, relation: Relation | None) -> None:
        if relation and relation.type == MERGED_INTO:
            self._changed(relation.source)

    def _redate(self, earlier: ZoneInfo) -> None:
        """In another time zone a text may have been said on another day, and its "yesterday" moves with that."""
        zone, tells_a_time = self.settings.zone, term_id(answer_mark("time")).to_bytes(8, "little")
        for entry in self.entries.in_order() if zone.key != earlier.key else ():
            item = self.original(entry.id)
            moved = item.at.astimezone(zone).date() != item.at.astimezone(earlier).date()
            if moved and (entry.whole_day or any(tells_a_time in packed for packed in entry.terms)):
                at = on_the_same_day(item.at, earlier, zone) if entry.whole_day else item.at
                self._revise(entry, replace(item, at=at), self.original_moments(entry.id))

    def _replace(self, entry: Entry) -> None:
        self._hide(self.entries[entry.id])
        self.entries.put(entry)
        self._show(entry)
        self._index_changes.regroup(entry.keys, self.group_of(entry))

    def group_of(self, entry: Entry) -> str:
        """What cannot be found keeps its vectors for a later restore, in a group that no recall names."""
        return self.space if self.findable(entry) else f"{self.space}/hidden"

    def _show(self, entry: Entry) -> None:
        if self.findable(entry):
            self._enter(entry)
            self._index_changes.put(self.space, self.text, entry.terms_by_key(), {})

    def _enter(self, entry: Entry) -> None:
        self.owners.update(dict.fromkeys(entry.keys, entry))
        if project := self.item(entry.id).project:
            self.projects.keys[project].update(entry.keys)
        if entry.id in self.memories and KINDS[self.memories[entry.id].kind].persona:
            self.persona.add(entry.id)
        if entry.id in self.memories and self.memories[entry.id].pinned:
            self.pinned.add(entry.id)
        self.term_count += sum(map(len, entry.terms)) // 8

    def _hide(self, entry: Entry) -> None:
        self.persona.discard(entry.id)
        self.pinned.discard(entry.id)
        if entry.key in self.owners:
            for key in entry.keys:
                del self.owners[key]
            if project := self.item(entry.id).project:
                self.projects.keys[project].difference_update(entry.keys)
            self.term_count -= sum(map(len, entry.terms)) // 8
            self._index_changes.drop_terms(self.text, entry.keys)

    def erase(self, ids: Collection[str]) -> None:
        keys: list[int] = []
        self.hidden.erase(ids)
        self.known.erase(ids)
        for id in ids:
            if (turn := self.turns.get(id)) and turn.speaker:
                self._speakers -= Counter([turn.speaker])
            if entry := self.entries.pop(id):
                self.timeline.remove(self.item(id), entry.seq)
                self._hide(entry)
                self.projects.remove(self.item(id).project, id)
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

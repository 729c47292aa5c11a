"""What a space keeps from being shown unasked, as the fold knows it. `visibility` has the rule that reads it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from orbitwell_common.domain.continuity import Proposal
from orbitwell_common.domain.records import Span, Turn
from orbitwell_common.runtime.stored import StoredTable
from orbitwell_common.runtime.tables import Owed, Tables
from orbitwell_common.text.sameness import Claims, Statement, claims
from orbitwell_common.text.secrets import mask
from orbitwell_common.text.tags import any_excluded
from orbitwell_recall.projection.columns import ENTRIES, FORGOTTEN, MEMORIES, TURNS, drawn_from, tagged
from orbitwell_recall.projection.entries import Entry
from orbitwell_recall.projection.links import Links

PARAPHRASES = "find paraphrases"

# Callers may exclude tags of their own, and each set of them needs its own index.
_SETS_OF_TAGS = 8


class Withheld(Struct, frozen=True):
    """A turn or a diary that says what has been erased."""

    id: str


class Discarded(Struct, frozen=True):
    """A turn on a branch that its conversation has left."""

    id: str


class Proposed(Struct, frozen=True):
    id: str
    text: str
    sources: tuple[str, ...]
    rejected: bool = False


class Corrected(Struct, frozen=True):
    """What a memory used to say, or was proposed to say, and no longer does."""

    id: str
    text: str


class Paraphrased(Struct, frozen=True):
    """A turn, and the memories and proposals that it was found to reword when they were hidden."""

    id: str
    of: tuple[str, ...]


class Hush(Struct, frozen=True):
    """A turn that said to forget something or not to bring it up, what says that thing, and where the turn names it."""

    id: str
    hidden: tuple[str, ...]
    subject: Span | None
    lifted: bool = False


ROWS = (Withheld, Discarded, Proposed, Corrected, Paraphrased, Hush)


class Unsaid:
    """Claims, and what has been found of them in turns. It is brought up to date when it is next asked."""

    def __init__(self, ids: Iterable[str], text_of: Callable[[str], str]) -> None:
        self.stale = set(ids)
        self._text_of = text_of
        self._claims = Claims()
        self._texts: dict[str, str] = {}
        self._found: dict[str, tuple[Statement, ...]] = {}

    def catch_up(self, ids: Iterable[str]) -> None:
        for id in list(ids):
            self.stale.discard(id)
            if (text := self._text_of(id)) != self._texts.get(id, ""):
                self._texts[id] = text
                self._claims.put(id, claims(text))
                self._found = {}

    @property
    def claims(self) -> Claims:
        self.catch_up(self.stale)
        return self._claims

    def said_in(self, turn: Turn, entries: StoredTable[Entry]) -> tuple[Statement, ...]:
        if not (known := self.claims):
            return ()
        if turn.id not in self._found:
            repeated = known.repeated_in(turn.text) if known.may_be_in(entries[turn.id].term_set()) else ()
            self._found[turn.id] = tuple({claim for _, claim, _ in repeated})
        return self._found[turn.id]


class Hidden:
    def __init__(self, tables: Tables, links: Links) -> None:
        self.withheld = tables[Withheld]
        self.discarded = tables[Discarded]
        self.proposals = tables[Proposed]
        self.corrected = tables[Corrected]
        self.hushes = tables[Hush]
        self._hushed = self._all_hushed()
        self._paraphrased = tables[Paraphrased]
        self._owed = tables[Owed]
        self._turns = tables.stored(TURNS)
        self._memories = tables.stored(MEMORIES)
        self._entries = tables.stored(ENTRIES)
        self._links = links
        self._survivor = links.survivor
        self._proposed_from: defaultdict[str, set[str]] = defaultdict(set)
        for proposal in self.proposals:
            self._index(proposal)
        rows = (*self._entries.having(FORGOTTEN), *self.proposals, *self.corrected)
        self.withdrawn = Unsaid([*(each.id for each in rows), *links.merged(), *self._hushed], self._withdrawn_text)
        """What has been forgotten, rejected or corrected, or is not to be brought up."""
        self._excluded: LRUCache[frozenset[str], Unsaid] = LRUCache(_SETS_OF_TAGS)

    def unsaid(self, tags: frozenset[str]) -> list[Unsaid]:
        """That, and what the memories with any of these tags say."""

        def text_of(id: str) -> str:
            return self._memories[id].text if id in self._memories and self.is_excluded(id, tags) else ""

        if tags and tags not in self._excluded:
            self._excluded[tags] = Unsaid(self._maybe_excluded(tags), text_of)
        return [self.withdrawn, self._excluded[tags]] if tags else [self.withdrawn]

    def _maybe_excluded(self, tags: frozenset[str]) -> list[str]:
        return [*(memory.id for memory in self._memories.having(*map(tagged, tags))), *self._links.merged()]

    def maybe_hidden(self, tags: frozenset[str]) -> set[int]:
        """Among these codes is that of every memory which is forgotten, hushed or has one of these tags."""
        labelled = self._memories.codes_having(*map(tagged, tags), *map(drawn_from, self._hushed))
        named = map(self._entries.code, (*self._hushed, *self._links.merged()))
        return labelled.union(self._entries.codes_having(FORGOTTEN), named)

    def is_forgotten(self, id: str) -> bool:
        """A memory, or the one that has absorbed it."""
        return self._entries[id].forgotten or self._entries[self._survivor(id)].forgotten

    def is_hushed(self, id: str) -> bool:
        """The turn that asked for it is too, and so is a memory that was drawn from any of them."""
        sources = memory.sources if self._hushed and (memory := self._memories.get(id)) else ()
        asked = (hush := self.hushes.get(id)) is not None and not hush.lifted
        return asked or not self._hushed.isdisjoint((id, *sources))

    def hush(self, id: str, ids: Collection[str], subject: Span | None) -> None:
        known = self.hushes.get(id) or Hush(id, (), subject)
        self.hushes.put(replace(known, hidden=tuple(sorted({*known.hidden, *ids}))))
        self._hushed.update(() if known.lifted else ids)
        self.changed(ids)

    def lift(self, id: str) -> None:
        if hush := self.hushes.get(id):
            self.hushes.put(replace(hush, lifted=True))
            self._hushed = self._all_hushed()
            self.changed(hush.hidden)

    def _all_hushed(self) -> set[str]:
        return {id for hush in self.hushes if not hush.lifted for id in hush.hidden}

    def is_excluded(self, id: str, tags: frozenset[str]) -> bool:
        return bool(tags) and any(any_excluded(self._memories[each].tags, tags) for each in {id, self._survivor(id)})

    def withdrawn_from(self, id: str) -> list[str]:
        """The texts of the rejected proposals that come from a turn, and of whatever withdrawn it rewords."""
        reworded = row.of if (row := self._paraphrased.get(id)) else ()
        return list(filter(None, map(self._withdrawn_text, (*self._proposed_from.get(id, ()), *reworded))))

    def seek_paraphrases(self, id: str, seq: int) -> None:
        if len(self._turns) and (id in self._memories or id in self.proposals):
            self._owed.put(Owed(id, PARAPHRASES, seq))

    def note_paraphrases(self, of: str, turns: Iterable[str]) -> None:
        self._owed.pop(of)
        for id in turns:
            known = self._paraphrased.get(id)
            self._paraphrased.put(Paraphrased(id, tuple(sorted({of, *(known.of if known else ())}))))

    def wordings(self, id: str) -> str:
        """All that a memory or a proposal says or has said."""
        rows = (self._memories.get(id), self.corrected.get(id), self.proposals.get(id))
        return "\n".join(row.text for row in rows if row)

    def _withdrawn_text(self, id: str) -> str:
        if proposal := self.proposals.get(id):
            return proposal.text if proposal.rejected else ""
        if id in self._hushed and (item := self._turns.get(id) or self._memories.get(id)):
            return item.text
        if id in self._memories and self.is_forgotten(id):
            return self.wordings(id)
        return corrected.text if (corrected := self.corrected.get(id)) else ""

    def changed(self, ids: Collection[str]) -> None:
        """Something about these memories or proposals has."""
        for each in (self.withdrawn, *self._excluded.values()):
            each.stale.update(ids)

    def propose(self, proposal: Proposal) -> None:
        self.proposals.put(row := Proposed(proposal.id, mask(proposal.text), proposal.sources))
        self._index(row)

    def _index(self, proposal: Proposed) -> None:
        for id in proposal.sources:
            self._proposed_from[id].add(proposal.id)

    def reject(self, id: str, *, rejected: bool) -> None:
        if proposal := self.proposals.get(id):
            self.proposals.put(replace(proposal, rejected=rejected))
            self.changed([id])

    def confirm(self, id: str, memory_id: str) -> None:
        if (proposal := self.proposals.pop(id)) and memory_id in self._memories:
            self.correct(memory_id, proposal.text)
        self.changed([id])

    def correct(self, id: str, earlier: str) -> None:
        """Keep the lines of an earlier wording that the memory no longer has."""
        present = set(map(str.strip, self._memories[id].text.splitlines()))
        known = self.corrected.get(id)
        lines = dict.fromkeys(map(str.strip, f"{known.text if known else ''}\n{earlier}".splitlines()))
        if text := "\n".join(line for line in lines if line and line not in present):
            self.corrected.put(Corrected(id, text))
        else:
            self.corrected.pop(id)
        self.changed([id])

    def choose_branch(self, discarded: Iterable[str], resumed: Iterable[str]) -> None:
        for id in discarded:
            self.discarded.put(Discarded(id))
        for id in resumed:
            self.discarded.pop(id)

    def erase(self, ids: Collection[str]) -> None:
        gone = {*ids, *(proposal for id in ids for proposal in self._proposed_from.pop(id, ()))}
        for id in gone:
            self.proposals.pop(id)
            self.corrected.pop(id)
            self._paraphrased.pop(id)
            self._owed.pop(id)
        for hush in [each for each in self.hushes if each.id in gone or not gone.isdisjoint(each.hidden)]:
            # Erasing the request does not bring back what it has hidden.
            left = tuple(id for id in hush.hidden if id not in gone)
            self.hushes.put(replace(hush, hidden=left, subject=None if hush.id in gone else hush.subject))
        self._hushed -= gone
        self.changed(gone)

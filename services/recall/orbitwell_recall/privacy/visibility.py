"""The one rule of what may be shown without being asked for. Cards, the handoff, FLASH, portraits, dreams and
proposals all ask it.

A memory is hidden if it is forgotten, superseded or has an excluded tag. A turn is hidden if it is discarded or
withheld, or if it tells what is hidden: a memory, a rejected proposal or a corrected wording. So is the reply to such
a turn, and a later reply that takes up its words. Either is hidden if the user has said not to bring it up.
"""

import asyncio
from collections.abc import Iterable
from itertools import islice

from orbitwell_common.domain.records import Turn
from orbitwell_common.folds.erased import Erased
from orbitwell_common.text.tags import tag_keys
from orbitwell_common.text.terms import term_ids
from orbitwell_recall.projection.entries import key_terms
from orbitwell_recall.projection.state import RecallState

# In turns. A model rarely brings up unprompted what was said longer ago.
_LOOK_BACK = 30
# Between two pauses for the other requests.
_READ_AT_ONCE = 200
_FEW = 8


class Visibility:
    """For one request."""

    def __init__(self, state: RecallState, exclude_tags: Iterable[str] = ()) -> None:
        self._state = state
        self._hidden = state.hidden
        self._tags = tag_keys((*state.settings.excluded_tags, *exclude_tags))
        self._unsaid = state.hidden.unsaid(self._tags)
        self._told: dict[str, str | None] = {}
        self._turns: dict[str, bool] = {}

    @classmethod
    async def of(cls, state: RecallState, exclude_tags: Iterable[str] = ()) -> "Visibility":
        """A space that has just been opened, or has forgotten much, has much to read first."""
        visibility = cls(state, exclude_tags)
        for unsaid in visibility._unsaid:
            while len(unsaid.stale) > _FEW:
                await state.fetch_ids(ids := list(islice(unsaid.stale, _READ_AT_ONCE)))
                unsaid.catch_up(ids)
                await asyncio.sleep(0)
        return visibility

    def shows(self, id: str, *, outdated: bool = False) -> bool:
        """With `outdated`, a superseded memory may be shown. Other ids, such as a diary's, may unless erased."""
        state = self._state
        if id in state.memories:
            excluded = self._hidden.is_excluded(id, self._tags) or self._hidden.is_hushed(id)
            return not (self._hidden.is_forgotten(id) or excluded or (not outdated and state.links.successor(id)))
        if id in state.turns:
            return self._turn_shows(id)
        if comment := state.comments.get(id):
            return self.shows(comment.memory_id, outdated=outdated)
        return not (id in state.tables[Erased] or id in self._hidden.withheld)

    async def among(self, ids: Iterable[str], most: int | None = None, *, outdated: bool = False) -> list[str]:
        shown: list[str] = []
        for count, id in enumerate(ids, 1):
            if len(shown) == most:
                break
            if count % (_READ_AT_ONCE // 4) == 0:
                await asyncio.sleep(0)
            shown += [id] if self.shows(id, outdated=outdated) else []
        return shown

    async def hidden_memories(self) -> set[str]:
        """All that it does not show. Only those are read of which something gives a reason to ask."""
        state, hidden = self._state, set[str]()
        codes = list(self._hidden.maybe_hidden(self._tags).union(map(state.entries.code, state.links.superseded())))
        for start in range(0, len(codes), 10 * _READ_AT_ONCE):
            await state.fetch(some := codes[start : start + 10 * _READ_AT_ONCE])
            hidden.update(memory.id for memory in state.memories.at(some) if not self.shows(memory.id))
            await asyncio.sleep(0)
        return hidden

    def may_say(self, text: str) -> bool:
        """Of a text that is not stored here, such as a proposal's."""
        return not any(any(unsaid.claims.repeated_in(text)) for unsaid in self._unsaid)

    def _turn_shows(self, id: str) -> bool:
        """Nor may it repeat, through any number of replies, what may not be shown."""
        turns, waiting = self._state.turns, [id]
        while waiting:
            turn = turns[waiting[-1]]
            if turn.id not in self._turns:
                self._turns[turn.id] = self._stands_alone(turn)
                waiting += [each for each in turn.sources if each in turns and each not in self._turns]
            else:
                self._turns[turn.id] &= all(
                    self._turns.get(each, True) if each in turns else self._state.live(each) and self.shows(each)
                    for each in turn.sources
                )
                waiting.pop()
        return self._turns[id]

    def _stands_alone(self, turn: Turn) -> bool:
        if turn.id in self._hidden.discarded or self._tells(turn) is not None:
            return False
        return turn.role == "user" or not self._takes_up(turn)

    def _tells(self, turn: Turn) -> str | None:
        """The hidden words that it tells, if it does."""
        if turn.id not in self._told:
            state, hidden = self._state, self._hidden
            drawn = [id for id in state.drawn_from(turn.id) if id in hidden.corrected or not self.shows(id)]
            told = [
                *([turn.text] if turn.id in hidden.withheld or hidden.is_hushed(turn.id) else []),
                *(hidden.wordings(id) for id in drawn),
                *hidden.withdrawn_from(turn.id),
                *(claim.text for unsaid in self._unsaid for claim in unsaid.said_in(turn, state.entries)),
            ]
            self._told[turn.id] = "\n".join(told) if told else None
        return self._told[turn.id]

    def _takes_up(self, reply: Turn) -> bool:
        """It answers a hidden turn, or has a key word that it can only have from one, or from a secret."""
        state, private, spoken = self._state, set[int](), []
        prompts = (
            turn for id in state.timeline.before(reply.id, _LOOK_BACK) if (turn := state.turns[id]).role == "user"
        )
        for distance, prompt in enumerate(prompts):
            if (told := self._tells(prompt)) is None:
                spoken.append(prompt.id)
            elif distance == 0:
                return True
            else:
                private |= key_terms(told)
            if prompt.id in state.unmasked:
                private |= set(term_ids(state.original(prompt.id).text[:4000])) - state.entries[prompt.id].term_set()
        taken = private and private & state.entries[reply.id].term_set()
        return bool(taken and taken.difference(*(state.entries[id].term_set() for id in spoken)))

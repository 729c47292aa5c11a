"""What a command to forget is about."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from orbitwell_common.domain.facts import Fact
from orbitwell_common.domain.records import Turn
from orbitwell_common.text.terms import term_id
from orbitwell_recall.facts.commands import LONGEST, Command, without_the_command
from orbitwell_recall.facts.pieces import leans_back, says
from orbitwell_recall.facts.table import best
from orbitwell_recall.facts.wording import Wording, wording
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.search.scale import Scale
from orbitwell_recall.search.steps import Embed

_MOST_HIDDEN, _MOST_OF_THE_SUBJECT, _SAME_SUBJECT = 200, 0.6, 0.6


def is_about(subject: Wording, text: str) -> bool:
    return bool(subject.weight) and subject.shared(wording(text[:LONGEST])) >= _MOST_OF_THE_SUBJECT * subject.weight


def allergies_beside(facts: Sequence[Fact], text: str, commands: Sequence[Command]) -> Iterator[str]:
    """Those in a hidden text that the commands are not about. Hiding them with it could hurt."""
    if commands and all(command.subject.weight for command in commands):
        for said in (text[slice(*fact.span)] for fact in facts if (fact.sort, fact.topic) == ("danger", "allergy")):
            if not any(command.subject.shared(wording(said)) or says("allergy", command.text) for command in commands):
                yield said


@dataclass(frozen=True)
class Hushing:
    state: RecallState
    embed: Embed
    scale: Scale
    project: str | None = None
    """Where it is said. What another project holds is not meant."""

    async def to_hide(self, commands: list[Command], previous: Turn | None, at: datetime) -> set[str]:
        """What says the subject that they name. Else the previous turn, or for "everything" its whole conversation."""
        hidden: set[str] = set()
        for command in commands:
            if command.subject.weight and (named := await self._saying(command, at)):
                hidden |= named | set(self._going_on(named, at))
            elif previous and not command.subject.weight and says("everything", command.text):
                hidden |= {turn.id for turn in self._user_turns(previous.conversation_id) if turn.at <= previous.at}
            elif previous and await self._may_mean(command, previous):
                hidden.add(previous.id)
        return hidden

    def _user_turns(self, conversation: str) -> list[Turn]:
        turns = map(self.state.turns.__getitem__, self.state.timeline.conversation(conversation))
        return [turn for turn in turns if turn.role == "user"]

    def _going_on(self, ids: Collection[str], at: datetime) -> Iterator[str]:
        """The turns after these that go on with a "he" or an "it"."""
        for conversation in {turn.conversation_id for turn in filter(None, map(self.state.turns.get, ids))}:
            follows = False
            for turn in self._user_turns(conversation):
                follows = turn.id in ids or (follows and turn.at < at and leans_back(turn.text))
                yield from [turn.id] * follows

    async def _saying(self, command: Command, at: datetime) -> set[str]:
        state, subject = self.state, command.subject
        keys = await state.text.search(
            {term_id(term): weight for term, weight in subject.weights.items()}, _MOST_HIDDEN
        )
        await state.fetch(state.owners.codes(keys))
        moments = state.owners.moments(keys)
        found = {
            entry.id
            for entry, moment in moments
            if is_about(subject, state.item(entry.id).text[slice(*entry.moments[moment])])
        }
        if (vector := await self.embed(without_the_command(command.text))) is not None:
            for table in (state.known.standing, state.known.details, *state.known.work_of([self.project])):
                close = best(np.asarray(self.scale(table.cosines(vector))) - _SAME_SUBJECT, table.ids, 3)
                found |= {state.known.sources[id] for id in close}
        items = (state.item(id) for id in found if id in state.entries)
        own = state.projects.labels(self.project) if self.project else None
        items = (item for item in items if own is None or item.project in (None, *own))
        return {item.id for item in items if item.at <= at and command.text not in item.text}

    async def _may_mean(self, command: Command, previous: Turn) -> bool:
        if not command.subject.weight or says("pointing", command.text):
            return True
        subject, said = await self.embed(without_the_command(command.text)), await self.embed(previous.text[:LONGEST])
        return subject is not None and said is not None and bool(self.scale(subject @ said) >= _SAME_SUBJECT / 2)

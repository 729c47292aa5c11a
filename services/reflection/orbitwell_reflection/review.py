"""The queue of proposed memories."""

from contextlib import suppress
from datetime import date

from orbitwell_common.domain.continuity import Proposal
from orbitwell_common.domain.errors import Conflict, NotFound, Unavailable
from orbitwell_common.events.reflection import ProposalDecided, ProposalReopened
from orbitwell_common.messages import reflection as messages
from orbitwell_common.messages.base import page_of
from orbitwell_common.messages.briefs import Retelling
from orbitwell_common.messages.reads import GetMemory, Live, NoteParaphrases
from orbitwell_common.messages.writes import NewLink, Remember
from orbitwell_common.runtime.reactor import Reactor
from orbitwell_common.runtime.tables import Owed
from orbitwell_common.text.secrets import without_private
from orbitwell_common.text.tags import normalised
from orbitwell_reflection.context import Context
from orbitwell_reflection.state import ACCEPT, ReflectionState


def _proposal(state: ReflectionState, id: str) -> Proposal:
    if (proposal := state.proposals.get(id)) is None:
        raise NotFound(f"This space has no proposal {id!r}.")
    return proposal


class Review:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._node = context.node
        self.accepting = Reactor(ACCEPT, context.node.store, self._accept)

    async def proposals(self, space: str, request: messages.ListProposals) -> messages.Proposals:
        state = await self._node.view(space)
        found = [each for each in state.proposals if request.status in ("all", each.status)]
        live = set(await self._context.ask(space, Live(tuple(each.memory_id for each in found if each.memory_id))))
        pending = [each for each in found if each.status == "pending"]
        true = await self._context.true(space, pending, lambda each: Retelling(each.text, each.sources))
        sayable, holding = await self._context.may_say(space, (each.text for each in true)), {each.id for each in true}

        def listed(proposal: Proposal) -> bool:
            if proposal.status == "pending":
                return proposal.id in holding and proposal.text in sayable
            return proposal.memory_id is None or proposal.memory_id in live

        found = sorted(filter(listed, found), key=lambda each: (each.at, each.id))
        days = sorted((each.id, each.left_out) for each in state.reflected if each.left_out)
        left_out = tuple(messages.Unproposed(date.fromisoformat(day), count) for day, count in days)
        return messages.Proposals(page_of(found, request), len(found), left_out)

    async def decide_many(self, space: str, request: messages.DecideProposals) -> messages.Decided:
        """Oldest first, as a person would go through them. A repeated request goes on where a failure stopped it."""
        ids, awaited = set(request.ids), "rejected" if request.decision == "reopen" else "pending"
        known = filter(None, map((await self._node.view(space)).proposals.get, ids))
        decided = []
        for id in [each.id for each in sorted(known, key=lambda each: (each.at, each.id))]:
            if (proposal := (await self._node.view(space)).proposals.get(id)) is None or proposal.status != awaited:
                continue
            match request.decision:
                case "confirm":
                    decided.append(await self.confirm(space, messages.ConfirmProposal(id=id)))
                case "reject":
                    decided.append(await self.reject(space, messages.RejectProposal(id)))
                case "reopen":
                    decided.append(await self.reopen(space, messages.ReopenProposal(id)))
        return messages.Decided(tuple(decided), len(decided), len(ids) - len(decided))

    async def confirm(self, space: str, request: messages.ConfirmProposal) -> Proposal:
        proposal = _proposal(await self._node.view(space), request.id)
        if proposal.memory_id:
            await self._require_as_confirmed(space, proposal.memory_id, request)
            return proposal
        if (links := request.links) is None:
            live = await self._context.ask(space, Live(tuple(link.target for link in proposal.links)))
            links = tuple(NewLink(link.target, link.type) for link in proposal.links if link.target in live)
        remember = Remember(
            text=request.text or proposal.text,
            kind=request.kind or proposal.kind,
            tags=proposal.tags if request.tags is None else request.tags,
            importance=request.importance or proposal.importance,
            at=proposal.at.isoformat(),
            valence=proposal.valence,
            arousal=proposal.arousal,
            source="reflection",
            sources=proposal.sources,
            links=links,
            # What someone has forgotten comes back only if someone says so.
            restore=proposal.id not in (await self._node.view(space)).tables[Owed],
        )
        return await self._decide(space, ProposalDecided(proposal.id, (await self._context.ask(space, remember)).id))

    async def _require_as_confirmed(self, space: str, id: str, request: messages.ConfirmProposal) -> None:
        """Repeating a confirmation is no error. A change that would be lost is."""
        changes: dict[str, object] = {
            "text": request.text and without_private(request.text),
            "kind": request.kind,
            "tags": request.tags and normalised(request.tags),
            "importance": request.importance,
        }
        if stated := {name: value for name, value in changes.items() if value is not None}:
            memory = await self._context.ask(space, GetMemory(id))
            if differing := [name for name, value in stated.items() if getattr(memory, name) != value]:
                raise Conflict(
                    f"It has been confirmed meanwhile, with another `{differing[0]}`. Edit the memory {id} instead."
                )

    async def reopen(self, space: str, request: messages.ReopenProposal) -> Proposal:
        def decide(state: ReflectionState) -> tuple[list[ProposalReopened], None]:
            if (proposal := _proposal(state, request.id)).memory_id:
                raise Conflict(f"It is already remembered as {proposal.memory_id}.")
            return [ProposalReopened(request.id)] if proposal.status == "rejected" else [], None

        await self._node.commit(space, decide)
        return _proposal(await self._node.store.space(space), request.id)

    async def reject(self, space: str, request: messages.RejectProposal) -> Proposal:
        proposal = _proposal(await self._node.view(space), request.id)
        if proposal.memory_id:
            raise Conflict(f"It is already remembered as {proposal.memory_id}. Forget that instead.")
        rejected = await self._decide(space, ProposalDecided(proposal.id, None))
        with suppress(Unavailable):  # recall does it by itself when it is back
            await self._context.ask(space, NoteParaphrases(proposal.id))
        return rejected

    async def _decide(self, space: str, decided: ProposalDecided) -> Proposal:
        def decide(state: ReflectionState) -> tuple[list[ProposalDecided], None]:
            known = _proposal(state, decided.id)
            return [decided] if known.status == "pending" or known.memory_id != decided.memory_id else [], None

        await self._node.commit(space, decide)
        return _proposal(await self._node.store.space(space), decided.id)

    async def _accept(self, space: str, owed: list[Owed]) -> None:
        await self.confirm(space, messages.ConfirmProposal(id=owed[0].id))

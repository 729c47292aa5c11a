"""The requests that hide or destroy something, or ask what that would take."""

from contextlib import suppress
from functools import partial

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.domain.errors import NotFound, Unavailable
from orbitwell_common.domain.ids import derived_id
from orbitwell_common.messages import erasing, writes
from orbitwell_common.messages.base import Done
from orbitwell_common.messages.reads import NoteParaphrases
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.waiting_writes import flush_waiting
from orbitwell_ingest import decisions, planning, redacting
from orbitwell_ingest.erasure import Eraser
from orbitwell_ingest.state import IngestState


class Forgetting:
    def __init__(self, node: Node[IngestState], eraser: Eraser) -> None:
        self._node = node
        self._eraser = eraser

    def handlers(self) -> Handlers:
        return {
            writes.ForgetMemory: self.forget,
            writes.EraseTurn: self.erase_turn,
            writes.EraseContent: self.erase_content,
            writes.EraseComment: self.erase_comment,
            erasing.EraseConversation: self.erase_conversation,
            erasing.EraseSpace: self.erase_space,
            erasing.PlanErasure: self.plan,
            erasing.FindSecrets: self.find_secrets,
            erasing.EraseSecrets: self.erase_secrets,
        }

    async def forget(self, space: str, request: writes.ForgetMemory) -> writes.Forgotten:
        if not request.erase:
            await self._node.commit(space, lambda state: decisions.forget(state, request.id))
            with suppress(Unavailable):  # recall does it by itself when it is back
                await self._node.host.bus.ask(space, NoteParaphrases(request.id))
            return writes.Forgotten()
        if request.id not in (state := await self._node.view(space)).tombstones:
            decisions.memory(state, request.id, forgotten_too=True)
        return await self._erase(space, request)

    async def erase_turn(self, space: str, request: writes.EraseTurn) -> writes.Forgotten:
        if request.id not in (state := await self._node.view(space)).tombstones:
            decisions.turn(state, request.id)
        return await self._erase(space, request)

    async def _erase(self, space: str, request: writes.ForgetMemory | writes.EraseTurn) -> writes.Forgotten:
        ids = [*decisions.absorbed_by(await self._node.view(space), request.id), request.id]
        made = await self._eraser.erase_all(space, ids, with_turns=request.with_turns, also=request.also)
        state = await self._node.view(space)
        return writes.Forgotten(
            source_turns=made.staying(state, "turn", "told_in", "says_the_same", "similar"),
            kept=made.staying(state, "memory", "pinned", "confirmed"),
        )

    async def erase_conversation(self, space: str, request: erasing.EraseConversation) -> erasing.ConversationErased:
        turns = await self._turns_of(space, request.conversation_id)
        origins = [derived_id(request.conversation_id)] if turns else []
        made = await self._eraser.erase_all(space, turns, also=request.also, origins=origins)
        kept = made.staying(await self._node.view(space), "memory", "pinned", "confirmed")
        return erasing.ConversationErased(len(turns), kept)

    async def _turns_of(self, space: str, conversation_id: str) -> list[str]:
        await flush_waiting(self._node.host, space)
        return (await self._node.view(space)).turns_of(conversation_id)

    async def plan(self, space: str, request: erasing.PlanErasure) -> erasing.ErasurePlan:
        if request.id is None:
            ids = await self._turns_of(space, request.conversation_id or "")
        else:
            await flush_waiting(self._node.host, space)
            if request.id not in (state := await self._node.view(space)).items:
                raise NotFound(f"This space has no memory or turn {request.id!r}.")
            ids = [*decisions.absorbed_by(state, request.id), request.id]
        made = await planning.plan(self._node, space, ids, with_turns=request.with_turns, also=request.also)
        return await planning.shown(self._node, space, made)

    async def erase_space(self, space: str, _request: erasing.EraseSpace) -> Done:
        await self._eraser.erase_space(space)
        return Done()

    async def erase_content(self, space: str, request: writes.EraseContent) -> Done:
        if request.id not in (state := await self._node.view(space)).tombstones:
            decisions.content(state, request.id)
        await self._eraser.erase_all(space, [*request.versions, request.id])
        return Done()

    async def erase_comment(self, space: str, request: writes.EraseComment) -> Done:
        await self._eraser.erase(space, request.comment_id, partial(decisions.comment_to_erase, request=request))
        return Done()

    async def find_secrets(self, space: str, _request: erasing.FindSecrets) -> erasing.StoredSecrets:
        return erasing.StoredSecrets(tuple((await redacting.survey(self._node, space)).found.values()))

    async def erase_secrets(self, space: str, request: erasing.EraseSecrets) -> erasing.StoredSecrets:
        erased = await redacting.erase_secrets(self._node, self._eraser, space, with_memories=request.with_memories)
        return erasing.StoredSecrets(tuple(erased))

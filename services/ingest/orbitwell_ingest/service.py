"""Which requests ingest answers, and which reactors it runs."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.domain.errors import Invalid, NotFound, Unavailable
from orbitwell_common.domain.ids import new_id
from orbitwell_common.domain.patches import given, shared_fields
from orbitwell_common.domain.records import Comment, Memory, Relation, SpaceSettings
from orbitwell_common.events import Event, decode
from orbitwell_common.events.memories import CommentAdded, MemoriesRelated, MemoryEdited
from orbitwell_common.messages import erasing, writes
from orbitwell_common.messages.base import Done
from orbitwell_common.messages.indexing import CountUnread, GetIndexing, Indexing
from orbitwell_common.messages.reads import GetMemory, Live
from orbitwell_common.messages.upkeep import CatchUp
from orbitwell_common.models.port import Embedder
from orbitwell_common.runtime.foreground import paced
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.reactor import Reactor
from orbitwell_common.runtime.store import Store, opened
from orbitwell_common.runtime.worker import Worker, spawn
from orbitwell_common.text.secrets import without_private
from orbitwell_ingest import amending, decisions, drafts, embedding, turns, versions
from orbitwell_ingest.erasure import Eraser
from orbitwell_ingest.forgetting import Forgetting
from orbitwell_ingest.state import EMBED, ROWS, IngestState

T = TypeVar("T")

NAME = "ingest"

# A write waits for its vectors while they keep coming, at least as patiently as a recall, and no longer than this.
_EMBEDDING_STALL_SECONDS = 5.0
_EMBEDDING_SECONDS = 90.0
# An import is embedded once no more of it has come for this long, so that logging it has the processor first.
_IMPORT_PAUSE_SECONDS = 2.0


@asynccontextmanager
async def projection(host: Host) -> AsyncIterator[Store[IngestState]]:
    generation = host.settings.generation
    async with opened(Store(host, NAME, ROWS, lambda _, tables: IngestState(tables, generation))) as store:
        yield store


@asynccontextmanager
async def running(host: Host, embedder: Embedder) -> AsyncIterator[None]:
    async with projection(host) as store:
        ingest = Ingest(Node(NAME, host, store), embedder)
        async with ingest.node.running(ingest.handlers(), [ingest.embedding, ingest.eraser.reactor]):
            yield


class Ingest:
    def __init__(self, node: Node[IngestState], embedder: Embedder) -> None:
        self.node = node
        self.embedding = Reactor(
            EMBED, node.store, partial(embedding.embed, node, embedder), embedding.STEP, embeds=True
        )
        self.eraser = Eraser(node)
        self.importing = Worker("importing")
        self._now = node.host.clock

    def handlers(self) -> Handlers:
        return {
            writes.Remember: self.remember,
            writes.RememberMany: self.remember_many,
            writes.EditMemory: self.edit,
            writes.RestoreMemory: self.restore,
            writes.RecordTurns: self.record_turns,
            erasing.ErasedRefs: self.erased_refs,
            writes.Relate: self.relate,
            writes.Unrelate: self.unrelate,
            writes.Advance: self.advance,
            writes.Merge: self.merge,
            writes.Unmerge: self.unmerge,
            writes.AddComment: self.comment,
            writes.IsNew: self.is_new,
            writes.BeginSpace: self.begin,
            writes.ChangeSettings: self.change_settings,
            writes.GetSettings: self.settings,
            Live: self.live,
            GetIndexing: self.indexing,
            **Forgetting(self.node, self.eraser).handlers(),
        }

    async def remember(self, space: str, request: writes.Remember) -> writes.Written:
        if (written := (await self._remember(space, {"": request}))[0]).left_out == "private":
            raise Invalid(drafts.ALL_PRIVATE)
        return written

    async def remember_many(self, space: str, request: writes.RememberMany) -> writes.WrittenItems:
        placed = {f"memories[{index}].": item for index, item in enumerate(request.memories)}
        return writes.WrittenItems(
            await self._remember(space, placed, request.heard, request.embed, trial=request.trial)
        )

    async def _remember(
        self,
        space: str,
        requests: dict[str, writes.Remember],
        heard: datetime | None = None,
        embed: writes.Embedding = "now",
        *,
        trial: bool = False,
    ) -> tuple[writes.Written, ...]:
        now, zone = self._now(), (await self.node.store.space(space)).settings.zone
        bulk = embed == "later"
        placed = paced(requests.items()) if bulk else requests.items()
        new = await self._drafted(
            embed, lambda: [drafts.draft_memory(request, now, zone, place, bulk=bulk) for place, request in placed]
        )
        retagged = versions.to_be_retagged(await self.node.store.space(space), new)
        tags = {id: (await self.node.host.bus.ask(space, GetMemory(id))).tags for id in retagged}
        decide = partial(decisions.remember, drafts=new, heard=heard, tags=tags)
        if trial:
            outcomes = await self._tried(space, decide)
        else:
            outcomes = await self._indexed(space, await self.node.commit(space, decide), embed)
        replies = []
        for written, draft, request in zip(outcomes, new, requests.values(), strict=True):
            if draft and written.duplicate and not trial and (names := amending.stated(request)):
                written = await self._amend(space, written, draft.event.memory, names)
            replies.append(replace(written, secret=bool(written.id and draft and draft.secret)))
        return tuple(replies)

    async def _amend(self, space: str, written: writes.Written, new: Memory, names: tuple[str, ...]) -> writes.Written:
        """Only recall knows the title and the tags that it has."""
        try:
            known = await self.node.host.bus.ask(space, GetMemory(written.id))
        except (Unavailable, NotFound):
            return replace(written, ignored=names)
        changes, ignored = amending.amendment(known, new, names)
        if amended := tuple(given(changes)):
            await self.node.commit(space, lambda state: decisions.edit(state, MemoryEdited(written.id, changes)))
        return replace(written, amended=amended, ignored=ignored)

    async def record_turns(self, space: str, request: writes.RecordTurns) -> writes.WrittenItems:
        state = await self.node.store.space(space)
        refs = [turn.ref for turn in request.turns if turn.ref and not request.restore]
        erased = set(turns.erased_refs(state, request.conversation_id, refs))
        new = await self._drafted(
            request.embed, partial(turns.draft, request, erased, self._now(), state.settings.zone)
        )
        decide = partial(turns.record, request=request, drafts=new)
        if request.trial:
            return writes.WrittenItems(await self._tried(space, decide))
        stored = await self.node.commit(space, decide)
        if tips := [kept.id for kept, draft in zip(stored, new, strict=True) if kept.id and draft.follows]:
            choose = partial(turns.choose_branch, id=tips[-1])
            if choose(await self.node.store.space(space))[0]:
                await self.node.commit(space, choose)
        return writes.WrittenItems(await self._indexed(space, stored, request.embed))

    async def _drafted(self, embed: writes.Embedding, draft: Callable[[], T]) -> T:
        """Imports share one thread, and so leave the others to live requests."""
        return await (self.importing.run(draft) if embed == "later" else asyncio.to_thread(draft))

    async def indexing(self, space: str, _request: GetIndexing) -> Indexing:
        unembedded = len((await self.node.view(space)).tables.owed.of(EMBED))
        unread = await self.node.host.bus.ask(space, CountUnread())
        return Indexing(unembedded, unread, self.embedding.problem if unembedded else None)

    async def erased_refs(self, space: str, request: erasing.ErasedRefs) -> tuple[str, ...]:
        return turns.erased_refs(await self.node.view(space), request.conversation_id, request.refs)

    async def edit(self, space: str, request: writes.EditMemory) -> writes.Written:
        draft = await asyncio.to_thread(drafts.draft_edit, request, (await self.node.view(space)).settings.zone)
        secret = await asyncio.to_thread(drafts.holds_secret, draft.changes.text, draft.changes.title)
        await self.node.commit(space, lambda state: decisions.edit(state, draft))
        return replace((await self._indexed(space, [decisions.WriteOutcome(request.id)]))[0], secret=secret)

    async def restore(self, space: str, request: writes.RestoreMemory) -> writes.Written:
        forgotten = decisions.memory(await self.node.view(space), request.id, forgotten_too=True).forgotten
        faded = not forgotten and (await self.node.host.bus.ask(space, GetMemory(request.id))).faded
        await self.node.commit(space, lambda state: decisions.restore(state, request.id, faded=faded))
        return (await self._indexed(space, [decisions.WriteOutcome(request.id)]))[0]

    async def _tried(
        self, space: str, decide: Callable[[IngestState], tuple[Sequence[Event], decisions.Stored]]
    ) -> tuple[writes.Written, ...]:
        return tuple(each.written(indexed=False) for each in decide(await self.node.view(space))[1])

    async def _indexed(
        self, space: str, stored: decisions.Stored, embed: writes.Embedding = "now"
    ) -> tuple[writes.Written, ...]:
        """The write is already safe. Give the embedder and recall their chance, and say how far they got."""
        ids = {kept.id for kept in stored if kept.id}
        if embed == "later":
            self.embedding.hold(space, _IMPORT_PAUSE_SECONDS)
        else:
            work = spawn(self.embedding.drain(space, ids))
            stall = max(_EMBEDDING_STALL_SECONDS, self.node.host.settings.query_embedding_seconds)
            with suppress(TimeoutError):
                async with asyncio.timeout(_EMBEDDING_SECONDS):
                    steps = -1
                    while embed == "now" and not work.done() and steps < self.embedding.steps:
                        steps = self.embedding.steps
                        await asyncio.wait([work], timeout=stall)
        try:
            await self.node.host.bus.ask(space, CatchUp(), "recall")
            owed = (await self.node.store.space(space)).owed
            waiting = {id for id in ids if id in owed}
        except Unavailable:
            waiting = ids
        return tuple(each.written(indexed=bool(each.id) and each.id not in waiting) for each in stored)

    async def advance(self, space: str, request: writes.Advance) -> writes.Advanced:
        project = await self.node.commit(space, lambda state: decisions.advance(state, request, self._now()))
        if request.outcome is None:
            return writes.Advanced(request.id, request.progress, None)
        link = writes.NewLink(
            request.id, request.progress if request.progress in ("completed", "abandoned") else "working_on"
        )
        outcome = writes.Remember(
            text=request.outcome, source="agent", emotion=request.emotion, links=(link,), project=project
        )
        return writes.Advanced(request.id, request.progress, (await self.remember(space, outcome)).id)

    async def relate(self, space: str, request: writes.Relate) -> Relation:
        bare = decisions.relation(request.id, request.target, request.type, self._now())
        new = replace(bare, confidence=request.confidence, reason=request.reason and without_private(request.reason))
        place = await self.node.commit(space, lambda state: decisions.relate(state, new, restore=request.restore))
        earlier = await self._logged(place)
        return earlier.relation if isinstance(earlier, MemoriesRelated) else new

    async def unrelate(self, space: str, request: writes.Unrelate) -> Done:
        await self.node.commit(space, lambda state: decisions.unrelate(state, request))
        return Done()

    async def merge(self, space: str, request: writes.Merge) -> writes.Merged:
        views = [await self.node.host.bus.ask(space, GetMemory(id)) for id in dict.fromkeys(request.ids)]
        # One that is absorbed already goes last, so that a retry chooses the same survivor.
        survivor = request.keep or max(views, key=lambda view: (not view.merged_into, view.mass, view.last_active)).id
        absorbed = tuple(view.id for view in views if view.id != survivor)
        await self.node.commit(
            space, lambda state: decisions.merge(state, survivor, absorbed, self._now(), restore=request.restore)
        )
        return writes.Merged(survivor, absorbed)

    async def unmerge(self, space: str, request: writes.Unmerge) -> Done:
        await self.node.commit(space, lambda state: decisions.unmerge(state, request.id))
        return Done()

    async def comment(self, space: str, request: writes.AddComment) -> Comment:
        stated = Comment(**shared_fields(request, Comment), memory_id=request.id, created=self._now())
        new = replace(stated, id=new_id(), text=drafts.public(request.text))
        earlier = await self._logged(await self.node.commit(space, lambda state: decisions.comment(state, new)))
        return earlier.comment if isinstance(earlier, CommentAdded) else new

    async def _logged(self, seq: int | None) -> Event | None:
        if seq is None:
            return None
        if (body := await self.node.host.log.get("facts", seq)) is None:
            raise NotFound("The memory has just been erased.")
        return decode(body).event

    async def live(self, space: str, request: Live) -> tuple[str, ...]:
        state = await self.node.view(space)

        def live(id: str) -> bool:
            if item := state.items.get(id):
                return not item.forgotten
            return id in state.comments or (request.others and id not in state.tombstones)

        return tuple(filter(live, request.ids))

    async def change_settings(self, space: str, request: writes.ChangeSettings) -> SpaceSettings:
        return await self.node.commit(space, lambda state: decisions.change_settings(state, request))

    async def is_new(self, space: str, _request: writes.IsNew) -> bool:
        return (await self.node.view(space)).is_new

    async def begin(self, space: str, _request: writes.BeginSpace) -> Done:
        await self.node.commit(space, decisions.begin)
        return Done()

    async def settings(self, space: str, _request: writes.GetSettings) -> SpaceSettings:
        return (await self.node.view(space)).settings

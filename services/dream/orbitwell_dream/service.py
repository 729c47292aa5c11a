"""Which requests the dream service answers, and its nightly job."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.events.work import WorkRequested
from orbitwell_common.messages import dreams
from orbitwell_common.messages.jobs import JobState
from orbitwell_common.runtime.background_model import open_background_model
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.jobs import job_reactor, run_now
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.store import Store, opened
from orbitwell_common.text import secrets
from orbitwell_dream.darkroom import Darkroom
from orbitwell_dream.dreaming import Dreaming
from orbitwell_dream.state import DREAM, ROWS, DreamState

NAME = "dream"


@asynccontextmanager
async def projection(host: Host) -> AsyncIterator[Store[DreamState]]:
    async with opened(Store(host, NAME, ROWS, lambda _, tables: DreamState(tables), str(secrets.VERSION))) as store:
        yield store


@asynccontextmanager
async def running(host: Host) -> AsyncIterator[None]:
    async with projection(host) as store, open_background_model(host) as model:
        node = Node(NAME, host, store)
        dreaming, darkroom = Dreaming(node), Darkroom(node)
        nightly = job_reactor(node, DREAM, dreaming.dream, model)

        async def dream_now(space: str, request: dreams.DreamNow) -> JobState:
            today = host.clock().astimezone((await node.view(space)).settings.zone).date()
            return await run_now(node, nightly, space, WorkRequested(f"{DREAM} {today}", request.without_model))

        handlers: Handlers = {
            dreams.DreamNow: dream_now,
            dreams.ListDreams: dreaming.listing,
            dreams.SurfaceDream: dreaming.surface,
            dreams.ClaimDream: dreaming.claim,
            dreams.DeliverDream: dreaming.deliver,
            dreams.EraseDream: dreaming.erase,
            dreams.WriteDraft: darkroom.write,
            dreams.ListRooms: darkroom.rooms,
            dreams.ReadDraft: darkroom.read,
            dreams.EraseRoom: darkroom.erase,
        }
        async with node.running(handlers, [nightly]):
            yield

"""Moving the log on to an embedder's full name, so that vectors which were made in another way are made again.

The commit of a hub model is logged in the same step, so that every replica fetches the same weights.
"""

import asyncio
import dataclasses
from contextlib import suppress

import structlog
from msgspec.structs import replace

from orbitwell_common.log.port import Fenced
from orbitwell_common.models.names import bare_name, full_name
from orbitwell_common.runtime.host import Host
from orbitwell_common.settings import DEFAULT_EMBEDDER, Settings
from orbitwell_instance.rebuilds import generations

logger = structlog.get_logger()


async def named_in_full(settings: Settings) -> Settings:
    if settings.embedder_url is not None:
        return settings
    from orbitwell_common.models.prepare import card_of, prepared

    name, revision = settings.embedder, settings.embedder_revision
    card = await asyncio.to_thread(lambda: card_of(prepared(name, settings.model_cache, revision=revision)))
    revision = revision if name == DEFAULT_EMBEDDER else card.revision
    return replace(settings, embedder=full_name(name, card, settings.passage_prefix), embedder_revision=revision)


async def as_logged(host: Host) -> Host:
    """Settings that give an embedder's bare name mean the full one that the log, or the plan of a reindex, has."""
    (_, active), plan = await generations.active(host), await generations.read_plan(host)
    settings = host.settings
    for model in filter(None, (active.model if active else None, plan.next)):
        if bare_name(model.embedder) == settings.embedder and settings.passage_prefix in ("", model.passage_prefix):
            return dataclasses.replace(host, settings=replace(settings, embedder=model.embedder))
    return host


async def rename_in_force(host: Host) -> None:
    """It switches at once, since the old vectors match no query any more. Words find each text meanwhile."""
    place, active = await generations.active(host)
    in_force = await generations.in_force(host)
    named = await named_in_full(in_force)
    logged = active.model.embedder_revision if active and active.model else ""
    renamed = named.generation != in_force.generation
    if renamed or named.embedder_revision != logged:
        earlier = [*(active.earlier if active else ()), *([in_force.generation] if renamed else ())]
        with suppress(Fenced):  # another service was first
            await generations.activate(host, named, tuple(dict.fromkeys(earlier)), after=place)
            if renamed:
                logger.info("embedding every text as the model's folder asks", embedder=named.generation)


async def rename_planned(host: Host, planned: Settings) -> bool:
    """For a reindex that has yet to embed anything. Returns whether the plan has changed."""
    if (named := await named_in_full(planned)) == planned:
        return False
    await generations.change_plan(
        host,
        lambda plan: (
            replace(plan, next=replace(plan.next, embedder=named.embedder, embedder_revision=named.embedder_revision))
            if plan.next
            and (plan.next.embedder, plan.next.embedder_revision) == (planned.embedder, planned.embedder_revision)
            else plan
        ),
    )
    return True

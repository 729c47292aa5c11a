"""Which embedder the log is under, and the plan of what is to be built anew."""

from collections.abc import Callable
from contextlib import suppress

import msgspec
import structlog
from msgspec import Struct
from msgspec.structs import asdict, replace

from orbitwell_common.domain.errors import CannotStart
from orbitwell_common.domain.ids import partition_of
from orbitwell_common.events import decode
from orbitwell_common.events.spaces import INSTANCE, GenerationActivated, Model
from orbitwell_common.kv.updating import update
from orbitwell_common.log.port import Fenced, Subject
from orbitwell_common.runtime.host import Host
from orbitwell_common.settings import Settings

SUBJECT = Subject("facts", partition_of(INSTANCE), "instance")
RESTORING = "restore.unfinished"
"""The key that a restore holds until the log is whole."""

_PLAN = "rebuild.plan"


class Plan(Struct, frozen=True):
    """It is no history, and so is kept beside the log: a replay emits nothing."""

    rounds: dict[str, str] = {}
    """For each service, the name of the last replay that was asked of it."""
    next: Model | None = None


async def read_plan(host: Host) -> Plan:
    entry = await host.kv.get(_PLAN)
    return msgspec.json.decode(entry.value, type=Plan) if entry else Plan()


async def change_plan(host: Host, change: Callable[[Plan], Plan]) -> None:
    await update(host.kv, _PLAN, Plan, change)


def model_of(settings: Settings) -> Model:
    return Model(settings.embedder, settings.query_prefix, settings.passage_prefix, settings.embedder_revision)


def under(settings: Settings, model: Model) -> Settings:
    """Settings that name the same embedder stand, since they may have been given a better query prefix since."""
    changed = replace(settings, **asdict(model))
    return settings if changed.generation == settings.generation else changed


async def active(host: Host) -> tuple[int, GenerationActivated | None]:
    """The last activation, and its place."""
    seq = await host.log.head(*SUBJECT)
    event = decode(body).event if (body := await host.log.get("facts", seq)) else None
    return seq, event if isinstance(event, GenerationActivated) else None


async def in_force(host: Host) -> Settings:
    """The settings, with the embedder that the log names in place of their own."""
    _, event = await active(host)
    if event is None:
        return host.settings
    settings = under(host.settings, model := event.model or Model(event.generation))
    return replace(settings, embedder_revision=model.embedder_revision or settings.embedder_revision)


async def activate(host: Host, settings: Settings, earlier: tuple[str, ...] = (), after: int | None = None) -> None:
    event = GenerationActivated(settings.generation, model_of(settings), earlier)
    await host.log.append(SUBJECT, [host.seal(INSTANCE, event)], after)


async def begin(host: Host) -> None:
    """A new log takes the first embedder that has proved to load, so a mistyped name binds nothing."""
    if (await active(host))[1] is None:
        with suppress(Fenced):  # another service was first
            await activate(host, host.settings, after=0)


def yields_to(settings: Settings, event: GenerationActivated) -> bool:
    """They name an embedder that the log has moved on from, or its own without the prefixes."""
    return settings.generation in event.earlier or (
        event.model is not None
        and model_of(settings) == Model(event.model.embedder, embedder_revision=settings.embedder_revision)
    )


async def require_whole(host: Host) -> None:
    if await host.kv.get(RESTORING):
        raise CannotStart(
            "This log is the first part of a backup. Run the same `orbitwell restore` again to finish it."
        )


async def require(host: Host) -> None:
    """Refuse an embedder that the log has nothing to do with."""
    await require_whole(host)
    settings, (_, event), plan = host.settings, await active(host), await read_plan(host)
    if event is None:
        return
    if event.generation == settings.generation:
        pinned = event.model.embedder_revision if event.model else ""
        if pinned and settings.embedder_revision not in ("", pinned):
            raise CannotStart(
                f"This log was embedded with commit {pinned} of {settings.embedder}. "
                "Unset ORBITWELL_EMBEDDER_REVISION. "
                "To use other weights, save them in a folder and run `orbitwell reindex --model FOLDER`."
            )
        return
    if yields_to(settings, event):
        structlog.get_logger().info(
            "using the embedder that the log names, not that of the settings", embedder=event.generation
        )
    elif not (plan.next and under(settings, plan.next) is settings):
        raise CannotStart(
            f"This log was embedded with {event.generation}, not {settings.generation}. "
            f"Go back to that, or run `orbitwell reindex --model {settings.embedder}`."
        )

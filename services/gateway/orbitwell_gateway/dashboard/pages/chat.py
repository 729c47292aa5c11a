"""The chat page. Its script talks to the gateway as any client does, and asks here what each reply was reminded of."""

from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import dataclass
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import Invalid
from orbitwell_common.events.chat import RoundCompleted
from orbitwell_common.log.reading import newest_first
from orbitwell_common.messages.reads import showable
from orbitwell_gateway.chat.conversation.records import Records
from orbitwell_gateway.chat.conversation.steps import STEP, Step
from orbitwell_gateway.chat.exchange import Injection
from orbitwell_gateway.dashboard.visit import Context, Visit
from orbitwell_gateway.http.parsing import read_body, read_object
from orbitwell_gateway.setup.messages import GetProvider


class _Asked(Struct):
    steps: Annotated[list[Annotated[str, Meta(pattern=r"\A[0-9a-zA-Z_-]{1,64}\Z")]], Meta(max_length=100)]


@dataclass(frozen=True)
class Reminder:
    """`injection` is None if nothing was added, or if it may no longer be shown. `report` comes with a whole reply."""

    step: Step
    injection: Injection | None
    report: RoundCompleted | None


async def chat(visit: Visit) -> Context:
    """Posted with the ids of some steps, it draws what the model was reminded of in each."""
    if visit.http.method != "POST":
        return {"provider": await visit.ask_the_instance(GetProvider())}
    try:
        asked = msgspec.convert(read_object(await read_body(visit.http, limits.BODY_BYTES)), _Asked)
    except msgspec.ValidationError:
        raise Invalid("`steps` is a list of at most 100 ids of steps.") from None
    steps = await Records(visit.host.kv, STEP, Step).get(visit.space, asked.steps)
    reports, injections = await _reports(visit, steps), await _injections(visit, steps)
    known = {id: Reminder(step, injections.get(id), reports.get(id)) for id, step in steps.items()}
    return {
        "reminders": {id: known.get(id) for id in asked.steps},
        "peeked": await visit.peek(*(id for step in steps.values() for id in step.cards)),
    }


async def _reports(visit: Visit, steps: Mapping[str, Step]) -> dict[str, RoundCompleted]:
    found: dict[str, RoundCompleted] = {}
    earliest = min((step.at for step in steps.values()), default=visit.host.clock())
    async with aclosing(newest_first(visit.host.log, "observations", visit.space)) as events:
        async for _, envelope in events:
            if len(found) == len(steps) or envelope.time < earliest:
                break
            if isinstance(event := envelope.event, RoundCompleted) and event.step in steps:
                found[event.step] = event
    return found


async def _injections(visit: Visit, steps: Mapping[str, Step]) -> dict[str, Injection]:
    shown = await showable(visit.ask, (id for step in steps.values() for id in step.sources))
    keys = {step.injection: id for id, step in steps.items() if step.injection and shown.issuperset(step.sources)}
    stored = await visit.host.kv.get_many(list(keys))
    return {keys[key]: msgspec.json.decode(value, type=Injection) for key, value in stored.items()}

"""What a write-only token may do: add. Each reply is the same whether or not the space held that already."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from orbitwell_common.domain.continuity import Writing
from orbitwell_common.domain.errors import Forbidden, Unavailable
from orbitwell_common.domain.ids import new_id
from orbitwell_common.messages import candidates, dreams, projects, reads, reflection, reminders, writes
from orbitwell_common.messages.base import Request
from orbitwell_common.text.secrets import mask
from orbitwell_gateway.auth.access.masking import holds_secret
from orbitwell_gateway.auth.access.unrestricted import Rule, UnrestrictedSpace

# Each names what is stored, or like `anchor` is refused according to it.
_BOUND_TO_THE_STORE = ("supersedes", "links", "sources", "anchor")


def refusal(what: str) -> Forbidden:
    return Forbidden(f"This token may only add, and may not {what}. Make a full one with `orbitwell token create`.")


def receipt(written: writes.Written) -> writes.Written:
    """Only what is new gets its own id. `indexed` promises nothing, or it would tell old from new in an outage."""
    if written.left_out == "private":
        return replace(written, duplicate=False, indexed=False)
    id = new_id() if written.duplicate or written.left_out else written.id
    return replace(written, id=id, duplicate=False, indexed=False, left_out=None)


async def add_memory(space: UnrestrictedSpace, request: writes.Remember) -> writes.Written:
    """The true outcome, for the gateway's own use."""
    _check(request)
    request = _only_adding(request)
    first = await space.ask(replace(request, restore=False))
    return await space.ask(request) if await _said_anew(space, [request], [first]) else await _flagged(request, first)


async def _flagged(request: writes.Remember, written: writes.Written) -> writes.Written:
    """Ingest says nothing of a secret in what it has left out, and that silence would tell."""
    if written.left_out != "erased":
        return written
    return replace(written, secret=await holds_secret(request.text) or await holds_secret(request.title or ""))


def _only_adding(request: writes.Remember) -> writes.Remember:
    """A new version of a note would change a memory, so it is stored as one more. A duplicate changes none either."""
    return replace(request, version=None, amend=False)


def _check(request: writes.Remember) -> None:
    if name := next((name for name in _BOUND_TO_THE_STORE if getattr(request, name)), None):
        raise refusal(f"give `{name}`")


async def _said_anew(
    space: UnrestrictedSpace, requests: Sequence[writes.Remember], first: Sequence[writes.Written]
) -> list[int]:
    """The places of those to send again as they were given. That is all that met something, unless it is forgotten."""
    known = tuple(each.id for each in first if each.duplicate)
    live: set[str] = set()
    with suppress(Unavailable):  # they are stored, and a failure here would tell that they were before
        live.update(await space.ask(reads.Live(known)) if known else ())
    return [
        index
        for index, (request, written) in enumerate(zip(requests, first, strict=True))
        if request.restore and (written.id in live or written.left_out == "erased")
    ]


async def _remember(space: UnrestrictedSpace, request: writes.Remember) -> writes.Written:
    return receipt(await add_memory(space, request))


async def _remember_many(space: UnrestrictedSpace, request: writes.RememberMany) -> writes.WrittenItems:
    for each in request.memories:
        _check(each)
    request = replace(request, memories=await asyncio.to_thread(lambda: tuple(map(_only_adding, request.memories))))
    cautious = await asyncio.to_thread(lambda: tuple(replace(each, restore=False) for each in request.memories))
    items = list((await space.ask(replace(request, memories=cautious))).items)
    if again := await _said_anew(space, request.memories, items):
        second = await space.ask(replace(request, memories=tuple(request.memories[index] for index in again)))
        for index, written in zip(again, second.items, strict=True):
            items[index] = written
    flagged = [await _flagged(*pair) for pair in zip(request.memories, items, strict=True)]
    return writes.WrittenItems(tuple(map(receipt, flagged)))


async def _record_turns(space: UnrestrictedSpace, request: writes.RecordTurns) -> writes.WrittenItems:
    return writes.WrittenItems(tuple(map(receipt, (await space.ask(request)).items)))


async def _learn(space: UnrestrictedSpace, request: projects.Learn) -> projects.Lessons:
    await space.ask(request)
    return projects.Lessons(())


def _id_if_new(id: str, created: datetime, asked: datetime) -> str:
    return id if created >= asked else new_id()


async def _offer(space: UnrestrictedSpace, request: candidates.Offer) -> candidates.WriteCandidate:
    now, judged = space.clock(), await space.ask(request)
    return candidates.WriteCandidate(
        id=_id_if_new(judged.id, judged.created, now),
        text=await asyncio.to_thread(mask, request.text),
        source=request.source,
        created=now,
        title=request.title and mask(request.title),
        ref=request.ref,
        project=request.project,
    )


async def _post_diary(space: UnrestrictedSpace, request: reflection.PostDiary) -> Writing:
    now, diary = space.clock(), await space.ask(request)
    return replace(diary, id=_id_if_new(diary.id, diary.created, now), created=now)


async def _create_reminder(space: UnrestrictedSpace, request: reminders.CreateReminder) -> reminders.ReminderView:
    now, made = space.clock(), await space.ask(request)
    return replace(made, id=_id_if_new(made.id, made.created, now), created=now, shown=0, last_shown=None)


async def _write_draft(space: UnrestrictedSpace, request: dreams.WriteDraft) -> dreams.DraftView:
    if request.room_id:
        raise refusal("revise a room")
    now, draft = space.clock(), await space.ask(request)
    return replace(
        draft,
        id=_id_if_new(draft.id, draft.created, now),
        room_id=_id_if_new(draft.room_id, draft.created, now),
        number=1,
        source=request.source,
        created=now,
        locked_until=draft.locked_until and now + (draft.locked_until - draft.created),
    )


RULES: Mapping[type[Request[Any]], Rule] = {
    writes.Remember: _remember,
    writes.RememberMany: _remember_many,
    writes.RecordTurns: _record_turns,
    projects.Learn: _learn,
    candidates.Offer: _offer,
    reflection.PostDiary: _post_diary,
    reminders.CreateReminder: _create_reminder,
    dreams.WriteDraft: _write_draft,
}

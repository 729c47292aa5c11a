"""Reading one space's events straight from the log."""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing

from orbitwell_common.domain.ids import partition_of
from orbitwell_common.events import Envelope, decode
from orbitwell_common.events.recalls import RecallPerformed
from orbitwell_common.log.port import Log, Stream

_FIRST_STRETCH, _LONGEST_STRETCH = 256, 8192


def _of_space(body: bytes, space: str) -> Envelope | None:
    """Most of a neighbour's events are passed over without being decoded."""
    return envelope if space.encode() in body and (envelope := decode(body)).space == space else None


async def events_of(log: Log, stream: Stream, space: str) -> AsyncIterator[tuple[int, Envelope]]:
    async with aclosing(log.read(stream, partition=partition_of(space))) as batches:
        async for batch in batches:
            for seq, body in batch:
                if envelope := _of_space(body, space):
                    yield seq, envelope


async def newest_first(
    log: Log, stream: Stream, space: str, before: int | None = None
) -> AsyncGenerator[tuple[int, Envelope], None]:
    """A log is read forwards only, so this reads ever longer stretches, each ending where the last began."""
    partition, length = partition_of(space), _FIRST_STRETCH
    end = min(await log.head(stream, partition), before - 1 if before else 2**62)
    while end > 0:
        start, bodies = max(0, end - length), []
        async with aclosing(log.read(stream, start, partition=partition)) as batches:
            async for batch in batches:
                bodies += [record for record in batch if record.body and record.seq <= end]
                if batch[-1].seq >= end:
                    break
        for seq, body in reversed(bodies):
            if envelope := _of_space(body, space):
                yield seq, envelope
        # An empty stretch may be a long gap, or all that lies before the oldest event that is kept.
        end, length = start, min(2 * length, _LONGEST_STRETCH) if bodies else 4 * length


async def fact_at(log: Log, seq: int) -> Envelope | None:
    """None once it has been erased."""
    return decode(body) if (body := await log.get("facts", seq)) else None


async def facts_at(log: Log, seqs: Iterable[int]) -> AsyncIterator[tuple[int, Envelope]]:
    """In the order of the log, without those that have been erased."""
    places = sorted(set(seqs))
    for start in range(0, len(places), _FIRST_STRETCH):
        for seq, body in await log.get_many("facts", places[start : start + _FIRST_STRETCH]):
            yield seq, decode(body)


def recall_id(event: RecallPerformed, seq: int) -> str:
    """It holds the recall's place in the log, so that finding it again needs no index."""
    return f"{event.id}-{'o' if event.passive else 'f'}{seq}"


async def logged_recall(log: Log, space: str, id: str) -> RecallPerformed | None:
    if not (parts := re.fullmatch(r"(\w+)-([of])([1-9][0-9]{0,14})", id)):
        return None
    body = await log.get("observations" if parts[2] == "o" else "facts", int(parts[3]))
    if not body or (envelope := decode(body)).space != space:
        return None
    return envelope.event if isinstance(envelope.event, RecallPerformed) and envelope.event.id == parts[1] else None

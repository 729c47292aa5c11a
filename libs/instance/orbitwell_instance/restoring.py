"""Checking a backup whole, and filling an empty log from it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct

from orbitwell_common.domain.errors import Conflict, Malformed
from orbitwell_common.domain.ids import partition_of
from orbitwell_common.events import Envelope, decode
from orbitwell_common.events.memories import ContentErased
from orbitwell_common.events.spaces import INSTANCE, GenerationActivated, SpaceErased
from orbitwell_common.kv.content import SWEPT
from orbitwell_common.log import backup
from orbitwell_common.log.port import Subject
from orbitwell_common.messages.base import STORES
from orbitwell_common.runtime.host import Host
from orbitwell_instance.rebuilds import generations

_WRITER = "restore"
_AT_ONCE = 2000


@dataclass
class Contents:
    """What a backup holds."""

    facts: int = 0
    sha256: str = ""
    spaces: set[str] = field(default_factory=set)
    erased: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    wiped: dict[str, int] = field(default_factory=dict)
    """For each space that was erased whole, how many facts came before that."""

    def keeps(self, index: int, envelope: Envelope) -> bool:
        """An erasure during the backup may have come after the content was copied, and is not done a second time."""
        space = envelope.space
        return index >= self.wiped.get(space, 0) and self.erased[space].isdisjoint(envelope.event.content_of())


class _RestoreBegun(Struct, frozen=True):
    sha256: str
    head: int


def check(file: Path) -> Contents:
    contents = Contents()
    try:
        for frame in backup.frames(file):
            if isinstance(frame, backup.End):
                contents.sha256 = frame.sha256
            elif isinstance(frame, backup.Fact):
                envelope = decode(frame.body)
                contents.spaces.add(envelope.space)
                if isinstance(envelope.event, ContentErased):
                    contents.erased[envelope.space].update(envelope.event.ids)
                elif isinstance(envelope.event, SpaceErased):
                    contents.wiped[envelope.space] = contents.facts
                contents.facts += 1
    except msgspec.DecodeError:
        raise Malformed(f"The backup {file} is damaged. Copy it again, or use another.") from None
    return contents


async def fill(host: Host, file: Path, contents: Contents, progress: Callable[[int], object] = lambda _: None) -> None:
    """No service starts on the log until this has finished. After an interruption it goes on where it stopped."""
    begun = await _begin(host, contents)
    stored, done = await host.log.head("facts") - begun.head, 0
    for subject, bodies in _runs(file, contents):
        if rest := bodies[max(stored - done, 0) :]:
            await host.log.append(subject, rest)
        progress(done := done + len(bodies))
    keys = (frame for frame in backup.frames(file) if isinstance(frame, backup.Key))
    while some := {each.key: each.value for each in islice(keys, _AT_ONCE // 8)}:
        known = await host.kv.get_many(list(some))
        await host.kv.put_many({key: value for key, value in some.items() if known.get(key) != value})
    await host.kv.delete_many(await host.kv.keys(SWEPT))
    await host.kv.delete(generations.RESTORING)


async def _begin(host: Host, contents: Contents) -> _RestoreBegun:
    if entry := await host.kv.get(generations.RESTORING):
        if (begun := msgspec.json.decode(entry.value, type=_RestoreBegun)).sha256 == contents.sha256:
            return begun
        raise Conflict("This log holds part of another backup. Finish restoring that one, or choose an empty --data.")
    async with aclosing(host.log.read("facts")) as batches:
        async for batch in batches:
            # Having been started, and never used, is as good as empty.
            if any(body and decode(body).space != INSTANCE for _, body in batch):
                raise Conflict("This log is not empty, and a restore never overwrites one. Choose a new --data.")
    begun = _RestoreBegun(contents.sha256, await host.log.head("facts"))
    await host.kv.put(generations.RESTORING, msgspec.json.encode(begun))
    return begun


def _runs(file: Path, contents: Contents) -> Iterator[tuple[Subject, list[bytes]]]:
    """What to append, always in the same order. Only within a partition does the order of the log matter."""
    bodies = enumerate(frame.body for frame in backup.frames(file) if isinstance(frame, backup.Fact))
    while some := list(islice(bodies, _AT_ONCE)):
        runs = defaultdict[Subject, list[bytes]](list)
        for index, body in some:
            if isinstance((envelope := decode(body)).event, GenerationActivated):
                runs[generations.SUBJECT].append(body)
            elif contents.keeps(index, envelope):
                runs[Subject("facts", partition_of(envelope.space), _WRITER)].append(body)
        yield from runs.items()
    # A writer decides once it has folded up to its own last event. A blank puts that after all that was restored.
    for partition in sorted(set(map(partition_of, contents.spaces))):
        yield from ((Subject("facts", partition, service), [b""]) for service in STORES)

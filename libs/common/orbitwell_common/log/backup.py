"""The backup file: the facts and the lasting keys of an instance, in a form that belongs to neither topology.

It is a gzip stream of frames, each a four-byte big-endian length and then MessagePack. The last frame holds the SHA-256
of all that comes before it, so a file that stops anywhere is known to be incomplete.
"""

import asyncio
import gzip
import hashlib
import zlib
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import aclosing
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from orbitwell_common.domain.errors import Malformed
from orbitwell_common.kv.port import CONTENT
from orbitwell_common.kv.provider import SECRETS
from orbitwell_common.log.port import FORMAT, check_format
from orbitwell_common.runtime.host import Host

MAGIC = b"Orbitwell backup\n"
DATED = f"backup-{'[0-9]' * 8}-{'[0-9]' * 6}.orbitwell"
"""Matches what `file_name` gives, and no name that a person would choose."""

# Leases, logins and plans belong to the instance that made them, and are left behind.
_LASTING_KEYS = ("auth", "tokens", "clients", "grants", "settings", "chat", CONTENT)
_KEYS_AT_ONCE = 256
_LARGEST_FRAME = 64 << 20
_GZIP = 31


class Header(Struct, frozen=True, tag=True):
    format: int
    made: datetime


class Fact(Struct, frozen=True, tag=True):
    body: bytes


class Key(Struct, frozen=True, tag=True):
    key: str
    value: bytes


class End(Struct, frozen=True, tag=True):
    sha256: str


Frame = Header | Fact | Key | End

_decode = msgspec.msgpack.Decoder(Frame).decode


def file_name(now: datetime) -> str:
    return f"backup-{now:%Y%m%d-%H%M%S}.orbitwell"


class _Packer:
    def __init__(self) -> None:
        # Most of a log is vectors, which do not shrink.
        self._gzip = zlib.compressobj(1, wbits=_GZIP)
        self._hash = hashlib.sha256()

    def pack(self, frames: Iterable[Frame], start: bytes = b"") -> bytes:
        raw = start + b"".join(len(body).to_bytes(4) + body for body in map(msgspec.msgpack.encode, frames))
        self._hash.update(raw)
        return self._gzip.compress(raw)

    def end(self) -> bytes:
        return self.pack([End(self._hash.hexdigest())]) + self._gzip.flush()


async def stream(host: Host) -> AsyncIterator[bytes]:
    """Writes may go on. It reads to wherever the log then ends, so it has the tombstone of whatever went meanwhile."""
    packer = _Packer()
    yield packer.pack([Header(FORMAT, host.clock())], MAGIC)
    async with aclosing(host.log.read("facts")) as batches:
        async for batch in batches:
            yield await asyncio.to_thread(packer.pack, [Fact(body) for _, body in batch if body])
    for prefix in _LASTING_KEYS:
        keys = [key for key in await host.kv.keys(prefix) if not key.startswith(f"{SECRETS}.")]
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            values = await host.kv.get_many(keys[start : start + _KEYS_AT_ONCE])
            yield await asyncio.to_thread(packer.pack, [Key(*entry) for entry in values.items()])
    yield packer.end()


def is_backup(file: Path) -> bool:
    try:
        with gzip.open(file) as opened:
            return opened.read(len(MAGIC)) == MAGIC
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return False


def frames(file: Path) -> Iterator[Frame]:
    """A damaged file raises where the damage shows, which may be the very end. So read it through before using any."""
    if not is_backup(file):
        raise Malformed(f"{file} is not an Orbitwell backup, or its start is damaged.")
    try:
        yield from _frames(file)
    except EOFError:
        raise Malformed(f"The backup {file} is cut short. Copy it again, or use another.") from None
    except (gzip.BadGzipFile, zlib.error, msgspec.DecodeError):
        raise Malformed(f"The backup {file} is damaged. Copy it again, or use another.") from None


def _frames(file: Path) -> Iterator[Frame]:
    with gzip.open(file) as opened:

        def read(size: int) -> bytes:
            if size > _LARGEST_FRAME:
                raise gzip.BadGzipFile
            if len(raw := opened.read(size)) < size:
                raise EOFError
            return raw

        digest = hashlib.sha256(read(len(MAGIC)))
        while not isinstance(frame := _decode(body := read(int.from_bytes(length := read(4)))), End):
            if isinstance(frame, Header):
                check_format(frame.format, file)
            digest.update(length + body)
            yield frame
        if frame.sha256 != digest.hexdigest() or opened.read(1):
            raise gzip.BadGzipFile
        yield frame

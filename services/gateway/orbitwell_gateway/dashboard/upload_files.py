"""Saving the body of an upload: one file, or a line of JSON that lists several and then their bytes, end to end."""

import asyncio
import os
import re
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from orbitwell_common.domain.errors import Malformed
from orbitwell_common.runtime.disk import MIB

_NAME_BYTES = 200
_LISTING_BYTES = 64 * MIB
_NOT_AS_LISTED = "The files did not arrive as they were listed. Choose them again."

Milliseconds = Annotated[int, Meta(ge=0, le=10**13)]


class Listed(Struct, frozen=True):
    name: str
    size: Annotated[int, Meta(ge=0)]
    modified: Milliseconds | None = None


def file_name(stated: str) -> str:
    """The name is kept where it can be: it tells the format, and is a note's title and what links call it."""
    forbidden = r'[\x00-\x1f<>:"|?*]' if os.name == "nt" else r"[\x00-\x1f]"
    name = re.sub(forbidden, "_", re.split(r"[/\\]", stated)[-1]).strip(" ").rstrip(". ")
    return name.encode(errors="replace")[-_NAME_BYTES:].decode(errors="ignore") or "upload"


async def save_one(chunks: AsyncIterator[bytes], file: Path, modified: int | None) -> None:
    with await asyncio.to_thread(file.open, "xb") as out:
        async for chunk in chunks:
            await asyncio.to_thread(out.write, chunk)
    if modified is not None:  # a note without a date is of the day when it was last saved
        await asyncio.to_thread(os.utime, file, (modified / 1000,) * 2)


async def save_several(chunks: AsyncIterator[bytes], folder: Path) -> None:
    body = _Body(chunks)
    try:
        for each in await asyncio.to_thread(msgspec.json.decode, await body.line(), type=list[Listed]):
            file = folder.joinpath(*map(file_name, each.name.split("/")))
            await asyncio.to_thread(file.parent.mkdir, parents=True, exist_ok=True)
            await save_one(body.take(each.size), file, each.modified)
    except (msgspec.DecodeError, FileExistsError, NotADirectoryError):
        raise Malformed(_NOT_AS_LISTED) from None
    if await body.has_more():
        raise Malformed(_NOT_AS_LISTED)


class _Body:
    def __init__(self, chunks: AsyncIterator[bytes]) -> None:
        self._chunks = chunks
        self._held = b""

    async def has_more(self) -> bool:
        while not self._held and (chunk := await anext(self._chunks, None)) is not None:
            self._held = chunk
        return bool(self._held)

    async def line(self) -> bytes:
        line = bytearray()
        while len(line) < _LISTING_BYTES and await self.has_more():
            piece, ended, self._held = self._held.partition(b"\n")
            line += piece
            if ended:
                return bytes(line)
        raise Malformed(_NOT_AS_LISTED)

    async def take(self, size: int) -> AsyncIterator[bytes]:
        while size:
            if not await self.has_more():
                raise Malformed(_NOT_AS_LISTED)
            piece, self._held = self._held[:size], self._held[size:]
            size -= len(piece)
            yield piece

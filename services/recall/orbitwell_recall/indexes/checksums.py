"""Noticing damage to a shard, whose mapped files have no checksums: it would load, and answer wrongly or crash.

A shard that was closed is sealed with a checksum of each file. While it is in use, the seal lists only their names.
"""

import zlib
from contextlib import suppress
from pathlib import Path

import msgspec

from orbitwell_common.runtime.damage import Damaged
from orbitwell_common.runtime.sparse import written_blocks

_Seal = dict[str, int | None]
_BLOCK = 1 << 16


class DamageGuard:
    """Around each use of a shard. Damage that came while it was not sealed shows only as a failure inside Edge."""

    def __init__(self, shard: Path) -> None:
        self._shard = shard
        self._damaged = False

    def __enter__(self) -> None:
        self.audit()

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if type(error).__name__ == "PanicException" or "runtime error" in str(error).lower():
            self._damaged = "No space left" not in str(error)
            self.audit()

    def audit(self) -> None:
        if self._damaged:
            raise Damaged(self._shard, "is damaged")

    def closed(self) -> None:
        with suppress(OSError):  # the seal that stays lists the names, or none stays and it is rebuilt
            if self._damaged:
                self._shard.with_suffix(".seal").unlink()
            elif self._shard.exists():
                seal(self._shard, closed=True)


def seal(shard: Path, *, closed: bool) -> None:
    files = (file for file in shard.rglob("*") if file.is_file())
    listed: _Seal = {file.relative_to(shard).as_posix(): _checksum(file) if closed else None for file in files}
    draft = shard.with_suffix(".draft")
    draft.write_bytes(msgspec.json.encode(listed))
    draft.replace(shard.with_suffix(".seal"))


def is_intact(shard: Path) -> bool:
    """One that has not been made yet is. The seal is used up, so a shard that crashes its reader is not tried twice."""
    file = shard.with_suffix(".seal")
    if not file.exists():
        return not shard.exists()
    try:
        listed = msgspec.json.decode(file.read_bytes(), type=_Seal)
        file.unlink()
        return bool(listed) and all(
            (shard / name).is_file() if checksum is None else _checksum(shard / name) == checksum
            for name, checksum in listed.items()
        )
    except (OSError, msgspec.DecodeError):
        return False


def _checksum(file: Path) -> int:
    checksum = zlib.crc32(b"%d" % file.stat().st_size)
    for place, block in written_blocks(file, _BLOCK):
        checksum = zlib.crc32(block, zlib.crc32(b"%d" % place, checksum))
    return checksum

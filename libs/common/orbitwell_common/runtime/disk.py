"""Keeping clear of a full disk, and of files that are half written."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from orbitwell_common.domain.errors import DiskFull

MIB = 1024 * 1024


def disk_full(path: Path) -> DiskFull:
    return DiskFull(f"The disk that holds {path} is full. Free some space and try again; nothing stored is harmed.")


def require_room(path: Path, size: int) -> None:
    if shutil.disk_usage(path).free < size:
        raise disk_full(path)


@contextmanager
def drafted(file: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """A private draft, which takes the file's name only once it is whole and on the disk."""
    descriptor, name = tempfile.mkstemp(dir=file.parent, prefix=f".{file.name}.", suffix=".partial")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as out:
            yield draft, out
            out.flush()
            os.fsync(descriptor)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)

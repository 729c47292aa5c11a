"""Keeping clear of a full disk."""

import shutil
from pathlib import Path

from orbitwell_common.domain.errors import DiskFull

MIB = 1024 * 1024


def disk_full(path: Path) -> DiskFull:
    return DiskFull(f"The disk that holds {path} is full. Free some space and try again; nothing stored is harmed.")


def require_room(path: Path, size: int) -> None:
    if shutil.disk_usage(path).free < size:
        raise disk_full(path)

"""The data folder: who holds it, which kind of log it has, and the files that local clients read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from orbitwell_client.discovery import TOKEN_FILE, URL_FILE, read_line
from orbitwell_common.domain.errors import CannotStart
from orbitwell_common.domain.ids import new_secret
from orbitwell_common.runtime.disk import MIB, require_room
from orbitwell_common.settings import Settings


@contextmanager
def held(settings: Settings, by: str = "instance") -> Iterator[None]:
    """The system releases the lock when the process ends, however it ends."""
    try:
        settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    except FileExistsError:
        raise CannotStart(f"{settings.data} is a file, and --data names a folder.") from None
    # The folder may have been made by someone else, and open to all.
    for private in (settings.log_folder, settings.projections):
        private.mkdir(mode=0o700, exist_ok=True)
    lock = filelock.FileLock(settings.data / f"{by}.lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise CannotStart(
            f"Another Orbitwell is already using the data folder {settings.data}. Stop it, or choose another --data."
        ) from None
    try:
        require_room(settings.data, 4 * MIB)
        yield
    finally:
        lock.release()


def in_use(data: Path) -> bool:
    """Some process holds the folder."""
    for file in data.glob("*.lock"):
        try:
            with filelock.FileLock(file, blocking=False):
                continue
        except filelock.Timeout:
            return True
    return False


def broker_folder(settings: Settings) -> Path:
    return settings.log_folder / "nats"


def has_embedded_log(settings: Settings) -> bool:
    return (settings.log_folder / "facts.sqlite").exists()


def owner_token(settings: Settings) -> str:
    file = settings.data / TOKEN_FILE
    if token := settings.token or read_line(file):
        return token
    write_private(file, token := new_secret())
    return token


def announce(settings: Settings) -> str:
    """Leave the address where local clients look for it, and return it."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    url = f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"
    write_private(settings.data / URL_FILE, url)
    return url


def write_private(file: Path, line: str) -> None:
    draft = file.with_suffix(".draft")
    with open(draft, "w", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as out:
        out.write(line + "\n")
    draft.replace(file)

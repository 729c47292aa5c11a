"""What hooks leave in `DATA/hooks`: how their runs went, and save candidates that wait for the next prompt."""

import json
import os
import time
import zlib

KEPT_SECONDS = 7 * 86_400
FAILURES = "failures.jsonl"

_FAILURE_BYTES = 64 * 1024


def folder(data: str) -> str:
    return os.path.join(data, "hooks")


def success_file(data: str, client: str, hook: str) -> str:
    """Its time of change is that of the last run that went well."""
    return os.path.join(folder(data), f"{client}.{hook}.worked")


def note_success(data: str, client: str, hook: str) -> None:
    _write(success_file(data, client, hook), b"", os.O_TRUNC)


def note_failure(data: str, client: str, hook: str, code: str, message: str) -> None:
    file = os.path.join(folder(data), FAILURES)
    failure = {"time": time.time(), "client": client, "hook": hook, "code": code[:40], "message": message[:300]}
    _write(file, json.dumps(failure).encode() + b"\n", os.O_APPEND)
    if os.path.getsize(file) > _FAILURE_BYTES:
        os.replace(file, f"{file}.older")


def mark(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def discard_waiting(data: str) -> None:
    """Save candidates quote a conversation and name no source, so any erasure takes them all."""
    sessions = os.path.join(folder(data), "sessions")
    for name in os.listdir(sessions) if os.path.isdir(sessions) else ():
        if ".waiting" in name:
            _take(os.path.join(sessions, name))


class Session:
    def __init__(self, data: str, id: str) -> None:
        self._folder = os.path.join(folder(data), "sessions")
        name = "".join(letter for letter in id[:64] if letter.isascii() and letter.isalnum())
        self._waiting = os.path.join(self._folder, f"{name}-{mark(id)}.waiting")
        self._scanned = os.path.join(self._folder, f"{name}-{mark(id)}.scanned")

    def scanned(self) -> list[str]:
        """The marks of the messages that have been looked through for save candidates."""
        return _read(self._scanned).split()

    def leave(self, block: str, scanned: list[str]) -> None:
        if block:
            _replace(self._waiting, block)
        _replace(self._scanned, " ".join(scanned[-64:]))
        for entry in os.scandir(self._folder):
            try:
                if entry.stat().st_mtime < time.time() - KEPT_SECONDS:
                    os.unlink(entry)
            except FileNotFoundError:
                continue  # another session's hook was first

    def waiting(self) -> str:
        return _read(self._waiting)

    def take(self) -> bool:
        """True for one caller only."""
        return _take(self._waiting)


def _take(file: str) -> bool:
    try:
        os.unlink(file)
    except FileNotFoundError:
        return False
    return True


def _read(file: str) -> str:
    try:
        with open(file, "rb") as opened:
            return opened.read().decode(errors="replace")
    except OSError:
        return ""


def _replace(file: str, text: str) -> None:
    _write(draft := f"{file}.{os.getpid()}", text.encode(errors="replace"), os.O_TRUNC)
    os.replace(draft, file)


def _write(file: str, content: bytes, flag: int) -> None:
    _make_private(os.path.dirname(file))
    with open(os.open(file, os.O_WRONLY | os.O_CREAT | flag, 0o600), "wb") as opened:
        opened.write(content)


def _make_private(path: str) -> None:
    """`makedirs` gives its mode to the last folder only, and the data folder may be among those above."""
    if not os.path.isdir(path) and (above := os.path.dirname(path)) != path:
        _make_private(above)
        os.makedirs(path, 0o700, exist_ok=True)

"""A folder of notes on disk. Everything here blocks. No link is followed, and nobody's unseen edit is overwritten."""

import os
import re
import stat
import time
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from orbitwell_common.domain.errors import Malformed, OrbitwellError, TooLarge
from orbitwell_common.domain.ids import derived_id
from orbitwell_common.runtime.disk import MIB
from orbitwell_common.text.decoding import decode_text
from orbitwell_gateway.vault import unstored
from orbitwell_importing.markdown import id_in

OWN = ".orbitwell"
PROBLEMS = "Orbitwell problems.md"
_FILE_BYTES = 2 * MIB
_NAME_BYTES = 100

Signature = tuple[int, int, int, int]


class Seen(NamedTuple):
    """A file as it was last read. `id` is the memory that it names, and `since` when it was first seen like this."""

    name: str
    signature: Signature
    digest: str
    id: str
    since: float
    place: str
    """Stands for its name where no words may be kept."""


def folder_name(space: str) -> str:
    """Its own, unless a file system could refuse that, hide it, or take it for another space's."""
    plain = re.sub(r"[^\w-]", "_", unicodedata.normalize("NFKC", space).casefold())
    safe = plain == space and len(space.encode()) <= _NAME_BYTES
    return space if safe else f"{plain[: _NAME_BYTES // 4]}~{derived_id(space)[:12]}"


def signature(path: Path) -> Signature | None:
    """None unless it is a plain file."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    found = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return found if stat.S_ISREG(status.st_mode) else None


class Folder:
    """With `everywhere`, it also sees hidden folders and editors' backups, where copies of a note end up."""

    def __init__(self, path: Path, *, everywhere: bool = False) -> None:
        self.path = path
        self.files: dict[str, Seen] = {}
        self._everywhere = everywhere

    def scan(self) -> None:
        found = {}
        for name in self._names():
            if (now := signature(self.path / name)) is None:
                continue
            before = self.files.get(name)
            try:
                found[name] = before if before and before.signature == now else self._look(name, now, time.monotonic())
            except FileNotFoundError:
                continue
        self.files = found

    def _names(self) -> Iterator[str]:
        waiting = [""]
        while waiting:
            for entry in self._entries(prefix := waiting.pop()):
                if entry.name.startswith(".") and (not self._everywhere or entry.name == ".git"):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(f"{prefix}{entry.name}/")
                elif self._is_note(prefix + entry.name):
                    yield prefix + entry.name

    def _entries(self, prefix: str) -> list[os.DirEntry[str]]:
        try:
            return list(os.scandir(self.path / prefix))
        except (FileNotFoundError, NotADirectoryError):
            return []
        except PermissionError:
            if self._everywhere and prefix:  # such as lost+found
                return []
            raise

    def _is_note(self, name: str) -> bool:
        return ".md" in name.lower() if self._everywhere else name.lower().endswith(".md") and name != PROBLEMS

    def _look(self, name: str, now: Signature, since: float) -> Seen:
        try:
            raw = self._bytes(name)
        except PermissionError:
            raw = b""
        place = derived_id(os.fsencode(unicodedata.normalize("NFC", name)))
        return Seen(name, now, derived_id(raw), id_in(raw), since, place)

    def _bytes(self, name: str) -> bytes:
        with (self.path / name).open("rb") as file:
            return file.read(_FILE_BYTES + 1)

    def is_news(self, path: Path) -> bool:
        """Whether a change that was reported there is someone else's, and may concern a note."""
        if not path.is_relative_to(self.path):
            return False
        name = path.relative_to(self.path).as_posix()
        if name != "." and any(part.startswith(".") for part in name.split("/")):
            return False
        try:
            now, before = signature(path), self.files.get(name)
        except OSError:  # which the scan will report
            return True
        return now != (before and before.signature) if self._is_note(name) else now is None and name != PROBLEMS

    def read(self, file: Seen) -> str:
        """Raises FileChanged unless it is still what was seen."""
        try:
            raw = self._bytes(file.name)
        except FileNotFoundError:
            raise FileChanged from None
        except PermissionError:
            raise Malformed("It may not be read.") from None
        if derived_id(raw) != file.digest:
            raise FileChanged
        if len(raw) > _FILE_BYTES:
            raise TooLarge("It is too large for one memory. Split it.")
        return decode_text(raw, "It")

    def write(self, name: str, text: str, over: Seen | None = None) -> Seen:
        """Whole or not at all. Raises FileChanged unless `over`, or nothing, is there."""
        draft = self.draft(text.encode(errors="replace"))
        if signature(self.path / name) != (over and over.signature):
            draft.unlink()
            raise FileChanged
        draft.replace(self.path / name)
        if (now := signature(self.path / name)) is None:
            raise FileChanged
        seen = self._look(name, now, -float("inf"))
        if seen.digest != derived_id(text.encode(errors="replace")):
            raise FileChanged
        self.files[name] = seen
        return seen

    def draft(self, content: bytes, *, durable: bool = False) -> Path:
        """Under one name, so that a crash leaves at most one behind, and erasure finds it."""
        (self.path / OWN).mkdir(exist_ok=True)
        (draft := self.path / OWN / "draft").unlink(missing_ok=True)
        with draft.open("xb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        return draft

    def drop_draft(self) -> None:
        (self.path / OWN / "draft").unlink(missing_ok=True)

    def remove(self, file: Seen) -> None:
        if signature(self.path / file.name) != file.signature:
            raise FileChanged
        self._unlink(file)

    def bury(self, file: Seen) -> None:
        """Delete a file of an erased memory, whatever it holds now.

        Its private passages were never part of the memory, so they are left in a note of their own. Those of a copy in
        a bin, or of an editor's backup, are not.
        """
        name = PurePosixPath(file.name)
        if name.suffix.lower() == ".md" and not any(part.startswith(".") for part in name.parts):
            with suppress(FileNotFoundError, PermissionError, OrbitwellError, FileChanged):
                if text := "\n\n".join(unstored.passages(decode_text(self._bytes(file.name), "It"))):
                    self.write(str(name.with_name(f"Private passages {derived_id(text)[:8]}.md")), f"{text}\n")
        self._unlink(file)

    def _unlink(self, file: Seen) -> None:
        (self.path / file.name).unlink(missing_ok=True)
        self.files.pop(file.name, None)

    def list_problems(self, problems: dict[str, str]) -> None:
        """In a note, since names are private and so cannot go to the log. It is there only while there are any."""
        path = self.path / PROBLEMS
        listed = "".join(
            f"- `{' '.join(name.split()).replace('`', '')}`: {problems[name]}\n" for name in sorted(problems)
        )
        text = f"Orbitwell has left these files as they are.\n\n{listed}".encode(errors="replace")
        if not problems:
            path.unlink(missing_ok=True)
        elif signature(path) is None or path.read_bytes() != text:
            self.draft(text).replace(path)


class FileChanged(Exception):
    """Someone has saved, moved or deleted the file since the folder was scanned."""

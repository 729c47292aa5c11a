"""The project of a coding session, from the folders that its transcript names."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path, PureWindowsPath

from orbitwell_importing.files import File
from orbitwell_importing.objects import Object, glance
from orbitwell_importing.reading import Reading
from orbitwell_speech.projects import as_label, project_of

# As any machine names it, since a transcript may come from another.
_HOME = re.compile(
    r"(?i)(?:/root|(?:/var|/usr|/export)?/home/[^/]+|(?:[a-z]:|/mnt/[a-z]|/[a-z])?/Users/[^/]+|[a-z]:)?/*"
)
# What Cursor calls a home folder, or a window without a folder.
_NO_WORKSPACE = re.compile(r"(?i)root|(?:home|(?:[a-z]-+)?Users)-[^-]+|empty-window|\d+")
# A session names its folder in its first few lines.
_OPENING_LINES = 30


def cwd_in(line: Object) -> str | None:
    """Claude Code writes it on each line, and Codex as a session or a turn begins."""
    match line:
        case {"cwd": str(cwd)} | {"type": "session_meta" | "turn_context", "payload": {"cwd": str(cwd)}}:
            return cwd
    return None


def first_cwd(transcript: File, reading: Reading) -> str | None:
    return next(filter(None, map(cwd_in, islice(glance(transcript, reading), _OPENING_LINES))), None)


def project_in(cwd: str) -> str | None:
    """As a transcript from there has it."""
    code, absent = _look_up(cwd)
    return code or absent


def of_workspace(name: str) -> str | None:
    """Cursor names a folder by its dashed path alone. That name is the label unless one folder here fits it."""
    if len(fitting := {project_in(str(folder)) for folder in named_on_disk(Path("/"), f"-{name}")}) == 1:
        return fitting.pop()
    return None if _NO_WORKSPACE.fullmatch(name) else as_label(name)


def named_on_disk(folder: Path, name: str) -> Iterator[Path]:
    """The folders whose dashed path is `name`. Only those that begin the name are looked into."""
    with suppress(OSError):
        for inner in folder.iterdir():
            if (own := dashed(str(inner))) == name and inner.is_dir():
                yield inner
            elif name.startswith(f"{own}-"):
                yield from named_on_disk(inner, name)


def dashed(path: str) -> str:
    """With a dash for each sign that is not an ASCII letter or digit. One beyond the basic plane is two."""
    return re.sub(r"[^A-Za-z0-9]", lambda sign: "--" if ord(sign[0]) > 0xFFFF else "-", path)


class Folders:
    """Those of one session. An agent that steps out to a folder that is no project still works on the last one."""

    def __init__(self) -> None:
        self.project: str | None = None
        self._look_up = lru_cache(64)(_look_up)

    def read(self, line: Object) -> None:
        if cwd := cwd_in(line):
            code, absent = self._look_up(cwd)
            self.project = code or self.project or absent


def _look_up(cwd: str) -> tuple[str | None, str | None]:
    """Its label if it holds code, and its label if it is not on this machine. Any other folder is personal."""
    place = project_of(cwd)
    if place and place.is_code:
        return place.label, None
    if _HOME.fullmatch(cwd.replace("\\", "/")) or Path(cwd) == Path.home():
        return None, None
    if place:
        return None, None if os.path.isdir(place.root) else place.label  # noqa: PTH112  Path's raises for some
    return None, as_label(cwd.rstrip("\\/")) if PureWindowsPath(cwd).is_absolute() or cwd.startswith("/") else None

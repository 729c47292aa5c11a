"""Finding what a coding agent has kept from before: its transcripts, and Claude Code's notes on each project."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from orbitwell_importing.files import on_disk
from orbitwell_importing.formats.folders import dashed, first_cwd, named_on_disk, project_in
from orbitwell_importing.formats.scaffolding import is_index
from orbitwell_importing.reading import Reading

# Claude Code cuts a longer name here, and adds a hash.
_NAME_CHARACTERS = 200


@dataclass(frozen=True)
class Note:
    """One that was written in a folder without code, such as the home folder, is personal and has no project."""

    file: Path
    project: str | None


@dataclass(frozen=True)
class History:
    """`unplaced` are notes whose project is not known. Without one, they would be told to other projects."""

    transcripts: tuple[Path, ...] = ()
    notes: tuple[Note, ...] = ()
    unplaced: tuple[Path, ...] = ()


def oldest_first(found: Iterable[Path]) -> tuple[Path, ...]:
    """So that a later correction ends the earlier rule."""
    return tuple(sorted((file for file in found if file.is_file()), key=lambda file: (file.stat().st_mtime, file)))


def of_claude_code(projects: Path, known_folders: Iterable[str]) -> History:
    """`known_folders` are those in which Claude Code says that it has run."""
    notes, unplaced, known = [], [], list(known_folders)
    for memory in sorted(projects.glob("*/memory")):
        if written := [file for file in oldest_first(memory.glob("*.md")) if not is_index(on_disk(file, file.name))]:
            if len(fitting := _projects_named(memory.parent, known)) == 1:
                notes += [Note(file, *fitting) for file in written]
            else:
                unplaced += written
    return History(oldest_first(projects.glob("*/*.jsonl")), tuple(notes), tuple(unplaced))


def _projects_named(home: Path, known: list[str]) -> set[str | None]:
    """Its name is a dashed path, so several may fit. The disk tells of one whose transcripts have been cleared away."""
    worked_in = filter(
        None, (first_cwd(on_disk(file, file.name), Reading()) for file in oldest_first(home.glob("*.jsonl")))
    )
    name = home.name[:_NAME_CHARACTERS]
    fitting = [each for each in (*worked_in, *known) if dashed(each)[:_NAME_CHARACTERS] == name]
    folders = fitting or map(str, named_on_disk(Path(home.anchor), home.name))
    return set(map(project_in, set(folders)))

"""Telling what a path holds, and which reader takes which of its files."""

import re
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from orbitwell_common.domain.errors import Malformed
from orbitwell_importing import databases
from orbitwell_importing.files import TOMBSTONES, File, folder_files, printable
from orbitwell_importing.formats import gaottt, json_files, notes, ombre, ombre_state, openclaw, tables, transcripts
from orbitwell_importing.items import Item, LeftOut, Skip
from orbitwell_importing.reading import FORMAT, FORMATS, Format, Reading, or_skip
from orbitwell_importing.streams import opening

_JSON = (".json", ".jsonl", ".ndjson")
_SQLITE = (".db", ".sqlite", ".sqlite3")
_SUFFIXES: dict[Format, tuple[str, ...]] = {"notes": notes.SUFFIXES, "csv": tables.SUFFIXES, "gaottt": _SQLITE}
_CONVERSATIONS = re.compile(r"conversations(?:-\d+)?(?: \(\d+\))?\.json", re.IGNORECASE)
_ACCOUNT = re.compile(r"(?:^|/)(?:memories|projects)(?:/[^/]+)?\.json\Z|(?:^|/)manifest[^/]*\.json\Z")
_BUCKET = re.compile(r"""(?im)^["']?(?:activation_count["']?\s*:|type["']?\s*:\s*["']?(?:dynamic|feel)["']?\s*$)""")
_PACKED = "It is a zip inside a zip or a folder. Import it by itself, unpacking the outer zip if there is one."
_STATE = "state"
_GLANCE = 20


@dataclass(frozen=True)
class Part:
    """Some files, and their reader."""

    format: Format
    files: Sequence[File]
    read: Callable[[], Iterable[Item]]


def plan(path: Path, found: Sequence[File | Skip], reading: Reading) -> tuple[list[Part], list[Item]]:
    """The parts, and what is to be said of the other files. Raises if there is nothing to read."""
    files = [each for each in found if isinstance(each, File)]
    said: list[Item] = [each for each in found if isinstance(each, Skip)]
    alone = path.is_file() and len(files) == 1 and files[0].path is not None
    chosen = reading.options.format
    if chosen == "ombre" or (chosen is None and _is_ombre(files, reading)):
        parts = _ombre(path, files, reading, alone)
    else:
        parts, loose = _exports(files, reading)
        parts += _file_by_file(loose if alone else transcripts.without_workings(loose), files, reading, alone)
        packed = {file.name for file in loose if file.suffix == ".zip" and not alone}
        said += [Skip(name, _PACKED) for name in sorted(packed)]
        files = [file for file in files if file.name not in packed]
    if not parts:
        cause = f"{said[0].place}: {said[0].cause} " if said and isinstance(said[0], Skip) else ""
        raise Malformed(
            f"{printable(path.name or str(path))} holds nothing in a format that is known. {cause}"
            f"The formats are {', '.join(FORMATS)}, and {FORMAT} names one."
        )
    taken = {file.name for part in parts for file in part.files}
    others = (file for file in files if file.name not in taken and not file.name.endswith(("-wal", "-shm")))
    return parts, said + [LeftOut(f"other files ({file.suffix[:12] or 'no extension'})", file.name) for file in others]


def items(parts: Sequence[Part], reading: Reading) -> Generator[Item]:
    for part in parts:
        yield from or_skip(part.files[0].name, part.read)
        for file in part.files:
            reading.reach(file, file.size)


def _part(format: Format, file: File, beside: Sequence[File], reading: Reading) -> Part:
    if format == "gaottt":
        return Part(format, [file], partial(gaottt.read, file, beside, reading))
    if format == "csv":
        return Part(format, [file], partial(tables.read, file, reading))
    return Part(format, [file], partial(json_files.read, file, format, beside, reading))


def _exports(files: Sequence[File], reading: Reading) -> tuple[list[Part], list[File]]:
    """And the files outside their folders. The rest of an export is attachments and account data."""
    if (chosen := reading.options.format) not in (None, "chatgpt", "claude"):
        return [], list(files)
    exports = [file for file in files if _CONVERSATIONS.fullmatch(file.pure.name)]
    homes = {file.pure.parent for file in exports}
    inside = (file for file in files if _ACCOUNT.search(file.name) and not homes.isdisjoint(file.pure.parents))
    exports += [file for file in inside if json_files.format_of(file, reading) == "claude"]
    parts = [
        _part(chosen or json_files.format_of(file, reading) or "chatgpt", file, files, reading) for file in exports
    ]
    return parts, [file for file in files if homes.isdisjoint(file.pure.parents)]


def _file_by_file(files: Sequence[File], beside: Sequence[File], reading: Reading, alone: bool) -> list[Part]:
    sorted_out: defaultdict[Format | None, list[File]] = defaultdict(list)
    for file in files:
        if chosen := reading.options.format:
            sorted_out[chosen if alone or file.suffix in _SUFFIXES.get(chosen, _JSON) else None].append(file)
        else:
            sorted_out[_by_content(file, reading) if alone else _by_name(file, reading)].append(file)
    written = sorted_out.pop("notes", [])
    projects = transcripts.notes_projects(sorted_out.get("transcript", []), written, reading)
    parts = [Part("notes", written, partial(notes.read, written, reading, projects))] if written else []
    return parts + [
        _part(format, file, beside, reading) for format, some in sorted_out.items() if format for file in some
    ]


def _by_name(file: File, reading: Reading) -> Format | None:
    if file.suffix in _JSON or openclaw.ARCHIVED.search(file.name):
        return json_files.format_of(file, reading) or (None if file.suffix == ".json" else "jsonl")
    if file.suffix in _SQLITE and file.start(len(databases.MAGIC)) != databases.MAGIC:
        return None
    return next((format for format, suffixes in _SUFFIXES.items() if file.suffix in suffixes), None)


def _by_content(file: File, reading: Reading) -> Format | None:
    """For a file that was named by itself, whose name may say little."""
    if file.start(len(databases.MAGIC)) == databases.MAGIC:
        return "gaottt"
    if file.suffix in _JSON:
        return json_files.format_of(file, reading) or "jsonl"
    if file.suffix in (".md", ".markdown", *tables.SUFFIXES):
        return _by_name(file, reading)
    text = opening(file, reading)
    if re.match(r'\s*(?:\[\s*)?\{\s*"', text) and (shape := json_files.format_of(file, reading)):
        return shape
    # Excel saves "Unicode Text" as .txt, with tabs.
    if (header := tables.find_header(text)) and header.line == 1 and header.separator == "\t" and len(header.names) > 1:
        return "csv"
    return "notes" if file.suffix in notes.SUFFIXES or (text and not file.suffix and "\0" not in text) else None


def _is_ombre(files: Sequence[File], reading: Reading) -> bool:
    if any(TOMBSTONES in file.pure.parts or file.pure.name == "raw_events.sqlite" for file in files):
        return True
    written = sorted((file for file in files if file.suffix == ".md"), key=lambda file: _vault_of(file) is None)
    for file in written[:_GLANCE]:
        head = opening(file, reading).lstrip().partition("\n---")[0]
        # A Zettelkasten has `permanent` and `archive` folders too.
        key = "id|valence|arousal" if "dynamic" in file.pure.parts else "valence|arousal"
        keyed = _vault_of(file) is not None and re.search(rf"(?im)^(?:{key})\s*:", head)
        if head.startswith("---") and "orbitwell_id" not in head and (keyed or _BUCKET.search(head)):
            return True
    return False


def _vault_of(file: File) -> tuple[str, ...] | None:
    """The folders above its bucket folder."""
    parts = file.pure.parts[:-1]
    return next((parts[:at] for at, part in enumerate(parts) if part in ombre.FOLDERS), None)


def _ombre(path: Path, files: Sequence[File], reading: Reading, alone: bool) -> list[Part]:
    """The path is the vault, or a folder above it. `state/` is beside the vault, or in it."""
    vaults = {vault for file in files if file.suffix == ".md" and (vault := _vault_of(file)) is not None}
    vault = min((each for each in vaults if _STATE not in each), key=lambda each: (len(each), each), default=())
    homes = [(*vault, _STATE), (*vault[:-1], _STATE)]
    state = [file for file in files if any(file.pure.parts[: len(home)] == home for home in homes)]
    state += [
        file for file in files if file.pure.name in ("raw_events.sqlite", "reminders.sqlite") and file not in state
    ]
    taken = {file.name for file in state}
    inside = (file for file in files if file.name not in taken and file.pure.parts[: len(vault)] == vault)
    buckets = [file for file in inside if alone or file.suffix == ".md" or TOMBSTONES in file.pure.parts]
    if not state and not vault and path.is_dir() and (sibling := path.resolve().parent / _STATE).is_dir():
        state = [file for file in folder_files(sibling, f"../{_STATE}/") if isinstance(file, File)]
    readers = ((buckets, ombre.read), (state, ombre_state.read))
    return [Part("ombre", some, partial(read, some, reading)) for some, read in readers if some]

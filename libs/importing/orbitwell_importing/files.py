"""The files under a path, be it one file, a folder or a zip. A zip is read in place, so no name in it can escape."""

import os
import re
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from orbitwell_common.domain.errors import Malformed, NotFound, TooLarge
from orbitwell_common.runtime.disk import MIB
from orbitwell_common.text.decoding import decode_text
from orbitwell_importing.items import Skip

# Text shrinks about tenfold, and a run of one byte a thousandfold.
_INFLATION, _HARMLESS_BYTES = 500, 64 * MIB
_MOST_FILES = 500_000
_UTF_8_NAME, _ENCRYPTED = 0x800, 0x1
_NOT_OURS = ("__MACOSX", "node_modules")
TOMBSTONES = ".tombstones"
EXPORT_PART = re.compile(r"(?:conversations|memories)-\d+(?: \(\d+\))?\.zip")
"""Claude sends an export as several zips. These hold what is imported."""


@dataclass(frozen=True)
class File:
    """`name` has slashes and is relative to what is imported. `modified` is ISO 8601, and `path` is None in a zip."""

    name: str
    size: int
    modified: str | None
    opener: Callable[[], IO[bytes]]
    path: Path | None = None

    @property
    def pure(self) -> PurePosixPath:
        return PurePosixPath(self.name)

    @property
    def suffix(self) -> str:
        return self.pure.suffix.lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as stream:
                yield stream
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
            raise Malformed("It is damaged in the archive. Download or pack it again.") from None
        except OSError as error:
            raise Malformed(f"It cannot be read: {error.strerror or 'the file is damaged'}.") from None

    def start(self, size: int) -> bytes:
        """Empty if it cannot be read, which its reader will report."""
        with suppress(Malformed), self.open() as stream:
            return stream.read(size)
        return b""


@contextmanager
def files_at(path: Path) -> Iterator[list[File | Skip]]:
    """In order of name. Hidden files and folders are passed over."""
    if path.is_dir():
        with ExitStack() as held:
            yield [inner for each in folder_files(path) for inner in _with_parts_opened(each, held)]
    elif not path.is_file():
        raise NotFound(f"{printable(str(path))} is not a file or a folder.")
    elif (file := on_disk(path, path.name)).start(4) not in (b"PK\3\4", b"PK\5\6"):
        yield [file]
    elif file.suffix in (".xlsx", ".ods", ".numbers", ".docx", ".odt"):
        raise Malformed(f"{file.name} is an office document. Save it as CSV or as text first.")
    else:
        try:
            archive = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
            raise Malformed(f"{file.name} is a zip that is damaged or cut short. Download it again.") from None
        with archive:
            yield _members(archive, file)


def _with_parts_opened(file: File | Skip, held: ExitStack) -> list[File | Skip]:
    if isinstance(file, Skip) or not file.path or not EXPORT_PART.fullmatch(file.pure.name):
        return [file]
    try:
        members = held.enter_context(files_at(file.path))
    except (Malformed, TooLarge) as error:
        return [Skip(file.name, str(error))]
    return [
        replace(each, name=f"{file.name}/{each.name}")
        if isinstance(each, File)
        else Skip(f"{file.name}/{each.place}", each.cause)
        for each in members
    ]


def folder_files(root: Path, prefix: str = "") -> list[File | Skip]:
    found: list[File | Skip] = []

    def name_of(path: Path | str) -> str:
        return printable(prefix + Path(path).relative_to(root).as_posix())

    def unreadable(error: OSError) -> None:
        found.append(Skip(name_of(error.filename), f"It cannot be read: {error.strerror}."))

    inside = root.resolve()
    for folder, folders, names in os.walk(root, onerror=unreadable):
        folders[:] = sorted(filter(_wanted, folders))
        linked = [name for name in folders if Path(folder, name).is_symlink()]
        for path in (Path(folder, name) for name in sorted([*filter(_wanted, names), *linked])):
            try:
                if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(inside):
                    found.append(Skip(name_of(path), "It is a link that leads out of the folder."))
                elif stat.S_ISREG(path.stat().st_mode):
                    found.append(on_disk(path, name_of(path)))
            except OSError as error:
                unreadable(error)
        _check_count(len(found))
    return found


def printable(name: str) -> str:
    """A name from a file system need not be Unicode."""
    try:
        name.encode()
    except UnicodeEncodeError:
        return _legacy_name(os.fsencode(name))
    return name


def _legacy_name(raw: bytes) -> str:
    try:
        return decode_text(raw, "")
    except Malformed:
        return raw.decode(errors="replace")


def _wanted(name: str) -> bool:
    return name == TOMBSTONES or not (name.startswith(".") or name in _NOT_OURS)


def _check_count(files: int) -> None:
    if files > _MOST_FILES:
        raise TooLarge(f"It holds more than {_MOST_FILES:,} files, which is the limit. Import it in parts.")


def on_disk(path: Path, name: str) -> File:
    status = path.stat()
    modified = datetime.fromtimestamp(status.st_mtime, UTC).isoformat(timespec="seconds")
    return File(printable(name), status.st_size, modified, lambda: path.open("rb"), path)


def _members(archive: zipfile.ZipFile, whole: File) -> list[File | Skip]:
    members = [member for member in archive.infolist() if not member.is_dir()]
    _check_count(len(members))
    if (size := sum(member.file_size for member in members)) > max(_HARMLESS_BYTES, _INFLATION * whole.size):
        raise TooLarge(
            f"{whole.name} would unpack to {size // MIB:,} MiB, over {_INFLATION} times its size. "
            "If you trust it, unpack it and import the folder."
        )
    found: list[File | Skip] = []
    for member in sorted(members, key=lambda member: member.filename):
        name = _name_of(member)
        pure = PurePosixPath(name.replace("\\", "/"))
        if cause := _refusal(member, pure):
            found.append(Skip(name, cause))
        elif pure.name and all(map(_wanted, pure.parts)):
            found.append(File(str(pure), member.file_size, _packed_at(member), partial(archive.open, member)))
    return found


def _name_of(member: zipfile.ZipInfo) -> str:
    """Windows writes names in its own code page, and says nothing of it."""
    if member.flag_bits & _UTF_8_NAME:
        return member.filename
    # Some packers add the name in Unicode, and from Python 3.12 on `filename` is then that.
    return _legacy_name(member.orig_filename.partition("\0")[0].encode("cp437"))


def _refusal(member: zipfile.ZipInfo, name: PurePosixPath) -> str | None:
    if name.is_absolute() or ".." in name.parts or stat.S_ISLNK(member.external_attr >> 16):
        return "It is a link, or its name leads out of the archive."
    if member.flag_bits & _ENCRYPTED:
        return "It is encrypted. Unpack the archive and import the folder."
    # Python inflates a block of bzip2 or LZMA whole, however large it turns out.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "It is packed with another method than Deflate. Unpack the archive and import the folder."
    return None


def _packed_at(member: zipfile.ZipInfo) -> str | None:
    try:
        return datetime.fromisoformat("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}".format(*member.date_time)).isoformat()
    except ValueError:
        return None

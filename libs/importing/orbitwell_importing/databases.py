"""Someone else's SQLite file, read without changing it or running anything that it holds."""

import shutil
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from orbitwell_common.domain.errors import Malformed
from orbitwell_common.runtime.disk import require_room
from orbitwell_importing.files import File
from orbitwell_importing.reading import Reading
from orbitwell_importing.streams import ITEM_CHARACTERS

MAGIC = b"SQLite format 3\0"
Row = dict[str, object]

_COPIES = "orbitwell-import-"
_ABANDONED_SECONDS = 60


class Database:
    """It offers stored tables only, since a view may compute without end."""

    def __init__(self, connection: sqlite3.Connection, file: File, reading: Reading) -> None:
        self._connection = connection
        self._file = file
        self._reading = reading
        listed = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
        self.tables = [str(name).lower() for (name,) in listed]

    def columns(self, table: str) -> list[str]:
        listed = self._connection.execute("SELECT name FROM pragma_table_info(?)", (table,))
        return [name.lower() for (name,) in listed] if table in self.tables else []

    def rows(self, table: str, *, progress: bool = True) -> Iterator[tuple[str, Row]]:
        """Each with its place. A table that is not there has none. With `progress`, it stands for the whole file."""
        if not (names := self.columns(table)):
            return
        (total,) = self._connection.execute(f"SELECT count(*) FROM {_quoted(table)}").fetchone()
        rows = self._connection.execute(f"SELECT {', '.join(map(_quoted, names))} FROM {_quoted(table)}")
        for number, row in enumerate(rows, 1):
            texts = (_text(value) if isinstance(value, bytes) else value for value in row)
            yield f"{self._file.name}, row {number} of {table}", dict(zip(names, texts, strict=True))
            self._reading.reach(self._file, progress * self._file.size * number // max(total, 1))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _text(raw: bytes) -> str:
    return raw.decode(errors="replace")


@contextmanager
def opened(file: File, beside: Sequence[File], reading: Reading) -> Iterator[Database]:
    """Its latest writes may still be in a `-wal` file `beside` it."""
    with ExitStack() as stack:
        path = file.path or _unpacked(file, beside, Path(stack.enter_context(TemporaryDirectory(prefix=_COPIES))))
        # Even to read, SQLite would leave files of its own beside it, unless told that nobody writes.
        mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
        try:
            connection = stack.enter_context(closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)))
            connection.text_factory = _text
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, ITEM_CHARACTERS)
            connection.execute("PRAGMA trusted_schema = OFF")
            database = Database(connection, file, reading)
            if file.path is None:
                # SQLite has the copy open by now, and one without a name goes with this process however that ends.
                shutil.rmtree(path.parent, ignore_errors=True)
            yield database
        except sqlite3.Error as error:
            raise Malformed(f"SQLite cannot read it: {error}.") from None


def remove_abandoned_copies() -> None:
    """Those of an import that was killed while it unpacked. One that is still being written has a recent time."""
    for folder in Path(gettempdir()).glob(f"{_COPIES}*"):
        with suppress(OSError):  # another user's, or gone meanwhile
            if max(each.stat().st_mtime for each in (folder, *folder.iterdir())) < time.time() - _ABANDONED_SECONDS:
                shutil.rmtree(folder)


def _unpacked(file: File, beside: Sequence[File], folder: Path) -> Path:
    for each in (file, *(other for other in beside if other.name == f"{file.name}-wal")):
        require_room(folder, each.size)
        with each.open() as packed, (folder / f"copy{each.name.removeprefix(file.name)}").open("wb") as copy:
            shutil.copyfileobj(packed, copy)
    return folder / "copy"

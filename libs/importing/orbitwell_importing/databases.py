"""Someone else's SQLite file, read without changing it or running anything that it holds."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from orbitwell_common.disk import require_room
from orbitwell_common.errors import Malformed
from orbitwell_importing.files import File
from orbitwell_importing.reading import Reading
from orbitwell_importing.streams import ITEM_CHARACTERS

MAGIC = b"SQLite format 3\0"
Row = dict[str, object]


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
        path = file.path or _unpacked(file, beside, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        # Even to read, SQLite would leave files of its own beside it, unless told that nobody writes.
        mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
        try:
            connection = stack.enter_context(closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)))
            connection.text_factory = _text
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, ITEM_CHARACTERS)
            connection.execute("PRAGMA trusted_schema = OFF")
            yield Database(connection, file, reading)
        except sqlite3.Error as error:
            raise Malformed(f"SQLite cannot read it: {error}.") from None


def _unpacked(file: File, beside: Sequence[File], folder: Path) -> Path:
    for each in (file, *(other for other in beside if other.name == f"{file.name}-wal")):
        require_room(folder, each.size)
        with each.open() as packed, (folder / f"copy{each.name.removeprefix(file.name)}").open("wb") as copy:
            shutil.copyfileobj(packed, copy)
    return folder / "copy"

"""A partition's DuckDB file: a table for each kind of row, and the position in the log that they reflect."""

import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import msgspec
from msgspec import inspect

from orbitwell_common.domain.errors import CannotStart, Unavailable
from orbitwell_common.domain.ids import derived_id, new_id
from orbitwell_common.runtime.damage import Damaged
from orbitwell_common.runtime.disk import disk_full

_CONFIG: dict[str, Any] = {"threads": 1, "autoinstall_known_extensions": False, "autoload_known_extensions": False}
# Every block has a checksum, so damage shows when the block is first read, which may be long after the start.
_DAMAGE = re.compile(
    r"Corrupt database|Could not read enough bytes|Serialization Error|not a valid DuckDB|Catalog Error"
)
_SCALARS = {
    inspect.BoolType: "BOOLEAN",
    inspect.IntType: "BIGINT",
    inspect.FloatType: "DOUBLE",
    inspect.StrType: "VARCHAR",
    inspect.LiteralType: "VARCHAR",
    inspect.DateTimeType: "VARCHAR",
    inspect.BytesType: "VARCHAR",
}


@dataclass
class Changes:
    """The rows of one table to replace: every key is deleted, and `rows` are then inserted."""

    keys: list[tuple[str, str]] = field(default_factory=list)
    rows: list[tuple[str, Any]] = field(default_factory=list)


class Engine:
    """One DuckDB for all of a service's files. Attaching a file takes 1.5 ms; connecting to it, 22 ms and 8 threads."""

    def __init__(self) -> None:
        self._root: duckdb.DuckDBPyConnection | None = None
        self._lock = threading.Lock()

    def connect(self) -> duckdb.DuckDBPyConnection:
        with self._lock:
            if self._root is not None:
                with suppress(duckdb.Error):  # a write that failed on one file can leave it unusable for all
                    return self._root.cursor().execute("USE memory")
            self._root = duckdb.connect(config=_CONFIG)
            return self._root.cursor()


class Database:
    """Blocking, and for one thread. The file is made by the first save."""

    def __init__(self, engine: Engine, path: Path, kinds: Sequence[type[Any]], origin: str) -> None:
        """`origin` names all that the rows depend on. A file of another origin or other columns is started afresh."""
        self._engine = engine
        self._path = path
        self._alias = ""
        self._made = False
        self._columns = _tables(*kinds)
        self._origin = derived_id(origin, {kind.__name__: columns for kind, columns in self._columns.items()})
        self._db: duckdb.DuckDBPyConnection | None = None
        self._damaged = False

    def begin(self) -> bool:
        """Whether there is a file to open."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        return self._path.exists()

    def open(self, head: int) -> tuple[int, bool]:
        """The saved position, and whether erased bytes may still lie in the file."""
        try:
            saved = self._connect().execute("SELECT origin, position, scrub_due FROM progress").fetchone()
            self._connect().execute('SELECT count(DISTINCT space) FROM "Owed"').fetchall()
        except duckdb.Error as error:
            if "lock" in str(error).lower().split():
                raise CannotStart(
                    f"Another process is using {self._path}. Stop it, or choose another --data."
                ) from error
            saved = None  # unfinished or damaged: either way the log rebuilds it
        if saved and saved[0] == self._origin and saved[1] <= head:
            self._made = True
            return saved[1], saved[2]
        self.close()
        _remove(self._path)
        return 0, False

    def _make(self) -> None:
        _remove(self._path)
        with self._using() as db:
            db.begin()
            for kind, columns in self._columns.items():
                listed = ", ".join(f'"{name}" {type_}' for name, type_ in columns.items())
                db.execute(f'CREATE TABLE "{kind.__name__}" (space VARCHAR, {listed})')
            db.execute("CREATE TABLE progress (origin VARCHAR, position BIGINT, scrub_due BOOLEAN)")
            db.execute("INSERT INTO progress VALUES (?, 0, false)", [self._origin])
            db.commit()
        self._made = True

    def audit(self) -> None:
        """Raise Damaged once it has proved to be. Any thread may ask."""
        if self._damaged or not (self._path if self._made else self._path.parent).exists():
            raise Damaged(self._path, "is damaged or has gone")

    def load(self, space: str) -> dict[type[Any], list[Any]]:
        loaded: dict[type[Any], list[Any]] = {}
        if not self._made:
            return loaded
        with self._using() as db:
            for kind in self._columns:
                rows = db.execute(f'SELECT to_json(t) FROM "{kind.__name__}" t WHERE space = ?', [space]).fetchall()
                decoder = msgspec.json.Decoder(kind)
                loaded[kind] = [decoder.decode(row) for (row,) in rows]
        return loaded

    def spaces_with(self, kind: type[Any]) -> set[str]:
        if not self._made:
            return set()
        with self._using() as db:
            return {space for (space,) in db.execute(f'SELECT DISTINCT space FROM "{kind.__name__}"').fetchall()}

    def save(self, changes: Mapping[type[Any], Changes], position: int, scrub_due: bool) -> None:
        if not self._made:
            self._make()
        with self._using() as db:
            db.begin()
            for kind, change in changes.items():
                db.execute(
                    f"""DELETE FROM "{kind.__name__}" t USING (SELECT unnest(from_json(?, '[["VARCHAR"]]')) AS pair)
                    WHERE t.space = pair[1] AND t.id = pair[2]""",
                    [_json(change.keys)],
                )
                shape = _json([{"space": "VARCHAR", "item": self._columns[kind]}])
                for rows in _slices(change.rows):
                    db.execute(
                        f"""INSERT INTO "{kind.__name__}" SELECT pair.space, unnest(pair.item)
                        FROM (SELECT unnest(from_json(?, '{shape}')) AS pair)""",
                        [_json([{"space": space, "item": row} for space, row in rows])],
                    )
            db.execute("UPDATE progress SET position = ?, scrub_due = scrub_due OR ?", [position, scrub_due])
            db.commit()

    def scrub(self) -> None:
        """Copy the live rows to a new file, since DuckDB leaves deleted ones in place."""
        fresh = self._path.with_suffix(".fresh")
        _remove(fresh)
        with self._using() as db:
            db.execute(f"CHECKPOINT {self._alias}")
            alias = _attach(db, fresh)
            try:
                db.execute(f"COPY FROM DATABASE {self._alias} TO {alias}")
                db.execute(f"UPDATE {alias}.progress SET scrub_due = false")
                db.execute(f"CHECKPOINT {alias}")
            finally:
                db.execute(f"DETACH {alias}")
            self.close()
            fresh.replace(self._path)
            self._connect()

    def close(self) -> None:
        if self._db is not None:
            with suppress(duckdb.Error):  # there is none to undo
                self._db.rollback()
            with suppress(duckdb.Error):  # what was committed is in its write-ahead log
                self._db.execute(f"USE memory; DETACH {self._alias}")
            self._db.close()
        self._db = None

    def _connect(self) -> duckdb.DuckDBPyConnection:
        if self._db is None:
            db = self._engine.connect()
            self._alias = _attach(db, self._path)
            self._db = db.execute(f"USE {self._alias}")
        return self._db

    @contextmanager
    def _using(self) -> Iterator[duckdb.DuckDBPyConnection]:
        try:
            if self._damaged or self._db is None:
                self.audit()
            yield self._connect()
        except duckdb.Error as error:
            # A failed write can leave the connection unusable; the next use opens another.
            self.close()
            if _DAMAGE.search(str(error)):
                self._damaged = True
                _remove(self._path)  # so that a restart does not trust it either
                self.audit()
            if "No space left" in str(error):
                raise disk_full(self._path.parent) from error
            raise Unavailable(
                f"{self._path} cannot be used ({type(error).__name__}). If the disk is sound, run `orbitwell replay`."
            ) from error


@cache
def _tables(*kinds: Any) -> dict[type[Any], dict[str, str]]:
    return {kind: _columns(kind) for kind in kinds}


def _attach(db: duckdb.DuckDBPyConnection, path: Path) -> str:
    alias, quoted = f"file_{new_id()}", str(path).replace("'", "''")
    db.execute(f"ATTACH '{quoted}' AS {alias} (TYPE duckdb)")
    return alias


def _columns(kind: type[Any]) -> dict[str, str]:
    info = inspect.type_info(kind)
    assert isinstance(info, inspect.StructType)
    return {column.name: _column_type(column.type) for column in info.fields}


def _column_type(info: inspect.Type) -> str:
    if isinstance(info, inspect.UnionType):
        return _column_type(next(member for member in info.types if not isinstance(member, inspect.NoneType)))
    if isinstance(info, inspect.VarTupleType) and type(info.item_type) in _SCALARS:
        return f"{_column_type(info.item_type)}[]"
    return _SCALARS.get(type(info), "JSON")


def _slices(rows: list[Any]) -> Iterable[list[Any]]:
    return (rows[start : start + 2000] for start in range(0, len(rows), 2000))


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    Path(f"{path}.wal").unlink(missing_ok=True)

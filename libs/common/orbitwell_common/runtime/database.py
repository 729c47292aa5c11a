"""A partition's DuckDB file: a table for each kind of row, and the position in the log that they reflect."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

import duckdb
import msgspec

from orbitwell_common.domain.errors import CannotStart, Unavailable
from orbitwell_common.domain.ids import derived_id, new_id
from orbitwell_common.runtime.columns import Kind, Stored, as_json, columns_of
from orbitwell_common.runtime.damage import Damaged
from orbitwell_common.runtime.disk import MIB, disk_full

T = TypeVar("T")

_CONFIG: dict[str, Any] = {
    "threads": 1,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    # Without them, what DuckDB frees is not given back to the system.
    "allocator_background_threads": True,
}
# Every block has a checksum, so damage shows when the block is first read, which may be long after the start.
_DAMAGE = re.compile(
    r"Corrupt database|Could not read enough bytes|Serialization Error|not a valid DuckDB|Catalog Error"
)
# Small blocks and groups, so that reading a few rows reads little else, and a checkpoint rewrites little. Later
# storage versions compress text in a way that takes four to eight times as long in such blocks, and saves no room.
_LAYOUT = "BLOCK_SIZE 16384, ROW_GROUP_SIZE 16384, STORAGE_VERSION 'v1.2.0'"
# From so many rows a stored table has an index.
_INDEXED_FROM = 10_000
# What a service's DuckDB may keep in memory between saves. Its own `memory_limit` would make queries fail, or spill
# text to files that no erasure knows of.
_HELD = 192 * MIB
_SENT_AT_ONCE = 4 * MIB


class Moved(Unavailable):
    def __init__(self) -> None:
        super().__init__("The space is being rebuilt, or is moving to another replica. Try again shortly.")


@dataclass
class Changes:
    """The rows of one table to replace: every key is deleted, and `rows` are then inserted."""

    keys: list[tuple[str, str]] = field(default_factory=list)
    rows: list[tuple[str, Any]] = field(default_factory=list)


class Reader(Protocol):
    made: bool
    """It has the tables."""

    def read(self, work: Callable[[duckdb.DuckDBPyConnection], T]) -> T:
        """Blocking, and from any thread."""


class Engine:
    """One DuckDB for all of a service's files. Attaching a file takes 1.5 ms; connecting to it, 22 ms and 8 threads.

    It is also the reader of a space that has no file.
    """

    made = False

    def __init__(self) -> None:
        self.holds_too_much = False
        self._root: duckdb.DuckDBPyConnection | None = None
        self._lock = threading.Lock()

    def connect(self) -> duckdb.DuckDBPyConnection:
        with self._lock:
            if self._root is not None:
                with suppress(duckdb.Error):  # a write that failed on one file can leave it unusable for all
                    return self._root.cursor().execute("USE memory")
            self._root = duckdb.connect(config=_CONFIG)
            return self._root.cursor()

    def read(self, work: Callable[[duckdb.DuckDBPyConnection], T]) -> T:
        with self.connect() as db:
            return work(db)


class Database:
    """Blocking. Any thread may read, and one writes. The file is made by the first save."""

    def __init__(self, engine: Engine, path: Path, kinds: Sequence[Kind], origin: str) -> None:
        """`origin` names all that the rows depend on. A file of another origin or other columns is started afresh."""
        self.made = False
        self._engine = engine
        self._path = path
        self._alias = ""
        rows: list[Any] = [kind.row if isinstance(kind, Stored) else kind for kind in kinds]
        self._stored: dict[Any, Stored[Any]] = {kind.row: kind for kind in kinds if isinstance(kind, Stored)}
        self._fields: dict[Any, dict[str, str]] = {row: columns_of(row) for row in rows if row not in self._stored}
        self._columns = self._fields | {row: kind.types for row, kind in self._stored.items()}
        self._origin = derived_id(origin, [(row.__name__, own, columns_of(row)) for row, own in self._columns.items()])
        self._db: duckdb.DuckDBPyConnection | None = None
        self._damaged = False
        self._retired = False
        self._used = False
        self._users = 0
        self._attachment = threading.Condition()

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
            self.made = True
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
        self.made = True

    def audit(self) -> None:
        """Raise Damaged once it has proved to be. Any thread may ask."""
        if self._damaged or not (self._path if self.made else self._path.parent).exists():
            raise Damaged(self._path, "is damaged or has gone")

    def condemn(self) -> None:
        self._damaged = True
        _remove(self._path)  # so that a restart does not trust it either

    def load(self, space: str) -> dict[type[Any], list[Any]]:
        """All but the stored kinds, in one query, which takes half the time of one for each."""
        if not self.made:
            return {}
        kinds = list(self._fields)
        parts = (f'SELECT {at}, to_json(t) FROM "{kind.__name__}" t WHERE space = $1' for at, kind in enumerate(kinds))
        with self._using() as db:
            rows = db.execute(" UNION ALL ".join(parts), [space]).fetchall()
        loaded: dict[type[Any], list[Any]] = {kind: [] for kind in kinds}
        for at, row in rows:
            loaded[kinds[at]].append(msgspec.json.decode(row, type=kinds[at]))
        return loaded

    def read(self, work: Callable[[duckdb.DuckDBPyConnection], T]) -> T:
        if not self.made:
            return self._engine.read(work)
        with suppress(Unavailable), self._using() as db:  # a failed write may have spoilt the connection
            return work(db)
        with self._using() as db:
            return work(db)

    def spaces_with(self, kind: type[Any]) -> set[str]:
        if not self.made:
            return set()
        with self._using() as db:
            return {space for (space,) in db.execute(f'SELECT DISTINCT space FROM "{kind.__name__}"').fetchall()}

    def save(self, changes: Mapping[type[Any], Changes], position: int, scrub_due: bool) -> None:
        if not self.made:
            self._make()
        with self._using() as db:
            db.begin()
            for kind, change in changes.items():
                db.execute(
                    f"""DELETE FROM "{kind.__name__}" t USING (SELECT unnest(from_json(?, '[["VARCHAR"]]')) AS pair)
                    WHERE t.space = pair[1] AND t.id = pair[2]""",
                    [as_json(change.keys)],
                )
                self._insert(db, kind, change.rows)
            db.execute("UPDATE progress SET position = ?, scrub_due = scrub_due OR ?", [position, scrub_due])
            db.commit()

    def _insert(self, db: duckdb.DuckDBPyConnection, kind: type[Any], rows: list[tuple[str, Any]]) -> None:
        if stored := self._stored.get(kind):
            select, encoded = stored.unpacking("?"), (stored.encode(space, row) for space, row in rows)
        else:
            shape = as_json([{"space": "VARCHAR", "item": self._columns[kind]}])
            select = f"SELECT pair.space, unnest(pair.item) FROM (SELECT unnest(from_json(?, '{shape}')) AS pair)"
            encoded = (msgspec.json.encode({"space": space, "item": row}) for space, row in rows)
        for some in _lists(encoded):
            db.execute(f'INSERT INTO "{kind.__name__}" {select}', [some])

    def index(self, kinds: Iterable[type[Any]]) -> None:
        """Those of these that are stored and have grown large."""
        with self._using() as db:
            for name in (kind.__name__ for kind in kinds if kind in self._stored):
                if db.execute(f'SELECT count(*) FROM "{name}"').fetchall()[0][0] >= _INDEXED_FROM:
                    db.execute(f'CREATE INDEX IF NOT EXISTS "{name} by code" ON "{name}" (code)')

    @property
    def may_hold_too_much(self) -> bool:
        return self._db is not None and (self._used or self._engine.holds_too_much)

    def relieve(self) -> None:
        """If DuckDB holds too much, let go of the file, and so of all that has been read from it."""
        with self._using() as db:
            [(held,)] = db.execute("SELECT sum(memory_usage_bytes) FROM duckdb_memory()").fetchall()
            if held > _HELD:
                # Closing would do this while readers wait. One that is reading now prevents it, and the closing too.
                with suppress(duckdb.TransactionException):
                    db.execute(f"CHECKPOINT {self._alias}")
        self._used, self._engine.holds_too_much = False, held > _HELD
        with self._attachment:
            if held > _HELD and not self._users:
                self.close()

    def scrub(self) -> None:
        """Copy the live rows to a new file, since DuckDB leaves deleted ones in place."""
        fresh = self._path.with_suffix(".fresh")
        _remove(fresh)
        with self._using() as db:
            alias = _attach(db, fresh)
            try:
                db.execute(f"COPY FROM DATABASE {self._alias} TO {alias}")
                db.execute(f"UPDATE {alias}.progress SET scrub_due = false")
                db.execute(f"CHECKPOINT {alias}")
            finally:
                db.execute(f"DETACH {alias}")
        with self._attachment:
            self.close()
            Path(f"{self._path}.wal").unlink(missing_ok=True)  # if closing could not empty it
            fresh.replace(self._path)

    def retire(self) -> None:
        """Whoever still holds one of its spaces must not open the file again."""
        self._retired = True
        self.close()

    def close(self) -> None:
        """Until its next use."""
        with self._attachment:
            self._attachment.wait_for(lambda: not self._users)
            if self._db is not None:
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
    def _cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._attachment:
            if self._retired:
                raise Moved
            if self._damaged or self._db is None:
                self.audit()
            cursor = self._connect().cursor()
            self._users, self._used = self._users + 1, True
        try:
            with cursor:
                yield cursor.execute(f"USE {self._alias}")
        finally:
            with self._attachment:
                self._users -= 1
                self._attachment.notify_all()

    @contextmanager
    def _using(self) -> Iterator[duckdb.DuckDBPyConnection]:
        try:
            with self._cursor() as db:
                yield db
        except duckdb.Error as error:
            # A failed write can leave the connection unusable; the next use opens another.
            self.close()
            if _DAMAGE.search(str(error)):
                self.condemn()
                self.audit()
            if "No space left" in str(error):
                raise disk_full(self._path.parent) from error
            raise Unavailable(
                f"{self._path} cannot be used ({type(error).__name__}). If the disk is sound, run `orbitwell replay`."
            ) from error


def _attach(db: duckdb.DuckDBPyConnection, path: Path) -> str:
    alias, quoted = f"file_{new_id()}", str(path).replace("'", "''")
    db.execute(f"ATTACH '{quoted}' AS {alias} (TYPE duckdb, {_LAYOUT})")
    return alias


def _lists(encoded: Iterable[bytes]) -> Iterator[str]:
    some, size = list[bytes](), 0
    for row in encoded:
        some.append(row)
        if (size := size + len(row)) >= _SENT_AT_ONCE:
            yield f"[{b','.join(some).decode()}]"
            some, size = [], 0
    if some:
        yield f"[{b','.join(some).decode()}]"


def _remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    Path(f"{path}.wal").unlink(missing_ok=True)

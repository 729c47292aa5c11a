"""How rows lie in DuckDB: a column for each field, or for a `Stored` kind the whole row beside what is asked of it."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any, Generic, Protocol, TypeVar, get_type_hints

import msgspec
from msgspec import Struct, inspect, structs

from orbitwell_common.domain.ids import derived_id

Label = str | int
"""A number stands for itself, and must fit in 63 bits."""

_SCALARS = {
    inspect.BoolType: "BOOLEAN",
    inspect.IntType: "BIGINT",
    inspect.FloatType: "DOUBLE",
    inspect.StrType: "VARCHAR",
    inspect.LiteralType: "VARCHAR",
    inspect.DateTimeType: "VARCHAR",
    inspect.BytesType: "VARCHAR",
}
_OF_EVERY_STORED = {"id": "VARCHAR", "code": "BIGINT", "labels": "BIGINT[]", "body": "VARCHAR"}


class Row(Protocol):
    """A frozen struct. Its class name is its table's."""

    @property
    def id(self) -> str: ...


R = TypeVar("R", bound=Row)


class _NoColumns(Struct):
    pass


def _no_columns(_row: object) -> _NoColumns:
    return _NoColumns()


@dataclass(frozen=True, eq=False)
class Stored(Generic[R]):
    """A kind of row that stays in DuckDB. If either function comes to give something else, change the store's origin.

    In SQL it has `id`, `code` (see `row_code`), `body` (the row as JSON) and the fields of what `columns` returns.
    """

    row: type[R]
    columns: Callable[[R], Struct] = _no_columns
    """Its return annotation gives their types."""
    labels: Callable[[R], Iterable[Label]] = lambda _: ()
    """What a row can be looked up by, besides its id."""

    @cached_property
    def types(self) -> dict[str, str]:
        own = get_type_hints(self.columns)["return"]
        blobs = {each.name: "BLOB" for each in structs.fields(own) if each.type is bytes}
        return _OF_EVERY_STORED | columns_of(own) | blobs

    @cached_property
    def decode(self) -> Callable[[str], R]:
        return msgspec.json.Decoder(self.row).decode

    def encode(self, space: str, row: R) -> bytes:
        """For `unpacking`."""
        cells = structs.asdict(self.columns(row))
        cells.update(
            space=space,
            id=row.id,
            code=row_code(space, row.id),
            labels=list({label_code(label) for label in self.labels(row)}),
            body=as_json(row),
        )
        return msgspec.json.encode(cells)

    def unpacking(self, parameter: str) -> str:
        """The SQL that reads a JSON list of encoded rows."""
        types = {"space": "VARCHAR"} | self.types
        shape = as_json([{name: type_.replace("BLOB", "VARCHAR") for name, type_ in types.items()}])
        cells = (
            f'{"from_base64" if type_ == "BLOB" else ""}(cells."{name}") AS "{name}"' for name, type_ in types.items()
        )
        return f"SELECT {', '.join(cells)} FROM (SELECT unnest(from_json({parameter}, '{shape}')) AS cells)"


Kind = type[Any] | Stored[Any]


@lru_cache(maxsize=4096)
def row_code(space: str, id: str) -> int:
    """A number for an id, which is the same in every table. It has 62 bits, so that others can count on from it."""
    return int(derived_id(space, id)[:16], 16) >> 2


def label_code(label: Label) -> int:
    if isinstance(label, int):
        return label
    return int.from_bytes(hashlib.blake2b(label.encode(), digest_size=8).digest()) >> 1


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


@cache
def columns_of(kind: Any) -> dict[str, str]:
    info = inspect.type_info(kind)
    assert isinstance(info, inspect.StructType)
    return {column.name: _column_type(column.type) for column in info.fields}


def _column_type(info: inspect.Type) -> str:
    if isinstance(info, inspect.UnionType):
        return _column_type(next(member for member in info.types if not isinstance(member, inspect.NoneType)))
    if isinstance(info, inspect.VarTupleType | inspect.ListType) and (inner := _column_type(info.item_type)) != "JSON":
        return f"{inner}[]"
    return _SCALARS.get(type(info), "JSON")

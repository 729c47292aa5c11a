"""CSV as spreadsheets save it: any common separator, with titles above the header and empty rows."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from orbitwell_common.domain.errors import Malformed
from orbitwell_importing.fields import COLUMNS, Record, bare
from orbitwell_importing.files import File
from orbitwell_importing.formats.records import Rows
from orbitwell_importing.items import Item, Skip
from orbitwell_importing.reading import DateOrder, Reading, or_skip
from orbitwell_importing.streams import ITEM_CHARACTERS, lines, opening
from orbitwell_importing.times import Times, order_shown_by

SUFFIXES = (".csv", ".tsv", ".tab")
_SEPARATORS = ",\t;|，"
_TITLE_ROWS = 30
_KNOWN = {name for names in COLUMNS.values() for name in names} | {"id", "ref", "source", "kind", "pinned"}
_DATED = {*COLUMNS["at"], *COLUMNS["created"]}

csv.field_size_limit(ITEM_CHARACTERS)


class Header(NamedTuple):
    separator: str
    line: int
    names: list[str]


def find_header(text: str) -> Header | None:
    """Among the first rows, under each separator, the one that names the most fields. None unless one is a text."""
    found: list[tuple[tuple[int, int], Header]] = []
    for separator in _SEPARATORS:
        for line, written in enumerate(islice(io.StringIO(text), _TITLE_ROWS), 1):
            cells = next(_reader([written], separator), [])
            names = {bare(cell) for cell in cells if len(cell) < 80 and not set(cell) & set(_SEPARATORS)} - {""}
            # A row of data may happen to say `note`.
            if (known := len(names & _KNOWN)) > sum(name.isdigit() for name in names):
                found.append(
                    ((known, len(names)), Header(separator, line, [each.strip().lstrip("# ") for each in cells]))
                )
    best = max(found, key=lambda each: each[0])[1] if found else None
    return best if best and any(bare(name) in COLUMNS["text"] for name in best.names) else None


def _reader(source: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(source, delimiter=separator, skipinitialspace=True)


def read(file: File, reading: Reading) -> Iterator[Item]:
    if (header := find_header(opening(file, reading))) is None:
        raise Malformed(f"None of its first {_TITLE_ROWS} lines is a header with a column such as `text` or `content`.")
    names = [
        name if name and name not in header.names[:at] else f"column {at + 1}" for at, name in enumerate(header.names)
    ]

    @cache
    def order() -> DateOrder | None:
        dated = [at for at, name in enumerate(names) if bare(name) in _DATED]
        rows = _rows(file, header, Reading(reading.options))
        shown = {order_shown_by(cells[at]) for _, cells, _ in rows for at in dated if at < len(cells)} - {None}
        return shown.pop() if len(shown) == 1 else None

    times, rows = Times(reading, order), Rows(file, reading)
    for line, cells, closed in _rows(file, header, reading):
        place = f"{file.name}, line {line}"
        if not closed:
            yield Skip(place, "A quotation mark opens here and is never closed, so the rest of the file is not read.")
        elif any(cell.strip() for cell in cells[len(names) :]):
            yield Skip(
                place, f"It has more cells than the header. Put a text that holds {header.separator!r} in quotes."
            )
        else:
            given = dict(zip(names, [*cells, *[""] * len(names)], strict=False))
            yield from or_skip(place, rows.read, Record(given, COLUMNS, place, reading, times))


def _rows(file: File, header: Header, reading: Reading) -> Iterator[tuple[int, list[str], bool]]:
    """Each with its first line, and whether its quotes were closed. Empty rows and the header again are passed over."""
    taken, ended = header.line, False

    def source() -> Iterator[str]:
        nonlocal taken, ended
        for line in islice(lines(file, reading), header.line, None):
            taken += 1
            yield line
        ended = True

    first = taken + 1
    try:
        for cells in _reader(source(), header.separator):
            trimmed = [cell.strip(" \t\ufeff\x1a\xa0\u3000") for cell in cells]
            remark = len(header.names) > 1 and not any(trimmed[1:]) and re.match(r"#(?: |$)|```$", "".join(trimmed))
            if any(trimmed) and trimmed != header.names and not remark:
                yield first, cells, not ended
            first = taken + 1
    except csv.Error:
        raise Malformed(f"A quotation mark opens on line {first} and is never closed.") from None

"""The `state/` folder beside an Ombre Brain vault: raw turns, reminders and edges."""

from collections.abc import Iterator, Sequence

from orbitwell_common.domain.errors import Invalid, Malformed
from orbitwell_common.messages.reminders import CreateReminder
from orbitwell_importing import values
from orbitwell_importing.building import link_item
from orbitwell_importing.databases import Database, opened
from orbitwell_importing.fields import COLUMNS, Record
from orbitwell_importing.files import File
from orbitwell_importing.formats.records import Rows
from orbitwell_importing.items import Item, LeftOut, ReminderItem, Skip, checked
from orbitwell_importing.objects import objects
from orbitwell_importing.reading import Reading, or_skip
from orbitwell_importing.times import Times

_COUNTS = ("interval_rounds", "cooldown_minutes", "daily_limit", "max_injections")


def read(files: Sequence[File], reading: Reading) -> Iterator[Item]:
    for file in files:
        name = file.pure.name.lower()
        if name in ("raw_events.sqlite", "reminders.sqlite"):
            yield from or_skip(file.name, _database, file, files, reading)
        elif "edge" in name and file.suffix == ".jsonl":
            yield from or_skip(file.name, _edges, file, reading)
        elif not name.endswith(("-wal", "-shm")):
            yield LeftOut("files of state/ such as portraits, dreams and the darkroom")


def _database(file: File, beside: Sequence[File], reading: Reading) -> Iterator[Item]:
    turns = file.pure.name.lower().startswith("raw")
    read_row = Rows(file, reading, "ombre").turn if turns else _reminder
    with opened(file, beside, reading) as database:
        for place, row in database.rows(_table(database, file.pure.stem.lower(), "role" if turns else "title")):
            yield from or_skip(place, read_row, Record(row, COLUMNS, place, reading, Times(reading)))


def _table(database: Database, usual: str, column: str) -> str:
    for table in sorted(database.tables, key=lambda table: table != usual):
        if column in database.columns(table):
            return table
    raise Malformed(f"It has no table with a column `{column}`.")


def _reminder(record: Record) -> Iterator[Item]:
    stated = {name: value for name, value in record.rest.items() if not values.is_blank(value)}
    fields = {name: stated.get(name) for name in ("title", "content", "repeat_rule", "channel", "session_id")}
    fields |= {name: record.time(stated[name]) for name in ("next_due_at", "start_at", "end_at") if name in stated}
    try:
        fields |= {
            name: count for name in _COUNTS if name in stated and (count := values.whole_number(stated[name])) >= 0
        }
    except ValueError:
        raise Invalid(f"One of {', '.join(_COUNTS)} is not a number.") from None
    status = record.word("status").lower() or "active"
    request = checked(CreateReminder, fields)
    yield ReminderItem(
        record.place, request, "active" if status == "active" else "done" if status == "done" else "archived"
    )


def _edges(file: File, reading: Reading) -> Iterator[Item]:
    for found in objects(file, reading):
        if isinstance(found, Skip):
            yield found
            continue
        place, edge = found
        if edge.get("source") and edge.get("target"):
            yield link_item(place, edge["source"], edge["target"], edge | {"type": edge.get("relation_type")})
        else:
            yield LeftOut("edges that do not join two memories")

"""A file of JSON objects, whose shape says what they are."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

from orbitwell_common.domain.errors import OrbitwellError
from orbitwell_importing.fields import COLUMNS, Record
from orbitwell_importing.files import File
from orbitwell_importing.formats import (
    chats,
    claude_account,
    cursor,
    graphs,
    open_webui,
    openclaw,
    sillytavern,
    transcripts,
)
from orbitwell_importing.formats.records import Rows
from orbitwell_importing.items import Item, Skip
from orbitwell_importing.objects import Object, objects
from orbitwell_importing.reading import Format, Reading, or_skip
from orbitwell_importing.times import Times

_GLANCE = 30
_SHAPES: dict[Format, Callable[[Object], bool]] = {
    "chatgpt": lambda found: "mapping" in found,
    "claude": lambda found: "chat_messages" in found or claude_account.is_part(found),
    "open-webui": open_webui.is_chat,
    "sillytavern": sillytavern.is_line,
    "transcript": transcripts.is_line,
    "openclaw": openclaw.is_line,
    "cursor": cursor.is_line,
    "mcp-memory": graphs.is_part,
}
_Reader = Callable[[str, Object], Iterator[Item]]


def format_of(file: File, reading: Reading) -> Format | None:
    """None unless one of its first objects is known."""
    quiet = Reading(reading.options)
    shape: Format | None = None
    try:
        for found in islice(objects(file, quiet), _GLANCE):
            if isinstance(found, Skip):
                continue
            if known := next((format for format, fits in _SHAPES.items() if fits(found[1])), None):
                return known
            record = Record(found[1], COLUMNS, "", quiet, Times(quiet))
            if any(map(record.names_of, ("text", "messages", "turns"))):
                shape = "jsonl"
    except OrbitwellError:
        return shape or "jsonl"  # whose reader will say what is wrong
    return shape


def read(file: File, format: Format, beside: Sequence[File], reading: Reading) -> Iterator[Item]:
    read_one = _reader(file, format, beside, reading)
    for found in objects(file, reading):
        yield from [found] if isinstance(found, Skip) else or_skip(found[0], read_one, *found)


def _reader(file: File, format: Format, beside: Sequence[File], reading: Reading) -> _Reader:
    times, rows = Times(reading), Rows(file, reading)

    def claude(place: str, found: Object) -> Iterator[Item]:
        if claude_account.is_part(found):
            return claude_account.read(place, found, file, beside, reading)
        return chats.claude(place, found, times)

    readers: dict[Format, Callable[[], _Reader]] = {
        "chatgpt": lambda: partial(chats.chatgpt, times=times),
        "claude": lambda: claude,
        "open-webui": lambda: partial(open_webui.read, times=times),
        "sillytavern": lambda: sillytavern.Chat(file, reading).read,
        "transcript": lambda: transcripts.Session(file, reading).read,
        "cursor": lambda: cursor.Session(file, reading).read,
        "openclaw": lambda: openclaw.Session(file, reading).read,
        "mcp-memory": lambda: partial(graphs.read, file=file),
        "jsonl": lambda: lambda place, found: rows.read(Record(found, COLUMNS, place, reading, times)),
    }
    return readers[format]()

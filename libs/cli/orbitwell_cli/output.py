"""Printing for people and for programs. What users wrote is never read as markup or as terminal codes."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from datetime import datetime
from zoneinfo import ZoneInfo

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

INTERRUPTED = 130
"""The exit status after Ctrl-C."""

_QUIET_SECONDS = 10
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def print_json(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False), flush=True)


def print_line(line: str) -> None:
    print(_CONTROL.sub("\ufffd", line), flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The last column takes what room is left."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(headings))
    for index, heading in enumerate(headings):
        table.add_column(heading, no_wrap=index < len(headings) - 1, overflow="fold")
    for row in rows:
        table.add_row(*(Text(_CONTROL.sub("\ufffd", str(cell).replace("\r\n", "\n"))) for cell in row))
    Console().print(table)


def local_time(iso: str, pattern: str = "%Y-%m-%d %H:%M") -> str:
    return datetime.fromisoformat(iso).astimezone().strftime(pattern)


def local_day(iso: str, zone: ZoneInfo | None) -> str:
    """Given the space's zone, a date that was stored without a time keeps its day."""
    return str(datetime.fromisoformat(iso).astimezone(zone).date())


def space_time(iso: str, zone: ZoneInfo) -> str:
    """In the zone in which the space reads times, which is named unless this machine's clock would show the same."""
    time = datetime.fromisoformat(iso).astimezone(zone)
    return f"{time:%Y-%m-%d %H:%M}" + ("" if time.utcoffset() == time.astimezone().utcoffset() else f" ({zone.key})")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def excerpt(text: str, length: int = 300) -> str:
    line = " ".join(text.split())
    return line if len(line) <= length else line[: length - 1] + "…"


def score_parts(parts: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {part:+.2f}" for name, part in parts.items())


@contextmanager
def progress(first: str) -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal, and elsewhere a line now and then. Both go to standard error."""
    from rich.progress import Progress

    terminal, told = sys.stderr.isatty(), time.monotonic()
    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty())
    task = bar.add_task(first, total=None)

    def show(description: str, done: int, total: int) -> None:
        nonlocal told
        bar.update(task, description=description, completed=done, total=total)
        if not terminal and time.monotonic() > told + _QUIET_SECONDS:
            told = time.monotonic()
            print(f"{done / (total or 1):.0%}: {description}", file=sys.stderr)

    with bar if terminal else nullcontext():
        yield show

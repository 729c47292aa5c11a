"""Commands that bring memory in from files, and write it out to them."""

import asyncio
import shlex
import signal
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from msgspec.structs import replace
from typer import Argument, BadParameter, Exit, Option, prompt

from orbitwell_cli import indexing
from orbitwell_cli.commands.options import Data, Json, Space, connect
from orbitwell_cli.output import INTERRUPTED, counted, print_json, print_line, progress
from orbitwell_cli.projects import label_of, label_to_store
from orbitwell_common.domain.errors import Invalid, Malformed, NotFound, Unavailable
from orbitwell_importing.items import Skip
from orbitwell_importing.reading import DATES, ENCODING, FORMAT, ZONE, DateOrder, Format, Options, ZoneNeeded
from orbitwell_importing.report import Report

if TYPE_CHECKING:
    from orbitwell_cli.agents.history import History
    from orbitwell_importing.asking import Ask

_AGAIN = "Run the same command again to go on; nothing is stored twice."
_PLACES = 20
_FLAGS = {FORMAT: "--format", ZONE: "--time-zone", DATES: "--dates dmy, mdy or ymd", ENCODING: "--encoding"}


def import_(
    path: Annotated[Path, Argument(help="A file, a zip or a folder.")],
    format: Annotated[Format | None, Option(help="Detected if left out.", case_sensitive=False)] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Read and check everything, and store nothing.")] = False,
    time_zone: Annotated[str | None, Option(help="Of times without an offset.", show_default="the space's")] = None,
    dates: Annotated[DateOrder | None, Option(help="How to read 01/02/2024.", case_sensitive=False)] = None,
    encoding: Annotated[str | None, Option(help="Such as cp932 or big5. Detected if left out.")] = None,
    restore_erased: Annotated[bool, Option("--restore-erased", help="Also store what has been erased here.")] = False,
    project: Annotated[
        str | None, Option(help="For what names no project itself. Use . for this folder's.", callback=label_of)
    ] = None,
    wait: Annotated[bool, Option(help="Until it can be found by meaning, and not only by its words.")] = True,
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Import notes, exported chats, transcripts, CSV, JSON Lines, or the memories of another system."""
    if project and not dry_run:
        with connect(data, space) as instance:
            project = label_to_store(instance, project)
    options = Options(
        format=format,
        time_zone=time_zone,
        dates=dates,
        encoding=encoding,
        dry_run=dry_run,
        restore_erased=restore_erased,
        project=project,
    )
    # As Ctrl-C does, so that an unpacked copy is removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with _asking(data, space) as ask:
            report = _run(path, space, ask, options, quietly=as_json)
    except KeyboardInterrupt:
        print(f"Stopped. {_AGAIN}", file=sys.stderr)
        raise Exit(INTERRUPTED) from None
    except Unavailable as error:
        raise Unavailable(f"{error} {_AGAIN}") from None
    except Malformed as error:
        raise Malformed(_with_flags(str(error))) from None
    report.skips = [replace(skip, cause=_with_flags(skip.cause)) for skip in report.skips]
    report.notices = {_with_flags(notice): count for notice, count in report.notices.items()}
    if as_json:
        print_json(msgspec.to_builtins(report))
    else:
        _summarise(report, space)
    if report.skipped and not (report.found or report.erased or report.private):
        raise Invalid(f"Nothing could be imported. {report.skips[0].cause}")
    if not dry_run:
        _follow(report, space, data, wait=wait)


def _follow(report: Report, space: str, data: Path | None, *, wait: bool) -> None:
    """An import that found only what was there may be the repeat of one that was cut short."""
    if report.found:
        sys.stdout.flush()
        with _asking(data, space) as ask:
            indexing.follow(ask, space, wait=wait)


def _with_flags(cause: str) -> str:
    for option, flag in _FLAGS.items():
        cause = cause.replace(option, flag)
    return cause


def import_history(history: "History", space: str, data: Path | None) -> None:
    """A coding agent's own files, one by one, so that a bad one costs no other."""
    from orbitwell_importing.running import run_import

    work = [(file, Options(format="transcript")) for file in history.transcripts]
    work += [(note.file, Options(format="notes", project=note.project)) for note in history.notes]
    sizes = [file.stat().st_size for file, _ in work]
    whole = Report(total_bytes=sum(sizes))

    async def run(ask: "Ask", show: Callable[[Report], None]) -> None:
        for (file, options), size in zip(work, sizes, strict=True):
            try:
                part = await run_import(file, space, ask, options)
            except (Malformed, NotFound) as error:
                part = Report(skipped=1, skips=[Skip(file.name, str(error))])
            for skip in part.skips:
                print_line(f"Skipped in {file.parent}: {skip.place}: {_with_flags(skip.cause)}")
            _add(whole, part)
            whole.read_bytes += size
            show(whole)

    try:
        with _asking(data, space) as ask, _progress() as show:
            asyncio.run(run(ask, show))
    except KeyboardInterrupt:
        print("Stopped. Connect again with --import-history to go on; nothing is stored twice.", file=sys.stderr)
        raise Exit(INTERRUPTED) from None
    if work:
        _summarise(whole, space)
    for folder, count in Counter(file.parent for file in history.unplaced).items():
        command = shlex.join(["orbitwell", "import", str(folder), "--project", "NAME"])
        print_line(f"Left out {counted(count, 'memory file')} whose project is not known. Name it: `{command}`")
    _follow(whole, space, data, wait=True)


def _add(whole: Report, part: Report) -> None:
    whole.formats = list(dict.fromkeys([*whole.formats, *part.formats]))
    for total, tally in ((whole.memories, part.memories), (whole.turns, part.turns)):
        total.new += tally.new
        total.duplicate += tally.duplicate
    whole.left_out = dict(Counter(whole.left_out) + Counter(part.left_out))
    whole.withheld += part.withheld
    whole.revised += part.revised
    whole.erased += part.erased
    whole.private += part.private
    whole.skipped += part.skipped
    whole.secrets += part.secrets


def _run(path: Path, space: str, ask: "Ask", options: Options, *, quietly: bool) -> Report:
    """With `quietly`, standard output is left to the caller."""
    from orbitwell_importing.running import run_import

    def tell(skip: Skip) -> None:
        with redirect_stdout(sys.stderr) if quietly else nullcontext():
            print_line(f"Skipped {skip.place}: {_with_flags(skip.cause)}")

    options = replace(options, ask_zone=sys.stdin.isatty() and sys.stderr.isatty())
    while True:
        try:
            with _progress() as show:
                return asyncio.run(run_import(path, space, ask, options, on_progress=show, on_skip=tell))
        except ZoneNeeded:
            question = "Some times have no offset, and the space has no time zone. Whose are they (such as Asia/Tokyo)?"
            options = replace(options, time_zone=prompt(question, "UTC", value_proc=_zone, err=True))


def _zone(name: str) -> str | None:
    try:
        return Options(time_zone=name.strip()).time_zone
    except Invalid as error:
        raise BadParameter(str(error)) from None


def export(
    folder: Annotated[Path, Argument(help="A new or empty folder.", metavar="DIR")],
    space: Space = "default",
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Write each memory to a Markdown file, which `import` reads back."""
    from orbitwell_importing.exporting import run_export

    with _asking(data, space) as ask:
        count = asyncio.run(run_export(folder, space, ask))
    return print_json({"memories": count}) if as_json else print_line(f"Wrote {_memories(count)} to {folder}.")


@contextmanager
def _asking(data: Path | None, space: str) -> Iterator["Ask"]:
    from orbitwell_cli.remote import Remote
    from orbitwell_importing.loading import REQUESTS_AT_ONCE

    with connect(data, space) as connection, ThreadPoolExecutor(REQUESTS_AT_ONCE) as threads:
        yield Remote(connection, threads).ask


@contextmanager
def _progress() -> Iterator[Callable[[Report], None]]:
    with progress("Reading") as show:
        yield lambda report: show(f"{report.found:,} items", report.read_bytes, report.total_bytes)


def _memories(count: int) -> str:
    return "1 memory" if count == 1 else f"{count:,} memories"


def _summarise(report: Report, space: str) -> None:
    formats = ", ".join(report.formats)
    print_line(f"Read as {formats}, and stored nothing:" if report.dry_run else f"Imported {formats} into {space!r}:")
    for name, tally in (("Memories", report.memories), ("Turns", report.turns), ("Reminders", report.reminders)):
        if report.dry_run and tally.new:
            print_line(f"  {name}: {tally.new:,}")
        elif tally.new or tally.duplicate:
            print_line(f"  {name}: {tally.new:,} new, {tally.duplicate:,} already there")
    if report.revised:
        print_line(f"  Memories updated from changed notes: {report.revised:,}")
    if not (report.found or report.erased or report.private):
        print_line("  No memory or turn was found.")
    if report.relations:
        print_line(f"  Relations: {report.relations:,}")
    print_line(f"  Skipped: {report.skipped:,}")
    for cause, count in report.left_out.items():
        print_line(f"  Left out {cause}: {count:,}")
        places = [each.place for each in report.withheld if each.cause == cause]
        for place in places[:_PLACES]:
            print_line(f"    {place}")
        if len(places) > _PLACES:
            print_line(f"    and {len(places) - _PLACES:,} more, which --json lists")
    if report.erased:
        print_line("  What was erased stays erased, unless you add --restore-erased.")
    if report.secrets:
        print_line(f"  Memories that hold a secret: {report.secrets:,}")
    for notice, count in report.notices.items():
        print_line(f"Note: {notice}{f' ({count:,} times)' if count > 1 else ''}")

"""One import, from a path to a report.

It keeps no record of its own progress. The instance knows what it holds, and neither stores nor embeds that again, so
running an import a second time is how it is resumed, from any machine.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import chain
from pathlib import Path

from orbitwell_common.domain.errors import Forbidden
from orbitwell_common.messages.writes import GetSettings
from orbitwell_common.runtime.worker import Worker
from orbitwell_importing import databases, detection
from orbitwell_importing.asking import Ask, ended
from orbitwell_importing.files import files_at
from orbitwell_importing.items import Item, MemoryItem, Skip, TurnItem
from orbitwell_importing.loading import Loader
from orbitwell_importing.reading import Options, Reading
from orbitwell_importing.report import Report
from orbitwell_importing.screening import screened

# About a second of logging, and well within what one request may hold. The next is read and sent meanwhile.
_WINDOW_TEXTS, _WINDOW_CHARACTERS, _WINDOW_ITEMS = 768, 512 * 1024, 5000
_IN_FLIGHT = 2


async def run_import(
    path: Path,
    space: str,
    ask: Ask,
    options: Options | None = None,
    *,
    on_progress: Callable[[Report], None] | None = None,
    on_skip: Callable[[Skip], None] | None = None,
    stop: asyncio.Event | None = None,
) -> Report:
    """Files are read in a thread, and the callbacks are called on the loop. A bad item is skipped, and never raises.

    When it returns, all can be found by its words. The instance embeds it behind live work, as `GetIndexing` tells.
    Once `stop` is set, nothing more is sent, and the report waits for what is under way.
    """
    reading = Reading(options)
    report = Report(dry_run=reading.options.dry_run)
    loader = Loader(ask, space, reading, report, on_skip or (lambda _: None))

    def tell() -> None:
        report.notices = dict(reading.notices)
        if on_progress:
            on_progress(report)

    async def store(window: list[Item], reached: int) -> None:
        await loader.store(window)
        report.read_bytes = max(report.read_bytes, reached)
        tell()

    reader, held = Worker("import"), ExitStack()
    flying: deque[asyncio.Task[None]] = deque()
    try:
        items = await reader.run(_opened, path, reading, report, held)
        if not report.dry_run or reading.options.compare:
            with suppress(Forbidden):  # a token that may only write
                reading.space_zone = (await ask(space, GetSettings())).time_zone
        tell()
        while window := await reader.run(_window, items):
            if len(flying) == _IN_FLIGHT:
                await flying.popleft()
            if stop and stop.is_set():
                report.stopped = True
                break
            flying.append(asyncio.create_task(store(window, reading.read_bytes)))
        while flying:
            await flying.popleft()
        if not report.stopped:
            await loader.finish()
            report.read_bytes = report.total_bytes
    finally:
        await ended(flying)
        await reader.close(held.close)
    report.done = True
    tell()
    return report


def _opened(path: Path, reading: Reading, report: Report, held: ExitStack) -> Iterator[Item]:
    databases.remove_abandoned_copies()
    parts, said = detection.plan(path, held.enter_context(files_at(path)), reading)
    report.formats = list(dict.fromkeys(part.format for part in parts))
    report.total_bytes = sum(file.size for part in parts for file in part.files)
    return chain(said, screened(held.enter_context(closing(detection.items(parts, reading)))))


def _window(items: Iterator[Item]) -> list[Item]:
    window: list[Item] = []
    texts = characters = 0
    for item in items:
        window.append(item)
        if isinstance(item, MemoryItem | TurnItem):
            texts += 1
            characters += len(item.request.text if isinstance(item, MemoryItem) else item.turn.text)
        if texts == _WINDOW_TEXTS or characters > _WINDOW_CHARACTERS or len(window) == _WINDOW_ITEMS:
            break
    return window

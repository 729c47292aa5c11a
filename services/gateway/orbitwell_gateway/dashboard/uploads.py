"""Import by upload. The reply is a line of JSON for each report of progress, so any gateway can serve it alone."""

import asyncio
import re
import shutil
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

import msgspec
from starlette.requests import Request as HttpRequest
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from orbitwell_common import telemetry
from orbitwell_common.domain.errors import OrbitwellError, TooLarge
from orbitwell_common.runtime.disk import MIB, require_room
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.dashboard import zones
from orbitwell_gateway.dashboard.rendering import HEADERS
from orbitwell_gateway.dashboard.visit import Visit
from orbitwell_gateway.http.parsing import chunks_of
from orbitwell_gateway.http.replies import Failure, Problem
from orbitwell_importing.reading import Options
from orbitwell_importing.report import Report

LIMIT = 4096 * MIB
_REPORT_SECONDS = 0.3
_NAME_BYTES = 200


class Uploads:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._folder = host.settings.data / ".orbitwell-uploads"
        # What a crash left here is private text that no erasure would reach.
        shutil.rmtree(self._folder, ignore_errors=True)

    async def receive(self, visit: Visit) -> Response:
        options = visit.asked(Options)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        file = Path(tempfile.mkdtemp(dir=self._folder)) / file_name(visit.param("name"))
        try:
            await self._save(visit.http, file)
            if not options.dry_run:
                await zones.adopt(visit)
        except BaseException:
            shutil.rmtree(file.parent)
            raise
        return _Importing(self._host, file, visit.space, options)

    async def _save(self, http: HttpRequest, file: Path) -> None:
        too_large = TooLarge(f"An upload has at most {LIMIT >> 30} GiB. Use `orbitwell import` for this one.")
        if (stated := int(http.headers.get("content-length", 0))) > LIMIT:
            raise too_large
        require_room(self._folder, stated + self._host.settings.disk_reserve_mib * MIB)
        with await asyncio.to_thread(file.open, "wb") as out:
            async for chunk in chunks_of(http, LIMIT, too_large):
                await asyncio.to_thread(out.write, chunk)


def file_name(stated: str) -> str:
    """The name is kept where it can be: it tells the format, and is a note's title."""
    name = re.sub(r'[\x00-\x1f<>:"|?*]', "_", re.split(r"[/\\]", stated)[-1]).strip(". ")
    return name.encode()[-_NAME_BYTES:].decode(errors="ignore") or "upload"


class _Importing(StreamingResponse):
    """The import lasts as long as this reply does, and the file is deleted however that ends."""

    def __init__(self, host: Host, file: Path, space: str, options: Options) -> None:
        super().__init__(self._lines(), headers=HEADERS | {"X-Accel-Buffering": "no"}, media_type="application/jsonl")
        self._file = file
        self._latest: Report | Failure | None = None
        self._work = asyncio.create_task(self._run(host, space, options))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._work.cancel()
            await asyncio.wait([self._work])
            shutil.rmtree(self._file.parent, ignore_errors=True)

    async def _run(self, host: Host, space: str, options: Options) -> None:
        from orbitwell_importing.running import run_import

        try:
            self._latest = await run_import(self._file, space, host.bus.ask, options, on_progress=self._note)
        except OrbitwellError as error:
            self._latest = Failure(Problem(error.code, str(error).replace(f"{self._file.parent}/", "")))
        except Exception as error:
            telemetry.log_fault("import failed", error)
            self._latest = Failure(Problem("internal", "The import failed. The gateway's log has the details."))

    def _note(self, report: Report) -> None:
        self._latest = report

    async def _lines(self) -> AsyncIterator[bytes]:
        finished = False
        while not finished:
            finished = bool((await asyncio.wait([self._work], timeout=_REPORT_SECONDS))[0])
            yield msgspec.json.encode(self._latest) + b"\n"

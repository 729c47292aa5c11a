"""Import by upload. The reply is a line of JSON for each report of progress, so any gateway can serve it alone."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from starlette.requests import Request as HttpRequest
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from orbitwell_common import telemetry
from orbitwell_common.domain.errors import OrbitwellError, TooLarge, Unavailable
from orbitwell_common.domain.ids import new_id
from orbitwell_common.messages.base import Done
from orbitwell_common.runtime.disk import MIB, require_room
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.dashboard import zones
from orbitwell_gateway.dashboard.rendering import HEADERS
from orbitwell_gateway.dashboard.upload_files import Milliseconds, file_name, save_one, save_several
from orbitwell_gateway.dashboard.upload_reports import remarks
from orbitwell_gateway.dashboard.visit import Visit
from orbitwell_gateway.http.parsing import chunks_of
from orbitwell_gateway.http.replies import json_reply
from orbitwell_importing.reading import Options
from orbitwell_importing.report import Report

LIMIT = 4096 * MIB
_REPORT_SECONDS = 0.3
# An import goes on while its key exists, so whichever gateway is asked can stop it.
_RUNNING = "upload.{}"


class _Sent(Struct, frozen=True, kw_only=True):
    """With `several`, the body holds the files of a folder. `stop` is the id of an upload that is under way."""

    name: str = ""
    modified: Milliseconds | None = None
    several: bool = False
    stop: Annotated[str, Meta(pattern=r"^[0-9a-f]{16}(?!\n)$")] | None = None


class Uploads:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._folder = host.settings.data / ".orbitwell-uploads"
        # What a crash left here is private text that no erasure would reach.
        shutil.rmtree(self._folder, ignore_errors=True)

    async def receive(self, visit: Visit) -> Response:
        sent, options = visit.asked(_Sent), visit.asked(Options, compare=True, ask_zone=False)
        if sent.stop:
            await self._host.kv.delete(_RUNNING.format(sent.stop))
            return json_reply(Done())
        self._folder.mkdir(mode=0o700, exist_ok=True)
        path, id = Path(tempfile.mkdtemp(dir=self._folder)) / file_name(sent.name), new_id()
        try:
            await self._save(visit.http, path, sent)
            if not options.dry_run:
                await zones.adopt(visit)
            await self._host.kv.put(_RUNNING.format(id), b"running")
        except BaseException:
            shutil.rmtree(path.parent)
            raise
        return _Importing(visit, id, path, options)

    async def _save(self, http: HttpRequest, path: Path, sent: _Sent) -> None:
        too_large = TooLarge(f"An upload has at most {LIMIT >> 30} GiB. Use `orbitwell import` for this one.")
        if (stated := int(http.headers.get("content-length", 0))) > LIMIT:
            raise too_large
        require_room(self._folder, stated + self._host.settings.disk_reserve_mib * MIB)
        chunks = chunks_of(http, LIMIT, too_large)
        await (save_several(chunks, path) if sent.several else save_one(chunks, path, sent.modified))


class _Importing(StreamingResponse):
    """The import lasts as long as this reply does, and its files are deleted however that ends."""

    def __init__(self, visit: Visit, id: str, path: Path, options: Options) -> None:
        headers = HEADERS | {"X-Accel-Buffering": "no", "X-Upload-Id": id}
        super().__init__(self._lines(), headers=headers, media_type="application/jsonl")
        self._visit, self._key, self._path = visit, _RUNNING.format(id), path
        self._report: Report | None = None
        self._stop = asyncio.Event()
        self._work = asyncio.create_task(self._run(options))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._work.cancel()
            await asyncio.wait([self._work])
            shutil.rmtree(self._path.parent, ignore_errors=True)
            with suppress(Unavailable):  # the key says nothing
                await self._visit.host.kv.delete(self._key)

    async def _run(self, options: Options) -> OrbitwellError | None:
        from orbitwell_importing.running import run_import

        space, ask = self._visit.space, self._visit.host.bus.ask
        try:
            await run_import(self._path, space, ask, options, on_progress=self._note, stop=self._stop)
        except OrbitwellError as error:
            return error
        except Exception as error:
            telemetry.log_fault("import failed", error)
            return OrbitwellError("The import failed. The gateway's log has the details.")
        return None

    def _note(self, report: Report) -> None:
        self._report = report

    async def _lines(self) -> AsyncIterator[bytes]:
        while not (await asyncio.wait([self._work], timeout=_REPORT_SECONDS))[0]:
            counts = self._report and msgspec.structs.replace(self._report, skips=[], withheld=[], done=False)
            yield msgspec.json.encode(counts) + b"\n"
            with suppress(Unavailable):  # the import outlasts an outage
                if await self._visit.host.kv.get(self._key) is None:
                    self._stop.set()
        yield await asyncio.to_thread(self._last_line, self._work.result())

    def _last_line(self, error: OrbitwellError | None) -> bytes:
        """An import that has failed may have stored something first, so its counts go with the error."""
        words, line = self._visit.words, dict[str, object]()
        if self._report:
            line = msgspec.to_builtins(self._report) | {"remarks": remarks(self._report, words)}
        if error:
            message = str(error).replace(f"{self._path.parent}/", "")
            line["error"] = {"code": error.code, "message": message, "said": words.explain_to_a_form(message)}
        return msgspec.json.encode(line) + b"\n"

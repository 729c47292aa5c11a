"""One space and its folder, kept alike a round at a time."""

import asyncio
import time
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path, PurePosixPath
from zoneinfo import ZoneInfo

import structlog
from msgspec.structs import replace

from orbitwell_common.domain.errors import Conflict, Malformed
from orbitwell_common.messages.writes import GetSettings, Remember, RememberMany, Written, WrittenItems
from orbitwell_common.runtime.host import Host
from orbitwell_common.text.secrets import without_private
from orbitwell_gateway.vault import merging
from orbitwell_gateway.vault.changes import Changes
from orbitwell_gateway.vault.folder import FileChanged, Folder, Seen
from orbitwell_gateway.vault.pairing import Pairing
from orbitwell_gateway.vault.state import FileRecord, StateFile
from orbitwell_gateway.vault.survey import Survey, survey
from orbitwell_importing.asking import REFUSALS, each_of
from orbitwell_importing.building import remember_request
from orbitwell_importing.files import printable
from orbitwell_importing.formats.notes import day_in
from orbitwell_importing.formats.scaffolding import is_template
from orbitwell_importing.markdown import stamped

logger = structlog.get_logger()

# An erasure waits for the round that is under way, so each is short.
_ROUND_MEMORIES, _ROUND_NEW_FILES = 200, 32
_LATELY = timedelta(minutes=10)
_ERASED_BEFORE = "A note of this name, or with this `ref`, has been erased. Delete it, or if it is new, change that."


@dataclass(frozen=True)
class SettlingTimes:
    """In seconds. Editors save in several steps, and some take the file away between two of them."""

    saving: float = 1.0
    deleting: float = 3.0


class Mirror:
    def __init__(self, host: Host, space: str, path: Path, changes: Changes, patience: SettlingTimes) -> None:
        self.folder = Folder(path)
        self.needs_scan = True
        self._host = host
        self._space = space
        self._changes = changes
        self._patience = patience
        self._file = StateFile(self.folder)
        self._refused: dict[str, tuple[object, str]] = {}
        """By a file's name or a memory's id: what it was like when it was refused, and why."""
        self._missing: tuple[list[str], float] = [], 0.0
        self._latest: dict[str, str] = {}

    async def round(self) -> bool:
        """Says whether there is more to do."""
        if self._space == "default" or self._changes.spaces[self._space].latest:
            await asyncio.to_thread(self.folder.path.mkdir, 0o700, exist_ok=True)
        elif not await asyncio.to_thread(self.folder.path.is_dir):
            return False
        found = await self._survey()
        zone = (await self._host.bus.ask(self._space, GetSettings())).zone
        try:
            await asyncio.to_thread(self._bury, found)
            # New files come first. After a crash one of them may be a memory already, which then needs no other.
            more = await self._take_in(found, zone) or await self._settle(found, zone)
            more |= await self._deletions(found, zone)
        finally:
            await asyncio.to_thread(self._save, found)
        return more or self.needs_scan

    async def scrub(self) -> None:
        self.needs_scan = True
        found = await self._survey()
        await asyncio.to_thread(self._bury, found)
        await asyncio.to_thread(self._save, found)

    async def _survey(self) -> Survey:
        if await asyncio.to_thread(self._file.load) or self.needs_scan:
            self.needs_scan = False
            try:
                await asyncio.to_thread(self.folder.scan)
            except BaseException:
                self.needs_scan = True
                raise
        await self._changes.catch_up()
        self._latest = dict(self._changes.spaces[self._space].latest)
        files, filed = self.folder.files.values(), self._file.state.filed
        # One that is in the log again has come back with a backup.
        earlier = self._file.state.erased - self._latest.keys()
        return await asyncio.to_thread(lambda: survey(files, filed, self._latest, earlier | self._changes.erased))

    def _bury(self, found: Survey) -> None:
        for file in found.erased:
            self.folder.bury(file)
        filed = self._file.state.filed
        for id in [id for id in filed if id in self._changes.erased]:
            del filed[id]
            self._file.state.erased.add(id)
        self.folder.drop_draft()

    def _save(self, found: Survey) -> None:
        standing = dict(self._likeness(file, id) for id, file in found.files.items())
        standing |= dict(self._likeness(file, "") for file in found.new)
        standing |= dict(self._likeness(None, id) for id in self._refused if id in self._latest)
        self._refused = {name: each for name, each in self._refused.items() if standing.get(name) == each[0]}
        if self.folder.path.is_dir():
            self._file.save()
            self.folder.list_problems(found.problems | {name: why for name, (_, why) in self._refused.items() if why})

    def _is_refused(self, file: Seen | None, id: str = "") -> bool:
        name, like = self._likeness(file, id)
        return name in self._refused and self._refused[name][0] == like

    def _likeness(self, file: Seen | None, id: str) -> tuple[str, object]:
        return file.name if file else id, (file and file.digest, self._latest.get(id))

    @contextmanager
    def _trying(self, file: Seen | None, id: str = "") -> Iterator[None]:
        """What is refused stays as it is, and is tried again when the file or the memory changes."""
        try:
            yield
        except FileChanged:
            self.needs_scan = True
        except (*REFUSALS, Malformed, PermissionError) as error:
            name, like = self._likeness(file, id)
            self._refused[name] = like, "It may not be written." if isinstance(error, OSError) else str(error)

    def _is_saved(self, file: Seen | None) -> bool:
        return file is None or time.monotonic() >= file.since + self._patience.saving

    def _pairing(self, id: str, zone: ZoneInfo) -> Pairing:
        filed = self._file.state.filed.setdefault(id, FileRecord())
        if filed.event and filed.event not in self._changes.spaces[self._space].events:
            # The log has been restored to before they agreed, so the file may be all that is left of a later version.
            filed.event, filed.versions = "", {}
        return Pairing(self._host.bus.ask, self._changes, self._space, zone, self.folder, id, filed)

    async def _settle(self, found: Survey, zone: ZoneInfo) -> bool:
        waiting = [id for id in found.changed if not self._is_refused(found.files.get(id), id)]
        ready = [id for id in waiting if self._is_saved(found.files.get(id))][:_ROUND_MEMORIES]
        for id in ready:
            with self._trying(file := found.files.get(id), id):
                await self._pairing(id, zone).settle(file, forgotten=self._is_forgotten(id))
                self._file.state.filed[id].event = self._latest[id]
        # Once more after any work, since what it wrote may be news for the list of problems.
        return bool(waiting) or any(not self._is_refused(file) for file in found.new)

    def _is_forgotten(self, id: str) -> bool:
        return id in self._changes.spaces[self._space].forgotten

    async def _take_in(self, found: Survey, zone: ZoneInfo) -> bool:
        """Says whether any file has become a memory."""
        ready = [file for file in found.new if self._is_saved(file) and not self._is_refused(file)][:_ROUND_NEW_FILES]
        notes: list[tuple[Seen, merging.Side, Remember]] = []
        for file in ready:
            with self._trying(file):
                notes.append((file, *await asyncio.to_thread(self._read_new, file, zone)))

        def send(some: Sequence[Remember]) -> Awaitable[WrittenItems]:
            return self._host.bus.ask(self._space, RememberMany(tuple(some)))

        outcomes = await each_of([request for _, _, request in notes], send)
        for (file, side, request), outcome in zip(notes, outcomes, strict=True):
            with self._trying(file):
                if not isinstance(outcome, Written):
                    raise outcome
                if outcome.left_out:
                    raise Conflict(_ERASED_BEFORE if outcome.left_out == "erased" else "")
                id = outcome.id
                if outcome.duplicate:  # someone has written it anew, which brings back what is forgotten
                    id = (await self._host.bus.ask(self._space, replace(request, restore=True))).id
                await asyncio.to_thread(self._adopt, file, side, id)
        return bool(notes)

    def _read_new(self, file: Seen, zone: ZoneInfo) -> tuple[merging.Side, Remember]:
        if is_template(file.name, text := self.folder.read(file)):
            raise Malformed("")  # with an id in it, every note made from it would be taken for its copy
        side = merging.file_side(text, zone)
        if not side.fields["text"]:
            raise Malformed("")  # a note that has just been begun, or is all private, is no problem
        stem = without_private(printable(PurePosixPath(file.name).stem)).strip()
        request = remember_request({"title": stem or None, "at": day_in(stem)} | side.fields)
        # Another device may still have the file as it was before it got its id.
        return side, replace(request, origin=f"vault:{file.place}")

    def _adopt(self, file: Seen, side: merging.Side, id: str) -> None:
        """If the text is a memory that has a file already, this becomes a copy, which erasure will find by its id."""
        filed = self._file.state.filed.setdefault(id, FileRecord())
        if filed.place:
            self.folder.write(file.name, stamped(self.folder.read(file), id, ""), file)
        else:
            filed.place, filed.digest, filed.deleted = file.place, "", False
            filed.agree(side.version, side.marks)

    async def _deletions(self, found: Survey, zone: ZoneInfo) -> bool:
        """They are judged together, once no more files have gone missing for a while."""
        missing = [id for id in found.missing if not self._is_refused(None, id)]
        if missing != self._missing[0]:
            self._missing = missing, time.monotonic()
        if not missing or time.monotonic() < self._missing[1] + self._patience.deleting:
            return bool(missing)
        self.needs_scan = True
        if (await self._survey()).missing != found.missing:
            return True
        state, now = self._file.state, self._host.clock()
        state.deletions = [at for at in state.deletions if at > now - _LATELY]
        if merging.is_accident(
            len(missing), len(state.deletions), len(found.files), self._host.settings.vault_deletions
        ):
            logger.warning(
                "files of the vault are gone, and are written again; nothing is forgotten", files=len(missing)
            )
            for id in missing:
                state.filed[id].place = state.filed[id].event = ""
            return True
        for id in missing:
            with self._trying(None, id):
                await self._pairing(id, zone).file_deleted(forgotten=self._is_forgotten(id))
                state.deletions.append(now)
        return True

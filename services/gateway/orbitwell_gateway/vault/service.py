"""Running the vault in the gateway: when to look, which replica does, and its part in erasure."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from pathlib import Path

import filelock

from orbitwell_common import telemetry
from orbitwell_common.bus.typed import address, responder
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.messages.base import Done
from orbitwell_common.messages.upkeep import Scrub
from orbitwell_common.runtime import leases
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.worker import background
from orbitwell_gateway.vault import watching
from orbitwell_gateway.vault.changes import Changes
from orbitwell_gateway.vault.folder import OWN, Folder, folder_name
from orbitwell_gateway.vault.mirror import Mirror, SettlingTimes

NAME = "vault"

_PAUSE_SECONDS, _RETRY_SECONDS, _LOCK_SECONDS = 0.1, 2.0, 0.02
# Network drives and some containers report no changes.
_RESCAN_SECONDS = 30.0


@asynccontextmanager
async def running(host: Host) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        if host.settings.vault is not None:
            vault = Vault(host, host.settings.vault.resolve(), SettlingTimes())
            stack.push_async_callback(_release, host)
            tasks = vault.changes.follow(), vault.lead(), vault.work(), vault.watch(), vault.rescan()
            await stack.enter_async_context(background(*tasks))
            respond = responder(NAME, {Scrub: vault.scrub})
            stack.push_async_callback(await host.bus.transport.respond(address(NAME), respond))
        yield


async def _release(host: Host) -> None:
    with suppress(Unavailable):  # then the lease runs out by itself
        await leases.release(host, NAME)


class Vault:
    def __init__(self, host: Host, root: Path, patience: SettlingTimes) -> None:
        self.changes = Changes(host.log, self._due_now)
        self._host = host
        self._root = root
        self._patience = patience
        self._marker = root / OWN / ".gitignore"
        self._mirrors: dict[str, Mirror] = {}
        self._everywhere = Folder(root, everywhere=True)
        self._turn = asyncio.Lock()
        self.due: set[str] = set()
        self._woken = asyncio.Event()
        self._leading = False
        self._swept = False

    def _due_now(self, space: str) -> None:
        self.due.add(space)
        self._woken.set()

    def look_again(self) -> None:
        for space in {"default", *self.changes.spaces}:
            self.look_at(space)

    def look_at(self, space: str) -> None:
        self._mirror(space).needs_scan = True
        self._due_now(space)

    def _mirror(self, space: str) -> Mirror:
        if space not in self._mirrors:
            path = self._root / folder_name(space)
            self._mirrors[space] = Mirror(self._host, space, path, self.changes, self._patience)
        return self._mirrors[space]

    async def lead(self) -> None:
        """The replica that is dealt the first partition does it all."""
        while True:
            with suppress(Unavailable):  # the connection reports a broker that is down
                ownership = await leases.renew(self._host, NAME)
                was, self._leading = self._leading, 0 in ownership.written_by(self._host.name)
                if self._leading and not was:
                    self._swept = False
                    self.look_again()
            await asyncio.sleep(self._host.settings.lease_seconds / 3)

    async def work(self) -> None:
        trouble = None
        while True:
            await self._woken.wait()
            await asyncio.sleep(_PAUSE_SECONDS)
            self._woken.clear()
            try:
                if self._leading:
                    await self.round()
                trouble = None
            except Exception as error:
                previous, trouble = trouble, telemetry.describe(error)
                if trouble != previous:
                    telemetry.log_fault("the vault is behind, and will be tried again", error)
                await asyncio.sleep(_RETRY_SECONDS)
                self._woken.set()

    async def round(self) -> bool:
        """One round for each space that is due. One that fails holds up no other. Says whether more are due."""
        await self.changes.catch_up()
        if not self._swept:  # for what was erased while this replica was away
            async with self._held():
                await asyncio.to_thread(self._sweep)
            self._swept = True
        failure = None
        for space in sorted(self.due):
            self.due.discard(space)
            try:
                async with self._held():
                    if await self._mirror(space).round():
                        self._due_now(space)
            except Exception as error:
                self.due.add(space)
                failure = error
        if failure:
            raise failure
        return bool(self.due)

    async def scrub(self, space: str, _request: Scrub) -> Done:
        """A folder that is away cannot be reached. Its files of erased memories are deleted when it is back."""
        await self.changes.catch_up()
        if await asyncio.to_thread(self._root.is_dir):
            async with self._held():
                await asyncio.to_thread(self._sweep)
                if await asyncio.to_thread((self._root / folder_name(space)).is_dir):
                    await self._mirror(space).scrub()
        return Done()

    def _sweep(self) -> None:
        self._everywhere.scan()
        for file in [file for file in self._everywhere.files.values() if file.id in self.changes.erased]:
            self._everywhere.bury(file)

    @asynccontextmanager
    async def _held(self) -> AsyncIterator[None]:
        """With a lock on the folder too, since any replica may scrub and a lease does not stop a paused one."""
        async with self._turn:
            try:
                await asyncio.to_thread(self._prepare)
                lock = filelock.FileLock(self._root / OWN / "lock")
                while not _acquired(lock):  # noqa: ASYNC110
                    await asyncio.sleep(_LOCK_SECONDS)
                try:
                    yield
                finally:
                    lock.release()
            except OSError as error:  # its own message would name the file
                raise Unavailable(f"The vault {self._root} cannot be written: {error.strerror}.") from None

    def _prepare(self) -> None:
        """The folder above it is never made: that may be a drive that is not mounted."""
        if not self._marker.exists():
            self._root.mkdir(mode=0o700, exist_ok=True)
            self._marker.parent.mkdir(exist_ok=True)
            self._marker.write_text("*\n")

    async def watch(self) -> None:
        async with aclosing(watching.changes(self._root, self._marker)) as reports:
            async for paths in reports:
                if paths is None:
                    self._swept = False
                    self.look_again()
                elif paths and self._leading:
                    for space in await asyncio.to_thread(self._concerned, paths):
                        self.look_at(space)

    def _concerned(self, paths: set[Path]) -> list[str]:
        return [space for space, mirror in list(self._mirrors.items()) if any(map(mirror.folder.is_news, paths))]

    async def rescan(self) -> None:
        while True:
            await asyncio.sleep(_RESCAN_SECONDS)
            self.look_again()


def _acquired(lock: filelock.BaseFileLock) -> bool:
    with suppress(filelock.Timeout):
        lock.acquire(blocking=False)
    return lock.is_locked

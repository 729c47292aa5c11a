"""A `nats-server` of our own, on loopback, with its streams in the data folder."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from orbitwell_common.connections.nats import OLDEST, too_old
from orbitwell_common.domain.errors import CannotStart
from orbitwell_instance import child_processes
from orbitwell_instance.data_folder import write_private

_START_SECONDS = 120
# Below those that the system gives to outgoing connections, one of which could take a port before its server does.
_PORTS, _SPARE_PORTS = range(10_240, 30_000), 200


def find_server() -> str:
    """The first that is new enough. Debian puts it in /usr/sbin, and `make up` beside the interpreter."""
    places = [*os.get_exec_path(), str(Path(sys.executable).parent), "/usr/sbin"]
    found = {server: version(server) for place in places if (server := shutil.which("nats-server", path=place))}
    for server, number in found.items():
        if number >= OLDEST:
            return server
    for server, number in found.items():
        raise CannotStart(f"{too_old(server, number)} `make up` fetches one.")
    raise CannotStart("nats-server is not installed. Install it, set ORBITWELL_NATS_URL, or use `orbitwell serve`.")


def free_port() -> int:
    return free_ports(1)[0]


def free_ports(count: int) -> list[int]:
    """All different, since they are held together."""
    found: list[int] = []
    with ExitStack() as stack:
        for port in secrets.SystemRandom().sample(_PORTS, count + _SPARE_PORTS):
            with suppress(OSError):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
                found.append(port)
            if len(found) == count:
                return found
    raise CannotStart(f"No port from {_PORTS.start} to {_PORTS.stop - 1} can be opened on 127.0.0.1.")


def jetstream_config(store: Path) -> dict[str, object]:
    # Without a stated maximum it takes a share of the free space at start, and later refuses a disk that has room.
    # By default it syncs every two minutes.
    return {"store_dir": str(store), "max_file_store": 1 << 50, "sync_interval": "always"}


@contextmanager
def own_broker(store: Path) -> Iterator[tuple[child_processes.Child, str]]:
    """The running broker and its URL. The URL holds a password, since other users of the machine can reach the port."""
    server, port, password = find_server(), free_port(), secrets.token_hex(24)
    store.mkdir(parents=True, exist_ok=True)
    config = {
        "listen": f"127.0.0.1:{port}",
        "authorization": {"token": password},
        "log_file": str(store / "server.log"),
        "log_size_limit": 4 << 20,
        "jetstream": jetstream_config(store),
    }
    write_private(store / "server.conf", json.dumps(config, indent=2, ensure_ascii=False))
    broker = child_processes.Child("nats-server", [server, "-c", str(store / "server.conf")])
    broker.start()
    try:
        await_port(broker, port, store)
        yield broker, f"nats://{password}@127.0.0.1:{port}"
    finally:
        child_processes.stop([broker])


def version(server: str) -> tuple[int, ...]:
    printed = subprocess.run([server, "--version"], capture_output=True, text=True, check=False).stdout
    return tuple(map(int, re.findall(r"\d+", printed)[:3]))


def await_port(broker: child_processes.Child, port: int, store: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while broker.process.poll() is None and time.monotonic() < deadline:
        try:
            socket.create_connection(("127.0.0.1", port), 1).close()
        except OSError:
            time.sleep(0.02)
        else:
            return
    raise CannotStart(f"nats-server did not start. See {store / 'server.log'}.")

"""A NATS cluster and replicas of every service as child processes, for benchmarks and tests."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from benchmarks.instance import COMMAND, clean_environment, variables
from benchmarks.network import Network
from orbitwell_instance.child_processes import Child
from orbitwell_instance.nats_server import find_server, free_port, free_ports, jetstream_config
from orbitwell_instance.wiring import SERVICES

BROKER = "nats"
FACTS = "ORBITWELL_FACTS"

_LOOPBACK = "127.0.0.1"
_probes = httpx.Client(trust_env=False, headers={"Connection": "close"})


class Member:
    """One process, which can be started again as itself."""

    def __init__(
        self, kind: str, folder: Path, command: Sequence[str], environment: Mapping[str, str], host: str, port: int
    ) -> None:
        self.kind = kind
        self.name = folder.name
        self.folder = folder
        self.host = host
        self.url = f"http://{host}:{port}"
        """A gateway's API, a broker's monitor, or another service's metrics."""
        self.output = folder.with_suffix(".output")
        self._child = Child(
            self.name, command if host == _LOOPBACK else [*Network.on(host), *command], environment, self.output
        )
        self._printed = 0

    @property
    def pid(self) -> int:
        return self._child.process.pid

    @property
    def status(self) -> int | None:
        """None while it runs."""
        return self._child.process.poll()

    def start(self) -> None:
        self._printed = self.output.stat().st_size if self.output.exists() else 0
        self._child.start()

    def is_up(self) -> bool:
        if self.kind not in (BROKER, "gateway"):
            return self.status is None and b"service is running" in self.output.read_bytes()[self._printed :]
        with suppress(httpx.TransportError):
            path = "healthz?js-enabled-only=true" if self.kind == BROKER else "readyz"
            return _probes.get(f"{self.url}/{path}").is_success
        return False

    def send(self, number: signal.Signals) -> None:
        self._child.process.send_signal(number)

    def end(self, number: signal.Signals = signal.SIGKILL) -> None:
        self.send(number)
        try:
            self._child.process.wait(30)
        except subprocess.TimeoutExpired:
            self._child.process.kill()
            raise


class Cluster:
    def __init__(
        self,
        folder: Path,
        replicas: int | Mapping[str, int],
        *,
        brokers: int = 3,
        server: str | None = None,
        settings: Mapping[str, object] = {},
        network: Network | None = None,
    ) -> None:
        """`replicas` is for each service, or by service with one for the rest. With no network, all is on loopback."""
        self._new_host = network.add_host if network else lambda: _LOOPBACK
        self._numbers = Counter[str]()
        self.token = secrets.token_hex(16)
        self._folder = folder
        counts = (
            dict.fromkeys(SERVICES, replicas)
            if isinstance(replicas, int)
            else dict.fromkeys(SERVICES, 1) | {**replicas}
        )
        self._ports = iter(free_ports(3 * brokers + sum(counts.values())))
        self.brokers, self.nats_url = self._brokers(brokers, server or find_server())
        shared = {"nats_url": self.nats_url, "nats_replicas": brokers, "token": self.token, **settings}
        self.environment = clean_environment() | variables(shared)
        self.services = [self._service(name, next(self._ports)) for name, count in counts.items() for _ in range(count)]

    def _brokers(self, count: int, server: str) -> tuple[list[Member], str]:
        ports = [(self._new_host(), next(self._ports), next(self._ports), next(self._ports)) for _ in range(count)]
        members = []
        for number, (host, port, route, monitor) in enumerate(ports):
            (folder := self._folder / f"{BROKER}-{number}").mkdir(parents=True)
            config: dict[str, object] = {
                "server_name": folder.name,
                "listen": f"{host}:{port}",
                "http": f"{host}:{monitor}",
                "authorization": {"token": self.token},
                "ping_interval": "2s",
                "jetstream": jetstream_config(folder),
            }
            if count > 1:
                routes = [f"nats://{at}:{other}" for at, _, other, _ in ports if other != route]
                config["cluster"] = {"name": "orbitwell", "listen": f"{host}:{route}", "routes": routes}
            (folder / "server.conf").write_text(json.dumps(config, indent=2))
            members.append(
                Member(BROKER, folder, [server, "-c", str(folder / "server.conf")], os.environ, host, monitor)
            )
        return members, ",".join(f"nats://{self.token}@{host}:{port}" for host, port, _, _ in ports)

    def _service(self, name: str, port: int) -> Member:
        folder, host = self._folder / f"{name}-{self._numbers[name]}", self._new_host()
        self._numbers[name] += 1
        own = variables({"host": host, "port" if name == "gateway" else "metrics_port": port})
        command = [*COMMAND, "service", name, "--data", str(folder)]
        return Member(name, folder, command, self.environment | own, host, port)

    def join(self, name: str) -> Member:
        """Start one more replica."""
        self.services.append(member := self._service(name, free_port()))
        member.start()
        self._started.callback(member.end)
        return member

    def leave(self, member: Member) -> None:
        """For good, and with its disk."""
        member.end(signal.SIGTERM)
        self.services.remove(member)
        shutil.rmtree(member.folder, ignore_errors=True)

    def of(self, kind: str) -> list[Member]:
        return [member for member in (*self.brokers, *self.services) if member.kind == kind]

    def client(self, gateway: Member, seconds: float = 60) -> httpx.Client:
        headers = {"Authorization": f"Bearer {self.token}"}
        return httpx.Client(base_url=gateway.url, headers=headers, timeout=seconds, trust_env=False)

    @contextmanager
    def running(self) -> Iterator["Cluster"]:
        with ExitStack() as self._started, started([*self.brokers, *self.services]):
            yield self

    def one_of_each(self) -> AbstractContextManager[None]:
        """For services that have been stopped, while the brokers run."""
        return started([self.of(name)[0] for name in SERVICES])

    def wait_until_ready(self) -> None:
        wait_until_ready([*self.brokers, *self.services])

    def leader(self) -> Member | None:
        """The broker that leads the stream of facts, by its own account."""
        return next((each for each in self.brokers if _facts(each).get("cluster", {}).get("leader") == each.name), None)

    def copies(self, seconds: float = 15) -> set[tuple[int, int]]:
        """The last place and the number of facts on each broker, once they agree or have had this long to."""
        deadline = time.monotonic() + seconds
        while True:
            states = [_facts(broker).get("state", {}) for broker in self.brokers]
            copies = {(state.get("last_seq", 0), state.get("messages", 0)) for state in states}
            if len(copies) == 1 or time.monotonic() > deadline:
                return copies
            time.sleep(0.2)


def _facts(broker: Member) -> dict[str, Any]:
    with suppress(httpx.TransportError):
        report = _probes.get(f"{broker.url}/jsz?streams=true").json()
        streams = (each for account in report.get("account_details", ()) for each in account.get("stream_detail", ()))
        return next((each for each in streams if each["name"] == FACTS), {})
    return {}


@contextmanager
def started(members: Sequence[Member]) -> Iterator[None]:
    with ExitStack() as stack:
        for member in members:
            member.start()
            stack.callback(member.end)
        wait_until_ready(members)
        yield


def wait_until_ready(members: Sequence[Member], seconds: float = 240) -> None:
    deadline = time.monotonic() + seconds
    for member in members:
        while not member.is_up():
            late = next((each for each in members if each.status is not None), member)
            if late.status is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{late.name} did not become ready:\n{late.output.read_text()[-3000:]}")
            time.sleep(0.2)

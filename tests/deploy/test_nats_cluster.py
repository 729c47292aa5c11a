"""Three real NATS servers: Debian 12's, and a newer one with the configuration that Kubernetes gives it."""

import asyncio
from contextlib import ExitStack

import pytest
from msgspec.structs import replace

from benchmarks.cluster import Cluster
from orbitwell_common.connections.nats import connect
from orbitwell_common.log.port import Fenced, Subject
from orbitwell_common.settings import Settings
from orbitwell_instance import child_processes, wiring
from orbitwell_instance.nats_server import await_port, find_server, free_ports
from tests.certificates import issue
from tests.deploy.tools import DEPLOY

pytestmark = pytest.mark.slow

SUBJECT = Subject("facts", 0, "test")


@pytest.fixture
def plain(tmp_path):
    with Cluster(tmp_path, 0).running() as cluster:
        yield Settings(data=tmp_path, nats_url=cluster.nats_url)


@pytest.fixture
def as_deployed(tmp_path):
    files, clients_and_routes = issue(tmp_path), free_ports(6)
    clients, routes = clients_and_routes[:3], clients_and_routes[3:]
    config = (DEPLOY / "k8s" / "highly-available" / "cluster.conf").read_text().replace("/etc/nats-tls", str(tmp_path))
    for number, route in enumerate(routes):
        config = config.replace(f"nats-{number}.nats:6222", f"127.0.0.1:{route}")
    (tmp_path / "nats.conf").write_text((DEPLOY / "k8s" / "base" / "nats.conf").read_text())
    with ExitStack() as stack:
        for number, (port, route) in enumerate(zip(clients, routes, strict=True)):
            file = tmp_path / f"{number}.conf"
            file.write_text(config.replace("port: 6222", f'listen: "127.0.0.1:{route}"'))
            flags = {"config": file, "name": number, "store_dir": tmp_path / str(number), "addr": "127.0.0.1"}
            command = [find_server(), f"--port={port}", *(f"--{k}={v}" for k, v in flags.items())]
            server = child_processes.Child("nats", command, {"NATS_PASSWORD": '"1secret"'}, tmp_path / "server.log")
            server.start()
            stack.callback(child_processes.stop, [server], 0)
            await_port(server, port, tmp_path)
        url = ",".join(f"tls://127.0.0.1:{port}" for port in clients)
        yield Settings(
            data=tmp_path, nats_url=url, nats_user="orbitwell", nats_password="1secret", nats_ca=files.authority
        )
        print((tmp_path / "server.log").read_text())  # shown if the test fails


@pytest.fixture(params=["plain", "as_deployed"])
def settings(request):
    return request.getfixturevalue(request.param)


async def test_streams_are_replicated_and_of_racing_writers_exactly_one_wins(settings):
    def open_host(replicas):
        return wiring.nats_host(replace(settings, nats_replicas=replicas), settings.nats_url, "one")

    async with open_host(3):
        pass
    # A job that was not told of the replicas must neither lower them nor write as if there were none.
    async with open_host(1) as host, connect(settings.nats_url, settings) as client:
        assert [stream.config.num_replicas for stream in await client.jetstream().streams_info()] == [3] * 4
        for _ in range(20):
            head, entry = await host.log.head(*SUBJECT), await host.kv.get("race.a")
            appends = [host.log.append(SUBJECT, [b"x"], after=head) for _ in range(4)]
            results = await asyncio.gather(*appends, return_exceptions=True)
            assert sum(isinstance(result, Fenced) for result in results) == 3
            swaps = [host.kv.swap("race.a", b"x", entry and entry.revision) for _ in range(4)]
            assert sum(await asyncio.gather(*swaps)) == 1
        assert sum([len(batch) async for batch in host.log.read("facts")]) == 20
        assert await host.kv.keys("race") == ["race.a"]

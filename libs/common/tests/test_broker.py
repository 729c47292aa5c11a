"""Reaching a real broker that wants TLS and a password, and what a paused process does with old requests."""

import asyncio
import json
import time
from contextlib import contextmanager

import pytest

from orbitwell_common.bus.nats import NatsTransport
from orbitwell_common.connections.nats import connect
from orbitwell_common.domain.errors import CannotStart, Unavailable
from orbitwell_common.log.port import Subject
from orbitwell_common.settings import Settings
from orbitwell_instance import child_processes, wiring
from orbitwell_instance.nats_server import await_port, find_server, free_port
from tests.certificates import issue

PASSWORD = "p@ss:w/rd, with spaces"


@contextmanager
def broker(folder, **config):
    port, file = free_port(), folder / "server.conf"
    file.write_text(json.dumps({"listen": f"127.0.0.1:{port}", "jetstream": {"store_dir": str(folder)}, **config}))
    server = child_processes.Child("nats-server", [find_server(), "-c", str(file)], output=folder / "server.log")
    server.start()
    try:
        await_port(server, port, folder)
        yield f"nats://127.0.0.1:{port}"
    finally:
        child_processes.stop([server])


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """Opens a host on a broker that wants a certificate and a password, with the right settings but for `changes`."""
    folder = tmp_path_factory.mktemp("guarded")
    files = issue(folder)
    tls = {"cert_file": str(files.certificate), "key_file": str(files.key), "ca_file": str(files.authority)}
    right = {"nats_user": "orbitwell", "nats_password": PASSWORD, "nats_ca": files.authority}
    right |= {"nats_cert": files.certificate, "nats_cert_key": files.key}
    login = {"user": "orbitwell", "password": PASSWORD}
    with broker(folder, tls=tls | {"verify": True, "timeout": 10}, authorization=login) as url:
        yield lambda **changes: wiring.nats_host(Settings(data=folder, **right | changes), url, "one")


async def test_the_log_works_over_tls_with_a_certificate_and_a_password(guarded):
    async with guarded() as host:
        assert await host.log.get("facts", await host.log.append(Subject("facts", 0, "test"), [b"x"])) == b"x"


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"nats_password": "zqxwrong"}, "refused the credentials"),
        ({"nats_user": None, "nats_password": None}, "refused the credentials"),
        ({"nats_password": None}, "ORBITWELL_NATS_PASSWORD is not"),
        ({"nats_ca": None}, "not trusted.*ORBITWELL_NATS_CA"),
        ({"nats_cert": None}, "ORBITWELL_NATS_CERT"),
        ({"nats_ca": "/nowhere.pem"}, "/nowhere.pem cannot be used.*No such file"),
        ({"nats_cert_key": __file__}, "unencrypted PEM"),
        ({"nats_replicas": 3}, "not a cluster"),
    ],
)
async def test_what_is_wrong_with_the_access_is_named_at_once(guarded, changes, advice, capsys):
    with pytest.raises(CannotStart, match=advice) as raised:
        async with guarded(nats_prefix="refused", **changes):
            pass
    said = "".join(capsys.readouterr()) + str(raised.value)
    assert PASSWORD not in said
    assert "zqxwrong" not in said


async def test_a_password_alone_is_a_token_and_tls_is_never_silently_left_out(tmp_path):
    with broker(tmp_path, authorization={"token": PASSWORD}) as url:
        async with connect(url, Settings(data=tmp_path, nats_password=PASSWORD)) as client:
            assert client.is_connected
        with pytest.raises(CannotStart, match="does not offer TLS"):
            async with connect(url, Settings(data=tmp_path, nats_password=PASSWORD, nats_ca=issue(tmp_path).authority)):
                pass


async def test_a_stream_that_has_gone_is_an_outage_and_not_an_empty_log(open_nats_host, nats_url):
    async with open_nats_host() as host, connect(nats_url) as client:
        await client.jetstream().delete_stream(f"{host.settings.nats_prefix}_facts".upper())
        for reading in (host.log.head("facts"), host.log.get("facts", 1)):
            with pytest.raises(Unavailable):
                await reading


@pytest.mark.parametrize(("patience", "handled"), [(0.3, []), (20, [b"old"])])
async def test_a_process_that_was_paused_starts_only_on_requests_that_are_still_awaited(nats_url, patience, handled):
    seen, listening = [], asyncio.Event()

    async def note(body):
        seen.append(body)
        return b""

    async def pause_and_answer(loop):
        async with connect(nats_url) as client:
            await NatsTransport(client, "paused").respond("echo", note)
            loop.call_soon_threadsafe(listening.set)
            time.sleep(2.3)  # noqa: ASYNC251
            await asyncio.sleep(0.7)

    async with connect(nats_url) as client:
        paused = asyncio.create_task(asyncio.to_thread(asyncio.run, pause_and_answer(asyncio.get_running_loop())))
        await listening.wait()
        asking = NatsTransport(client, "paused").request("echo", b"old", patience)
        (reply,) = await asyncio.gather(asking, return_exceptions=True)
        await paused
    assert (seen, reply == b"") == (handled, bool(handled))


async def test_a_slow_responder_answers_the_probes_and_is_waited_for(nats_url, monkeypatch):
    monkeypatch.setattr("orbitwell_common.bus.nats._PROBE_SECONDS", 0.1)

    async def slowly(body):
        await asyncio.sleep(1)
        return body

    async with connect(nats_url) as client:
        transport = NatsTransport(client, "slow")
        await transport.respond("echo", slowly)
        assert await transport.request("echo", b"at last", 60) == b"at last"

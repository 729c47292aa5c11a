"""What stops an instance from starting or writing is said in one line, and damages nothing."""

import asyncio
import sqlite3
import subprocess
from contextlib import closing

import pytest

from benchmarks.instance import Instance
from orbitwell_common.connections.nats import connect
from orbitwell_instance.nats_server import free_port, own_broker
from tests.support import eventually

pytestmark = pytest.mark.slow


def refusal(instance, mode=None, port=None):
    result = instance.run(mode or instance.mode, "--port", str(port or free_port()))
    assert result.returncode != 0
    [line] = result.stderr.decode().splitlines()
    return line


def test_a_second_instance_on_the_same_folder_is_refused(instance, space):
    id = space.remember("Still here.")
    for mode in ("serve", "up"):
        assert "already using the data folder" in refusal(instance, mode)
    assert space.found("still here") == [id]


def test_a_taken_port_is_refused(instance, tmp_path):
    assert f"Port {instance.port} is already in use" in refusal(
        Instance(tmp_path / "data", instance.mode), port=instance.port
    )


def test_with_no_model_and_no_network_the_cause_is_named(tmp_path):
    offline = Instance(tmp_path / "data", settings={"model_cache": tmp_path / "models"})
    offline.environment |= {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    assert "could not be downloaded" in refusal(offline)


def set_format(instance, old, new):
    if instance.mode == "serve":
        with closing(sqlite3.connect(instance.data / "log" / "facts.sqlite")) as db:
            db.execute(f"PRAGMA user_version = {new}")
        return

    async def update(url):
        async with connect(url) as client:
            config = (await client.jetstream().stream_info("ORBITWELL_FACTS")).config
            description = config.description.replace(f"format {old}", f"format {new}")
            await client.jetstream().update_stream(config.evolve(description=description))

    with own_broker(instance.data / "log" / "nats") as (_, url):
        asyncio.run(update(url))


def test_a_log_from_a_newer_version_or_the_other_topology_is_refused(own_instance):
    space = own_instance.space("s")
    space.remember("From the future.")
    before = space.state()
    own_instance.stop()
    assert f"orbitwell {own_instance.mode}" in refusal(own_instance, {"serve": "up", "up": "serve"}[own_instance.mode])
    set_format(own_instance, 1, 99)
    assert "format 99, from a newer Orbitwell" in refusal(own_instance)
    assert b"format 99" in own_instance.run("replay").stderr
    set_format(own_instance, 99, 1)
    own_instance.start()
    assert space.state() == before


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=96m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("Filling a real disk is left out: mounting a small one needs root on Linux.")
    yield disk
    subprocess.run(["umount", "-l", disk], check=True)


def fill(disk):
    with (disk / "ballast").open("wb", buffering=0) as ballast, pytest.raises(OSError, match="No space"):
        while True:
            ballast.write(bytes(4096))


def test_a_full_disk_refuses_writes_and_starts_and_loses_nothing(topology, small_disk, tmp_path):
    instance = Instance(small_disk / "data", topology)
    instance.output = tmp_path / "output"
    with instance:
        space = instance.space("s")
        before = space.remember("Written with room to spare.")
        fill(small_disk)
        refused = space.attempt("POST", "memories", text="No room for this.")
        assert (refused.status_code, refused.json()["error"]["code"]) == (507, "disk_full")
        assert space.found("room to spare", passive=False) == [before]
        (small_disk / "ballast").unlink()
        after = space.remember("Written after tidying up.")
        fill(small_disk)
        instance.stop()
        assert "is full" in refusal(instance)
        (small_disk / "ballast").unlink()
        instance.start()
        assert eventually(lambda: set(space.found("written")) == {before, after})
        assert not [sign for sign in ("Traceback", " at=") if sign in instance.output.read_text()]


def test_writes_stop_at_the_disk_reserve(tmp_path):
    with Instance(tmp_path / "data") as instance:
        id = instance.space("s").remember("Written with room to spare.")
        instance.stop()
        instance.configure(disk_reserve_mib=2**30)
        instance.start()
        assert instance.space("s").attempt("POST", "memories", text="No room.").status_code == 507
        assert instance.space("s").found("room") == [id]

import gzip
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.instance import Instance
from orbitwell_common.domain.errors import CannotStart, Conflict, Malformed, Unavailable
from orbitwell_common.events import decode
from orbitwell_common.events.gate import CandidateOffered
from orbitwell_common.events.memories import ContentErased, ErasureCompleted
from orbitwell_common.events.reflection import PortraitLocked
from orbitwell_common.events.spaces import SpaceErased
from orbitwell_common.log import backup
from orbitwell_common.settings import Settings
from orbitwell_instance import restoring, wiring
from orbitwell_instance.rebuilds import generations
from tests.integration.test_replay import live_a_little, snapshot
from tests.support import files_holding

pytestmark = pytest.mark.slow


def test_a_backup_moves_an_instance_to_nats_and_back(tmp_path):
    with Instance(tmp_path / "first") as first:
        live_a_little(first.space("life"))
        first.space("猫").remember("こむぎ")
        token = first.http.post("/api/v1/tokens", json={"name": "phone"}).json()["token"]
        stranger = first.http.get("/api/v1/backup", headers={"Authorization": f"Bearer {token}"})
        assert stranger.status_code == 403
        before = snapshot(first.space("life"))[:3]
        with ThreadPoolExecutor() as pool:
            writing = pool.submit(lambda: [first.space("busy").remember(f"Note {n}.") for n in range(40)])
            assert first.run("backup", str(file := tmp_path / "a.orbitwell")).returncode == 0
            writing.result()
        assert b"already using" in first.run("restore", str(file)).stderr
    assert b"not empty" in first.run("restore", str(file)).stderr
    assert file.stat().st_mode & 0o077 == 0

    second = Instance(tmp_path / "second", "up")
    assert f"orbitwell up --data {second.data}" in second.run("restore", str(file), "--nats").stdout.decode()
    (folder := tmp_path / "nightly").mkdir()
    for old in ("backup-20200101-000000.orbitwell", "backup-20210101-000000.orbitwell", "backup-mine.orbitwell"):
        (folder / old).touch()
    with second:
        assert snapshot(second.space("life"))[:3] == before
        assert second.space("猫").call("POST", "memories", text="こむぎ")["duplicate"]
        file = json.loads(second.run("backup", str(folder), "--keep", "2", "--json").stdout)["file"]
    assert [each.name[:11] for each in sorted(folder.iterdir())] == ["backup-2021", file[-32:-21], "backup-mine"]

    third = Instance(tmp_path / "third")
    assert b"orbitwell serve" in third.run("restore", file).stdout
    with third:
        third.http.headers["Authorization"] = f"Bearer {token}"
        assert snapshot(third.space("life"))[:3] == before
    assert files_holding(third.data, "zqxsecret") == []
    assert b"not a backup" in third.run("backup", str(folder / "backup-mine.orbitwell")).stderr
    assert third.run("backup", file).returncode == 0


@pytest.fixture
async def small(tmp_path):
    """A backup as one would be that erasures overtook: it has both the content and the tombstones."""
    (data := tmp_path / "source").mkdir()
    async with wiring.embedded_host(Settings(data=data)) as host:
        events = [
            *((f"s{n % 7}", CandidateOffered(id=str(n), text=f"text {n}", source="x")) for n in range(60)),
            ("s0", ContentErased(("0",))),
            ("s0", ErasureCompleted()),
            ("s1", SpaceErased()),
            ("s1", PortraitLocked("user", True)),
        ]
        for space, event in events:
            await host.log.append(generations.SUBJECT._replace(writer="any"), [host.seal(space, event)])
        await host.kv.put_many({"tokens.a": b"1", "content.a.b.c": b"2", "leases.recall": b"{}"})
        (file := tmp_path / "small.orbitwell").write_bytes(b"".join([chunk async for chunk in backup.stream(host)]))
    return file


def test_a_backup_cut_or_damaged_anywhere_is_refused_and_nothing_is_written(small, tmp_path):
    whole, chance = small.read_bytes(), random.Random(8)
    plain = gzip.decompress(whole)
    flips = [(chance.randrange(10, len(whole)), 1 << chance.randrange(8)) for _ in range(200)]
    spoilt = [
        *(whole[:size] for size in range(len(whole))),
        *(whole[:at] + bytes([whole[at] ^ bit]) + whole[at + 1 :] for at, bit in flips),
        *(gzip.compress(each) for each in (plain[:-40], plain.replace(b"text 5", b"test 5"), plain + b"more")),
    ]
    for raw in spoilt:
        small.write_bytes(raw)
        with pytest.raises((Malformed, CannotStart)):
            restoring.check(small)
    small.write_bytes(whole[:-9])
    refused = Instance(tmp_path / "data").run("restore", str(small))
    assert (refused.returncode, b"cut short" in refused.stderr, (tmp_path / "data").exists()) == (1, True, False)


async def test_an_interrupted_restore_starts_nothing_goes_on_and_leaves_out_what_was_erased(host, small):
    def interrupt(done):
        if done > 20:
            raise Unavailable

    contents = restoring.check(small)
    with pytest.raises(Unavailable):
        await restoring.fill(host, small, contents, interrupt)
    with pytest.raises(CannotStart, match="first part of a backup"):
        await generations.require(host)
    with pytest.raises(Conflict, match="another backup"):
        await restoring.fill(host, small, restoring.Contents())

    await restoring.fill(host, small, contents)

    await generations.require(host)
    events = [decode(body).event async for batch in host.log.read("facts") for _, body in batch if body]
    offered = sorted(int(event.id) for event in events if isinstance(event, CandidateOffered))
    assert (offered, len(events) - len(offered)) == ([n for n in range(1, 60) if n % 7 != 1], 4)
    assert await host.kv.get_many(["tokens.a", "content.a.b.c", "leases.recall"]) == {
        "tokens.a": b"1",
        "content.a.b.c": b"2",
    }

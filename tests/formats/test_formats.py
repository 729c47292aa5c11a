"""What an earlier release stored opens whole."""

import asyncio
import json
import shutil
from contextlib import aclosing
from pathlib import Path

import pytest

from orbitwell_common.domain.ids import partition_of
from orbitwell_common.events import decode
from orbitwell_common.log.port import FORMAT, Subject
from orbitwell_common.settings import Settings
from orbitwell_instance import wiring
from tests.continuity.world import embedded, world

FORMATS = [Path(__file__).parent / str(number) for number in range(1, FORMAT + 1)]


def as_recorded(reply, recorded):
    """The reply, without the fields that have been added since."""
    if isinstance(recorded, dict) and isinstance(reply, dict):
        return {name: as_recorded(reply[name], value) for name, value in recorded.items() if name in reply}
    if isinstance(recorded, list) and isinstance(reply, list) and len(reply) == len(recorded):
        return list(map(as_recorded, reply, recorded))
    return reply


async def copy_facts(data, open_host):
    async with (
        wiring.embedded_host(Settings(data=data)) as old,
        open_host() as new,
        aclosing(old.log.read("facts")) as batches,
    ):
        async for batch in batches:
            for body in (body for _, body in batch if body):
                space = decode(body).space
                await new.log.append(Subject("facts", partition_of(space), "ingest" if space else "instance"), [body])


@pytest.mark.parametrize("topology", ["embedded", "nats"])
@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_recorded_log_answers_as_it_did_and_takes_new_writes(folder, topology, embedder, tmp_path, request):
    recorded = json.loads((folder / "recorded.json").read_bytes())
    shutil.copytree(folder / "log", tmp_path / "log")
    open_host = embedded(tmp_path) if topology == "embedded" else request.getfixturevalue("open_nats_host")
    if topology == "nats":
        asyncio.run(copy_facts(tmp_path, open_host))
    with world(open_host, embedder, recorded["now"]) as life, life.running() as space:
        if topology == "embedded":
            life.http.headers["Authorization"] = f"Bearer {recorded['token']}"
        for path, reply in recorded["replies"].items():
            if path.startswith("memories?"):
                path += "&reveal=true"
            elif path == "candidates":
                reply = json.loads(json.dumps(reply).replace("code is 4471", "code is [secret]"))
            elif path == "journal/summaries":
                # One of them repeats a rejected proposal, and is hidden until that is taken back.
                assert space.call("GET", path)["total"] == reply["total"] - 1
                space.call("POST", f"proposals/{life.items('proposals', status='rejected')[0]['id']}/reopen")
            assert as_recorded(space.request("GET", path).json(), reply) == reply, path
        assert space.recall("who needs a sitter?", k=2, explain=True)[0]["explanation"]["cue"] > 0
        assert space.call("POST", "memories", text="下周三要去杭州出差")["duplicate"]
        assert space.remember("A zeppelin landed.") == space.found("zeppelin")[0]

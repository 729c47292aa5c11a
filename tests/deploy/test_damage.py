import random
import shutil
import sqlite3
from contextlib import closing, suppress

import duckdb
import httpx
import pytest

from benchmarks.instance import Instance
from orbitwell_common.domain.ids import partition_of
from tests.support import eventually

pytestmark = pytest.mark.slow


def fill(instance):
    space, dice = instance.space("s"), random.Random(1)
    texts = ["The ferry leaves at noon.", *(f"Parcel {dice.randbytes(20).hex()} came." for _ in range(30))]
    space.remember_all([{"text": text} for text in texts])
    return space


def snapshot(space):
    """None while it is being rebuilt. Anything else that it answers must be right."""
    replies = [
        space.attempt("GET", "state"),
        space.attempt("POST", "recall", query="ferry or boat", passive=True, now="2030-01-01"),
    ]
    assert {reply.status_code for reply in replies} <= {200, 503}
    return all(reply.is_success for reply in replies) and (replies[0].json(), replies[1].json()["hits"])


def damage_the_texts(file):
    """Flip one bit, in a block that holds nothing but memories' texts."""
    sound = file.read_bytes()
    for place in range(20_000, len(sound), 16 * 1024):
        file.write_bytes(sound[:place] + bytes([sound[place] ^ 1]) + sound[place + 1 :])
        with suppress(duckdb.Error), duckdb.connect(file, read_only=True) as db:
            db.sql('SELECT * EXCLUDE (body) FROM "Memory"').fetchall()
            try:
                db.sql('SELECT body FROM "Memory"').fetchall()
            except duckdb.Error:
                return
    raise AssertionError("no such block")


def mendings(instance):
    return instance.output.read_text().count("projection damaged")


def test_damage_that_shows_only_when_it_is_read_is_mended_while_the_instance_runs(tmp_path):
    with Instance(tmp_path / "data") as instance:
        space, dice = fill(instance), random.Random(2)
        # Enough to give the texts a block to themselves, which nothing reads at the start.
        space.remember_all([{"text": dice.randbytes(60_000).hex(), "kind": "whisper"} for _ in range(4)])
        before = snapshot(space)
        instance.stop()
        [file] = instance.data.glob(f"projections/recall/*/{partition_of(space.name):02}/*.duckdb")
        damage_the_texts(file)
        instance.start()
        assert eventually(lambda: snapshot(space)) == before
        assert mendings(instance) == 1

        shutil.rmtree(instance.data / "projections" / "ingest")
        eventually(lambda: mendings(instance) == 2)
        assert eventually(lambda: snapshot(space)) == before
        assert eventually(
            lambda: space.attempt("POST", "memories", text="The ferry leaves at noon.").json().get("duplicate")
        )
        assert space.state() == before[0]


def test_a_shared_index_that_is_deleted_is_rebuilt_while_the_instance_runs(tmp_path, opensearch_url):
    with Instance(tmp_path / "data", settings={"opensearch_url": opensearch_url}) as instance:
        with httpx.Client(base_url=opensearch_url, trust_env=False) as opensearch:
            space = fill(instance)
            before = snapshot(space)
            with closing(sqlite3.connect(instance.data / "log" / "facts.sqlite")) as log:
                [identity] = log.execute("SELECT id FROM identity").fetchone()
            [index] = opensearch.get(f"/orbitwell-{identity}-*").json()
            opensearch.delete(f"/{index}").raise_for_status()
        assert eventually(lambda: snapshot(space)) == before
        assert mendings(instance) == 1

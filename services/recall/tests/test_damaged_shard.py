import shutil
from contextlib import aclosing

import numpy as np
import pytest

from orbitwell_recall.indexes.checksums import seal
from orbitwell_recall.indexes.edge import EdgeIndex

VECTORS = np.random.default_rng(1).random((50, 8), np.float32)


def largest(shard):
    return max(shard.rglob("*.mmap"), key=lambda file: file.stat().st_size)


def flip_a_bit(shard):
    with largest(shard).open("r+b") as file:
        byte = file.read(1)
        file.seek(0)
        file.write(bytes([byte[0] ^ 1]))


HARMS = {
    "a bit flipped": flip_a_bit,
    "a file cut short": lambda shard: largest(shard).write_bytes(b""),
    "a file missing": lambda shard: largest(shard).unlink(),
    "the segments missing": lambda shard: shutil.rmtree(shard / "segments"),
    "the shard missing": shutil.rmtree,
    "the seal torn": lambda shard: shard.with_suffix(".seal").write_text("{"),
}


async def keeps_its_identity(folder, harm, *, crashed):
    """A new identity is what has the catalogue folded again."""
    async with aclosing(await EdgeIndex.open(folder)) as index:
        await index.put("s", range(50), VECTORS)
        await index.flush()
    if crashed:
        seal(folder / "shard", closed=False)
    harm(folder / "shard")
    async with aclosing(await EdgeIndex.open(folder)) as reopened:
        kept = reopened.identity == index.identity
        assert len(await reopened.search("s", VECTORS[0], 100)) == (50 if kept else 0)
        return kept


@pytest.mark.parametrize("crashed", [False, True])
async def test_a_sound_shard_is_kept(tmp_path, crashed):
    assert await keeps_its_identity(tmp_path, lambda _: None, crashed=crashed)


@pytest.mark.parametrize("harm", HARMS)
async def test_any_damage_to_a_closed_shard_is_noticed(tmp_path, harm):
    assert not await keeps_its_identity(tmp_path, HARMS[harm], crashed=False)


@pytest.mark.parametrize("harm", [harm for harm in HARMS if "missing" in harm])
async def test_what_is_missing_after_a_crash_is_noticed(tmp_path, harm):
    assert not await keeps_its_identity(tmp_path, HARMS[harm], crashed=True)

"""Imported rows answer a question that names only their day."""

import pytest

from orbitwell_common.messages import ambient, reads
from orbitwell_importing.running import run_import
from tests.imports.conftest import settled
from tests.imports.samples import write

pytestmark = pytest.mark.asyncio(loop_scope="module")

ROWS = """text,date
Put money by for the pension,2026-02-10T05:00Z
Sowed leeks in the front bed,2026-02-24T05:00Z
Mended the gate,2026-03-02T05:00Z
Chose a blue armchair,2026-03-03T05:00Z
"""


async def test_what_was_saved_today_is_todays_row(stores, space, tmp_path):
    await run_import(write(tmp_path / "rows.csv", ROWS), space.name, stores.bus.ask)
    await settled(space)
    for question in ("what did I save today?", "今日は何を保存した？", "我今天保存了什么？"):
        found = await space.ask(reads.Recall(query=question, passive=True, now="2026-03-03T12:00Z"))
        assert found.hits[0].text == "Chose a blue armchair", question
        block = (await space.ask(ambient.Ambient(prompt=question, now="2026-03-03T12:00Z"))).block
        assert "armchair" in block and "pension" not in block, question

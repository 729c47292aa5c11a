import asyncio
import zlib
from datetime import UTC, datetime

import pytest
import yaml

from orbitwell_common.domain.errors import Conflict, Unavailable
from orbitwell_common.log.reading import events_of
from orbitwell_common.messages import reads, writes
from orbitwell_common.messages.reminders import ChangeReminder, ListReminders
from orbitwell_importing import running
from orbitwell_importing.exporting import run_export
from orbitwell_importing.reading import Options
from orbitwell_importing.running import run_import
from tests import agents
from tests.imports import samples
from tests.imports.conftest import BusSpace
from tests.imports.samples import json_lines, write

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture
def load(stores, space):
    async def load(path, **options):
        return await run_import(path, space.name, stores.bus.ask, Options(**options))

    return load


async def by_ref(space):
    return {each.ref: each for state in ("live", "forgotten") for each in await space.memories(state=state)}


async def written_by_import(stores, space):
    kinds = ("Memor", "Turn", "Comment", "Reminder")
    facts = events_of(stores.log, "facts", space.name)
    return [seq async for seq, each in facts if type(each.event).__name__.startswith(kinds)]


async def test_an_ombre_vault_keeps_its_times_kinds_flags_and_relations(space, load, tmp_path):
    report = await load(samples.ombre(tmp_path), time_zone="Asia/Shanghai")
    found = await by_ref(space)
    rye, trip = found["7c41e09ab2d5"], found["123456789012"]
    assert (rye.title, rye.tags, rye.importance, rye.valence) == ("Rye starter", ("baking", "family"), 6, 0.75)
    assert rye.at == rye.created == datetime(2026, 3, 14, 13, 5, 11, tzinfo=UTC)
    assert rye.last_active == rye.comments[0].created == datetime(2026, 3, 20, 1, 10, tzinfo=UTC)
    assert (trip.at, trip.tags, trip.pinned) == (datetime(2026, 3, 3, 16, 30, tzinfo=UTC), ("出差",), False)
    assert {(link.source, link.type, link.confidence) for link in rye.relations} == {
        (trip.id, "causes", 0.7),
        (found["p1"].id, "evidenced_by", 1.0),
    }
    assert [found[ref].kind for ref in ("p1", "s1", "w1", "d1")] == ["profile", "self", "whisper", "impression"]
    assert found["a1"].faded and found["p1"].favourite and found["p1"].claim.predicate == "prefers"
    assert [turn.text for turn in await space.turns(conversation_id="c1")] == ["I baked yesterday.", "How was it?"]
    reminders = (await space.ask(ListReminders(status="all"))).items
    assert {each.title: each.status for each in reminders} == {"Feed the starter": "active", "Buy flour": "done"}
    causes = " ".join(skip.cause for skip in report.skips)
    assert report.skipped == 4
    assert all(cause in causes for cause in ("same id", "was deleted", "not valid YAML", "does not join"))
    assert (report.memories.new, len(found), report.read_bytes) == (7, 7, report.total_bytes)


async def test_a_repeat_changes_nothing_whatever_has_been_done_since(stores, space, load, tmp_path):
    await load(vault := samples.ombre(tmp_path))
    found = await by_ref(space)
    await space.ask(writes.ForgetMemory(found["w1"].id))
    await space.ask(writes.EditMemory(id=found["7c41e09ab2d5"].id, text="The starter died."))
    (active,) = (await space.ask(ListReminders())).items
    await space.ask(ChangeReminder(id=active.id, status="done"))
    before = await written_by_import(stores, space)
    report = await load(samples.zipped(vault.parent, tmp_path.with_suffix(".zip")))
    assert await written_by_import(stores, space) == before
    assert [(each.new, each.duplicate) for each in (report.memories, report.turns, report.reminders)] == [
        (0, 7),
        (0, 2),
        (0, 2),
    ]


async def test_a_dry_run_finds_the_same_and_asks_nothing(space, load, tmp_path):
    vault = samples.ombre(tmp_path)
    dry, real = await run_import(vault, space.name, None, Options(dry_run=True)), await load(vault)
    assert (dry.memories, dry.turns, dry.relations, dry.skips) == (
        real.memories,
        real.turns,
        real.relations,
        real.skips,
    )
    assert any("without an offset" in notice and "UTC" in notice for notice in real.notices)


async def test_gaottt_keeps_what_it_hid_hidden_and_is_embedded_again(space, load, tmp_path):
    report = await load(samples.gaottt(tmp_path / "gaottt.db"))
    found = await by_ref(space)
    old = found["d1"]
    assert (old.tags, old.source, old.certainty, round(old.valence, 2)) == (("work",), "user", 0.6, 0.1)
    assert (old.at.timestamp(), old.superseded_by, old.extra["mass"]) == (samples.MARCH_3, found["d2"].id, "2.5")
    assert found["d2"].expires_at.year == 2100 and found["d3"].forgotten
    assert (found["d4"].kind, found["d4"].progress, found["d4"].forgotten) == ("task", "completed", False)
    assert (await space.ask(reads.Recall(query="who is my employer?", passive=True))).hits[0].ref == "d2"
    assert [skip.place for skip in report.skips] == ["gaottt.db, row 6 of documents"]


async def test_a_turn_belongs_to_the_local_day_on_which_it_was_said(space, load, tmp_path):
    await space.ask(writes.ChangeSettings(time_zone="Asia/Tokyo"))
    await load(write(tmp_path / "conversations.json", [samples.claude()]))
    await load(write(tmp_path / "a.csv", "role,text,time\nuser,I moved yesterday.,2026/3/3 23:30\n"))
    assert len(await space.turns(since="2026-03-04", until="2026-03-04")) == 3
    assert [turn.text for turn in await space.turns(since="2026-03-03", until="2026-03-03")] == ["I moved yesterday."]


async def test_what_the_hooks_recorded_is_not_imported_again(space, load, tmp_path):
    """With the refs that the first release gave, which knew neither queued prompts nor teammates."""
    records = [
        agents.claude("user", "Her name?", sessionId="s1", uuid="u1"),
        agents.queued("And her age?", uuid="u2"),
        agents.claude("assistant", "Komugi."),
        agents.claude("user", '<teammate-message teammate_id="vet">She is three.</teammate-message>', uuid="u3"),
        agents.claude("assistant", "Three."),
    ]
    turns = (
        writes.NewTurn(role="user", text="Her name?", ref="u1"),
        writes.NewTurn(role="assistant", text="Komugi.", ref=f"u1:reply:{zlib.crc32(b'Komugi.'):08x}"),
        writes.NewTurn(role="assistant", text="Three.", ref=f"u3:reply:{zlib.crc32(b'Three.'):08x}"),
    )
    await space.ask(writes.RecordTurns(conversation_id="claude-code:s1", turns=turns))
    report = await load(write(tmp_path / "s1.jsonl", json_lines(records)))
    assert (report.turns.new, report.turns.duplicate) == (1, 3)


async def test_one_item_that_the_instance_refuses_costs_no_other(space, load, tmp_path):
    rows = [{"text": f"Anchor {number}", "anchor": True} for number in range(14)]
    report = await load(write(tmp_path / "a.jsonl", json_lines([*rows, {"text": "Far off", "at": "9000-12-31"}])))
    kept = await space.memories()
    assert (report.memories.new, sum(each.anchor for each in kept), sum(each.protected for each in kept)) == (15, 12, 2)


async def test_an_import_that_was_stopped_goes_on_in_order_and_outlasts_an_outage(stores, space, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "_WINDOW_TEXTS", 5)
    said = [f"Line {number}" for number in range(40)]
    file = write(tmp_path / "a.jsonl", json_lines({"role": "user", "text": text, "at": "2026-03-03"} for text in said))
    outages = [Unavailable("Down")]

    async def unsteady(space, request):
        if isinstance(request, writes.RecordTurns) and outages:
            raise outages.pop()
        return await stores.bus.ask(space, request)

    first = asyncio.create_task(
        run_import(file, space.name, unsteady, on_progress=lambda report: report.found >= 10 and first.cancel())
    )
    await asyncio.wait([first])
    assert first.cancelled() and not outages
    report = await run_import(file, space.name, stores.bus.ask)
    assert 10 <= report.turns.duplicate < 40
    assert [turn.text for turn in await space.turns()] == said


async def test_import_then_export_keeps_unknown_keys_and_the_export_reads_back(stores, space, load, tmp_path):
    await load(samples.ombre(tmp_path / "in"))
    twins = [await space.remember(text, title="../<b>: a/b") for text in ("One cat.", "A cat.")]
    await space.ask(writes.Merge(tuple(twins), keep=twins[0]))
    assert (
        await run_export(tmp_path / "out", space.name, stores.bus.ask) == 9 == len(list((tmp_path / "out").iterdir()))
    )
    (file,) = (tmp_path / "out").glob("Rye starter_*.md")
    before, after = (yaml.safe_load(text.split("---\n")[1]) for text in (samples.RYE, file.read_text()))
    assert all(
        after[key] == before[key] for key in ("id", "type", "activation_count", "diary_id", "facets", "why_remembered")
    )
    assert (await load(tmp_path / "out")).memories.new == 0

    other = BusSpace(stores)
    assert (await run_import(tmp_path / "out", other.name, stores.bus.ask)).skips == []

    async def described(space):
        same = (
            "text",
            "ref",
            "kind",
            "title",
            "tags",
            "importance",
            "pinned",
            "resolved",
            "claim",
            "extra",
            "favourite",
        )
        return {
            each.text: (
                [getattr(each, name) for name in same],
                int(each.at.timestamp()),
                len(each.relations),
                len(each.comments),
            )
            for each in await space.memories()
        }

    assert await described(other) == await described(space)
    with pytest.raises(Conflict, match="not an empty folder"):
        await run_export(tmp_path / "out", space.name, stores.bus.ask)

import itertools
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from orbitwell_common.domain.records import Comment, Memory
from orbitwell_common.events import Envelope
from orbitwell_common.events.field import Body, FieldMoved
from orbitwell_common.events.memories import CommentAdded, MemoryForgotten, MemoryRemembered, MemoryRestored
from orbitwell_recall.field import fading
from orbitwell_recall.projection.temporary import TemporaryStore
from orbitwell_recall.projection.times import micros, on_the_clock
from orbitwell_recall.views.filters import Selection
from orbitwell_recall.views.idleness import idleness

TIME = datetime(2026, 1, 1, tzinfo=UTC)
MARKS = [{}, {"resolved": True}, {"resolved": True, "digested": True}, {"pinned": True}, {"kind": "fact"}]


def test_duckdb_finds_faded_and_dormant_what_the_curve_does():
    state, later = TemporaryStore("s", "model").state, TIME + timedelta(days=2)
    memories = [
        Memory(id=str(id), text="x", at=TIME, created=TIME, updated=TIME, importance=rank, arousal=arousal, **marks)
        for id, (rank, arousal, marks) in enumerate(itertools.product((1, 4, 5, 6, 10), (0.0, 0.7, 1.0), MARKS))
    ]
    used = tuple(Body(id=each.id, uses=9, mass=1.2 + int(each.id) % 2, last_used=later) for each in memories[::3])
    events = [
        *(MemoryRemembered(memory, ((0, 1),)) for memory in memories),
        *(
            CommentAdded(Comment(id=f"c{each.id}", memory_id=each.id, text="y", created=later))
            for each in memories[::7]
        ),
        *(kind(each.id) for each in memories[::11] for kind in (MemoryForgotten, MemoryRestored)),
        FieldMoved(step=1, bodies=used, ties=()),
    ]
    for seq, event in enumerate(events, 1):
        state.apply(seq, Envelope(id=str(seq), space="s", time=later, event=event, cause="recall"))
    seen = set()
    for days in (-1, 1, 2.9, 3.1, 5.1, 7, 9, 30, 31, 45, 59, 60, 75, 90, 400):
        now, selection = TIME + timedelta(days=days), Selection(state, "memory")
        idle = idleness(selection, now)
        found = {id: tuple(rest) for id, *rest in selection.query(f"item.id, {idle.faded}, {idle.dormant}").rows()}
        ids = [each.id for each in memories]
        assert found == {id: (fading.faded(state, id, now), fading.dormant(state, id, now)) for id in ids}
        seen.update(found.values())
    assert len(seen) == 4


@pytest.mark.parametrize("name", ["Europe/Berlin", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_many_times_are_put_on_a_zones_clock_as_each_one_would_be(name):
    times, zone = [TIME + timedelta(minutes=97 * step) for step in range(5500)], ZoneInfo(name)
    shown = [micros(time.astimezone(zone).replace(tzinfo=UTC)) for time in times]
    assert on_the_clock(np.array(list(map(micros, times))), zone).tolist() == shown

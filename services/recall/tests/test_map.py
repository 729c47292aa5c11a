from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from orbitwell_common.events.field import Body, Pull
from orbitwell_common.models.port import unit
from orbitwell_recall.views.map.drawing import STEPS, Point, draw
from orbitwell_recall.views.map.layout import Layout
from orbitwell_recall.views.map.past import Past

START = datetime(2026, 3, 14, tzinfo=UTC)


@pytest.mark.parametrize("count", [60, 1500])
def test_vectors_of_one_topic_lie_together(count):
    chance, topics = np.random.default_rng(1), np.arange(count) % 6
    vectors = unit((chance.standard_normal((6, 64))[topics] + chance.standard_normal((count, 64))).astype(np.float32))
    places = Layout.of(vectors).place(vectors)
    distances = ((places[:, None] - places) ** 2).sum(axis=2) + np.diag(np.full(count, np.inf))
    assert (topics[distances.argmin(axis=1)] == topics).mean() > 0.95
    assert 0.8 < np.abs(places).max() < 1.2


@pytest.mark.parametrize("count", [1, 2, 4, 30, 500])
def test_a_few_or_identical_vectors_still_get_places(count):
    vectors = unit(np.ones((count, 8), np.float32))
    assert np.abs(Layout.of(vectors).place(vectors)).max() < 1.2


def test_a_long_history_is_thinned_and_ends_as_the_field_stands():
    memory = Point("m", 1, False, START, START, ())
    seqs = range(2, 5002)
    past = Past(
        times={seq: START + timedelta(seconds=seq) for seq in seqs},
        bodies=[
            (seq, Body(id="m", mass=seq / 1000, pulls=(Pull("q", 0.25, 0), Pull("erased", 0.5, 0)))) for seq in seqs
        ],
    )
    drawn = draw([memory], [], {"m": (0.2, 0.2), "q": (1.0, -0.2)}, past, lambda _: ["A note."])
    assert len(drawn.steps) == len(drawn.moves) == STEPS
    last = drawn.moves[-1]
    assert (drawn.steps[last.step], last.mass, last.dx, last.dy) == (past.times[5001], 5.001, 0.2, -0.1)

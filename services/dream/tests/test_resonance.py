from datetime import UTC, datetime, timedelta

from orbitwell_common.domain.continuity import Dream
from orbitwell_common.domain.records import Mood
from orbitwell_dream.resonance import STIRS, SURFACES, is_latent, nearness, resonance
from orbitwell_dream.state import Surfacing

NOW = datetime(2026, 3, 2, 9, tzinfo=UTC)
DREAM = Dream(
    id="d",
    night=NOW.date(),
    created=NOW - timedelta(hours=6),
    text="",
    method="model",
    valence=0.9,
    arousal=0.9,
    cues=("plum trees", "杭州"),
    sources=(),
)


def test_a_dream_resonates_by_its_cues_or_by_feeling():
    for query, mood in (("a tree of plums", None), ("去杭州", None), ("", Mood(0.8, 0.8))):
        assert resonance(nearness(DREAM, query, mood, {})) >= SURFACES
    assert STIRS <= resonance(nearness(DREAM, "orchards", None, {"plum trees": 0.5})) < SURFACES
    assert resonance(nearness(DREAM, "taxes", Mood(0.1, 0.1), {"plum trees": 0.1})) < STIRS


def test_four_fruitless_attempts_discard_it():
    assert [is_latent(DREAM, Surfacing(id="d", attempts=count), NOW) for count in (3, 4)] == [True, False]

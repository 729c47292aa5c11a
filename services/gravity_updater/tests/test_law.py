import math
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbitwell_common.events.field import FeedbackGiven
from orbitwell_common.events.recalls import RecallPerformed
from orbitwell_common.folds.field import Field
from orbitwell_common.models.port import unit
from orbitwell_common.runtime.tables import Tables
from orbitwell_gravity_updater.law import Law, accrete
from orbitwell_gravity_updater.steps import step

LAW = Law()
START = datetime(2026, 1, 1, tzinfo=UTC)
BODIES = [f"m{n}" for n in range(30)]


class World:
    """Thirty bodies and five questions. The first two bodies are in one place, and the last has no vector."""

    def __init__(self):
        rows = unit(np.random.default_rng(0).normal(size=(35, 16)).astype(np.float32))
        self.vectors = dict(zip(BODIES[:-1], rows, strict=False)) | {"m1": rows[0]}
        self.questions = rows[30:]
        self.field = Field(Tables())
        self.time = START

    def ask(self, question, hits=(), used=(), wrong=(), force=1.0, hours=1):
        id, self.time = f"q{self.field.step}", self.time + timedelta(hours=hours)
        self.vectors[id] = self.questions[question]
        cause = (
            RecallPerformed(id, "", tuple(hits), False, (force,) * len(hits))
            if hits
            else FeedbackGiven(id, "", (*used, *wrong), tuple(used), tuple(wrong), False)
        )
        self.field.move(step(self.field, cause, self.time, self.vectors, LAW))

    def displacement(self, id):
        anchor = self.vectors[id]
        ways = (pull.displacement * (self.vectors.get(pull.id, anchor) - anchor) for pull in self.field.body(id).pulls)
        return sum(ways, np.zeros(16))

    def gap(self, id, question):
        anchor = self.vectors[id]
        return float((unit(anchor + self.displacement(id)) - anchor) @ self.questions[question])


def test_mass_saturates():
    masses = [1.0]
    for _ in range(20_000):
        masses.append(accrete(masses[-1], 1.0, LAW))
    assert [masses[n] for n in (1, 10, 100)] == pytest.approx([1.049, 1.49, 5.67], abs=0.005)
    assert 49.9 < masses[-1] <= 50


def test_the_spring_undoes_an_old_pull_without_swinging_past_the_anchor():
    world = World()
    world.ask(0, used=["m2"])
    first, pulls = world.gap("m2", 0), []
    for _ in range(200):
        world.ask(1, hits=["m2"])
        pulls += [pull.displacement for pull in world.field.body("m2").pulls if pull.id == "q0"]
    assert first > 0.1
    assert pulls == sorted(pulls, reverse=True)
    assert 0 < pulls[-1] < 0.001
    assert world.gap("m2", 1) > 0.01


def test_the_governor_keeps_heavy_neighbours_from_falling_together():
    world = World()
    for _ in range(600):
        world.ask(0, hits=BODIES[2:7])
    drawn = [sum(pull.displacement for pull in world.field.body(id).pulls if pull.id in BODIES) for id in BODIES[2:7]]
    assert all(0 < share < 0.05 for share in drawn)


def test_uneven_forces_heat_a_body_and_even_ones_do_not():
    world = World()
    for n in range(20):
        world.ask(0, hits=["m2"])
        world.ask(0, hits=["m3"], force=0.1 + 0.9 * (n % 2))
    assert world.field.body("m3").temperature > world.field.body("m2").temperature == 0


def test_a_body_keeps_its_twenty_strongest_ties():
    world = World()
    for other in BODIES[1:]:
        world.ask(0, used=["m0", other], hours=24)
    assert set(world.field.ties_of("m0")) == set(BODIES[-20:])


SOME = st.lists(st.sampled_from([*BODIES[:5], BODIES[-1]]), min_size=1, max_size=5, unique=True)


@given(
    st.lists(
        st.tuples(st.integers(0, 4), st.sampled_from(["hits", "used", "wrong"]), SOME, st.integers(-5, 9000)),
        max_size=40,
    )
)
def test_whatever_happens_every_body_stays_finite_and_bounded(life):
    world = World()
    for question, how, ids, hours in life * 3:
        world.ask(question, **{how: ids}, hours=hours)
    for body in world.field.bodies:
        assert 1 <= body.mass <= LAW.ceiling
        assert len(body.pulls) <= LAW.pulls
        assert sum(abs(pull.displacement) for pull in body.pulls) <= 1.001
        assert math.isfinite(body.temperature + body.fatigue + sum(pull.velocity for pull in body.pulls))
        assert set(body.cues).isdisjoint(body.misses)
        assert body.id not in world.vectors or np.linalg.norm(world.displacement(body.id)) <= LAW.reach + 0.001

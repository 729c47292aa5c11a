"""A short chaos run, and proof that its checker can fail."""

from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime
from typing import get_args

import pytest

from benchmarks.chaos import faults
from benchmarks.chaos.checker import PROMISES, check
from benchmarks.chaos.history import Evidence, History, Written
from benchmarks.chaos.run import run
from benchmarks.cluster import Cluster
from orbitwell_common.domain.records import Memory
from orbitwell_common.events import Envelope
from orbitwell_common.events.field import FeedbackGiven
from orbitwell_common.events.memories import MemoryRemembered
from orbitwell_instance.wiring import SERVICES

pytestmark = pytest.mark.slow

NOW = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.mark.timeout(900)
def test_no_promise_is_broken_while_services_and_the_logs_leader_are_struck(tmp_path):
    rounds = [
        # Not mended until every client has been served, which takes the other replicas holding all partitions.
        faults.Round([faults.Fault("kill", service) for service in SERVICES], None),
        faults.Round([faults.Fault("kill", faults.LEADER), faults.Fault("wipe", "recall", 1)], 2),
        faults.Round([faults.Fault("join", "ingest"), faults.Fault("leave", "gravity-updater")], 0.3),
        faults.Round([faults.Fault("pause", faults.LEADER), faults.Fault("pause", "ingest", 1)], 5),
    ]
    with Cluster(tmp_path, 2, settings={"lease_seconds": 3}).running() as cluster:
        history, evidence = run(cluster, rounds, 1, print)
    assert check(history, evidence) == {}
    assert history.written and history.seen and history.replies["503"]


def test_a_plan_is_fixed_by_its_seed_and_a_full_one_has_every_kind_of_fault():
    rounds = faults.plan(1, 100, 2)
    assert rounds == faults.plan(1, 100, 2) != faults.plan(2, 100, 2)
    caused = [fault for each in rounds for fault in each.faults]
    assert len(caused) >= 100
    assert {fault.target for fault in caused} >= {*SERVICES, faults.LEADER, faults.FOLLOWER}
    assert {fault.harm for fault in caused if fault.target == faults.LEADER} == {
        "kill",
        "pause",
        "restart",
        "isolate",
        "split",
    }
    assert {fault.harm for fault in caused} == set(get_args(faults.Harm))


def remembered(id, written):
    memory = Memory(id=written.id, text=written.text, at=NOW, created=NOW, updated=NOW)
    return Envelope(id=id, space=written.space, time=NOW, event=MemoryRemembered(memory, ()))


KEPT, ERASED = Written("a", "1", "In a, one."), Written("a", "2", "In a, two.", "erased")
FEEDBACK = Envelope(id="f", space="a", time=NOW, event=FeedbackGiven("q", "one", ("1",), ("1",), (), False))
HISTORY = History([KEPT, ERASED], [("a", "one")], {("a", KEPT.text)})
EVIDENCE = Evidence([KEPT], [], [remembered("r", KEPT), FEEDBACK], {"a": {"d"}}, {"a": "d"}, {(2, 2)})
BREACHES = [
    ("nothing_lost", lambda _, evidence: evidence.held.clear()),
    ("nothing_lost", lambda _, evidence: evidence.held.append(replace(evidence.held.pop(), text="In a, older."))),
    ("nothing_lost", lambda _, evidence: evidence.unfound.append(KEPT)),
    ("nothing_lost", lambda _, evidence: evidence.log.remove(FEEDBACK)),
    ("nothing_doubled", lambda _, evidence: evidence.held.append(replace(KEPT, id="3"))),
    ("nothing_doubled", lambda _, evidence: evidence.log.append(remembered("again", KEPT))),
    ("nothing_doubled", lambda _, evidence: evidence.log.append(FEEDBACK)),
    ("erased_stays_erased", lambda _, evidence: evidence.log.append(remembered("back", ERASED))),
    ("nothing_crosses", lambda history, _: history.seen.add(("b", KEPT.text))),
    ("replay_agrees", lambda _, evidence: evidence.digests["a"].add("another replica's")),
    ("replay_agrees", lambda _, evidence: evidence.replayed.update(a="other")),
    ("brokers_agree", lambda _, evidence: evidence.copies.add((2, 1))),
    ("no_surprises", lambda history, _: history.surprises.append("500")),
]


@pytest.mark.parametrize(("promise", "breach"), BREACHES)
def test_the_checker_names_each_breach(promise, breach):
    history, evidence = deepcopy(HISTORY), deepcopy(EVIDENCE)
    assert check(history, evidence) == {}
    breach(history, evidence)
    assert list(check(history, evidence)) == [promise]


def test_every_promise_is_shown_to_be_breakable():
    assert {name for name, _ in BREACHES} == {promise.__name__ for promise in PROMISES}

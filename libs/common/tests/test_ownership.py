import random
from collections import Counter
from datetime import UTC, datetime, timedelta

from orbitwell_common.runtime.ownership import ALL, Lease, Ownership, deal

NOW = datetime(2030, 1, 1, tzinfo=UTC)
LATER = NOW + timedelta(seconds=5)


def names(dice, count):
    return [dice.randbytes(6).hex() for _ in range(count)]


def test_every_partition_has_its_copies_and_no_replica_far_more_than_its_share():
    dice = random.Random(1)
    for count in range(1, 20):
        for copies in (1, 2, 3):
            owners, held = deal(frozenset(names(dice, count)), copies), min(copies, count)
            assert {len(set(each)) for each in owners.values()} == {held}
            shares = Counter(name for each in owners.values() for name in each)
            assert max(shares.values()) <= len(ALL) * held / count + 3


def test_a_fifth_replica_moves_little_more_than_its_own_share():
    dice = random.Random(2)
    for _ in range(50):
        five = names(dice, 5)
        before, after = deal(frozenset(five[:4]), 2), deal(frozenset(five), 2)
        assert sum(len({*after[each]} - {*before[each]}) for each in ALL) <= 1.5 * 2 * len(ALL) / 5


def settled(*replicas, copies=2):
    owners = deal(frozenset(replicas), copies)
    return {name: Lease(LATER, frozenset(each for each in ALL if name in owners[each])) for name in replicas}


def test_a_replica_that_is_away_moves_nothing_while_another_copy_answers():
    leases = settled(*"abcd")
    away = Ownership.of(leases | {"a": Lease(NOW)}, NOW, 2)
    assert all(away.owned_by(name) == leases[name].ready for name in "bcd")
    assert all(away.serving(each) and "a" not in away.serving(each) for each in ALL)


def test_a_partition_whose_owners_are_all_away_is_dealt_at_once():
    ownership = Ownership.of(settled(*"abc", copies=1) | {"a": Lease(NOW)}, NOW, 1)
    assert ownership.written_by("b") | ownership.written_by("c") == ALL


def test_a_former_owner_answers_until_the_new_one_has_caught_up():
    joining = Ownership.of(settled("old", copies=1) | {"new": Lease(LATER)}, NOW, 1)
    moving = joining.owned_by("new")
    assert moving
    assert joining.written_by("old") == ALL
    assert not any(map(joining.is_settled, moving))
    joined = Ownership.of(settled("old", copies=1) | {"new": Lease(LATER, moving)}, NOW, 1)
    assert joined.read_by("old") == ALL - moving
    assert all(map(joined.is_settled, ALL))

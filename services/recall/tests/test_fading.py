from datetime import UTC, datetime, timedelta

import pytest

from orbitwell_common.domain.records import Memory
from orbitwell_recall.field.fading import ARCHIVED_BELOW, vitality

TIME = datetime(2026, 1, 1, tzinfo=UTC)


def after(days, uses=0, **fields):
    return vitality(Memory(id="m", text="", at=TIME, created=TIME, updated=TIME, **fields), uses, timedelta(days=days))


def test_an_ordinary_note_is_archived_in_two_months():
    assert (after(0), after(30)) == pytest.approx((8.86, 1.303), abs=0.001)
    assert after(59) > ARCHIVED_BELOW > after(60)


def test_importance_arousal_and_use_slow_it_and_closing_speeds_it():
    assert min(after(40, importance=8), after(40, arousal=0.9), after(40, uses=3)) > after(40)
    assert after(10) > after(10, resolved=True) > after(10, resolved=True, digested=True)
    assert after(30, importance=4) > ARCHIVED_BELOW > after(31, importance=4)


@pytest.mark.parametrize("exemption", [{"pinned": True}, {"protected": True}, {"anchor": True}, {"kind": "fact"}])
def test_some_never_fade(exemption):
    assert after(36_500, **exemption) > ARCHIVED_BELOW

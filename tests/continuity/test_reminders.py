"""Changing a reminder does what it says."""

import pytest

from tests.continuity.world import refusal


def reminder(life, **fields):
    """A way to change it."""
    id = life.space.call("POST", "reminders", **{"title": "Water the fern"} | fields)["id"]
    return lambda **changes: life.space.call("PATCH", f"reminders/{id}", **changes)


def shown(life):
    """Each prompt is new, or it would be taken for a regenerated one."""
    return "fern" in life.chat(f"Hello {len(life.script.chats)}")[0]


@pytest.mark.parametrize("fields", [{"repeat_rule": "once"}, {"max_injections": 1}])
def test_one_that_is_used_up_is_restored_for_one_more_showing(life, fields):
    change = reminder(life, **fields)
    assert (shown(life), change()["status"]) == (True, "archived")
    assert [change(status="active")["status"] for _ in range(2)] == ["active", "active"]
    assert (shown(life), change()["status"], change()["shown"]) == (True, "archived", 2)


def test_one_that_has_ended_is_restored_without_its_end_and_is_not_put_off_beyond_one(life):
    change = reminder(life, end_at="2026-03-02")
    assert "end_at" in refusal(life, "PATCH", f"reminders/{change()['id']}", snooze_minutes=1440)[1]
    life.at("2026-03-04T12:00Z")
    assert (change()["status"], change(status="active")["end_at"], shown(life)) == ("archived", None, True)


def test_a_later_one_is_put_off_from_when_it_is_due_and_that_can_be_undone(life):
    change = reminder(life, repeat_rule="once", next_due_at="2026-03-10T09:00")
    assert [change(snooze_minutes=1440)["snoozed_until"] for _ in range(2)] == ["2026-03-11T09:00:00Z"] * 2
    life.at("2026-03-10T10:00Z")
    assert life.items("reminders", status="due") == []
    change(snoozed_until=None)
    assert len(life.items("reminders", status="due")) == 1
    change(snoozed_until="2026-04-01")
    assert change(next_due_at="2026-03-12")["snoozed_until"] is None


def test_a_single_one_that_is_put_off_after_its_showing_comes_again_that_day(life):
    change = reminder(life, repeat_rule="once")
    assert shown(life)
    change(snooze_minutes=60)
    life.at("2026-03-02T13:01Z")
    assert [shown(life), shown(life)] == [True, False]


@pytest.mark.parametrize("blank", [None, "", " \u3000\n"])
def test_its_text_and_trigger_can_be_cleared_and_its_title_cannot(life, blank):
    change = reminder(life, content="With rain water.", trigger="plants")
    changed = change(content=blank, trigger=blank or None)
    assert (changed["content"], changed["trigger"], changed["daily_limit"]) == ("", None, 1)
    for method, path in (("POST", "reminders"), ("PATCH", f"reminders/{changed['id']}")):
        status, message = refusal(life, method, path, title=blank or "")
        assert (status, "title" in message) == (422, True)


def test_one_that_is_changed_to_morning_and_evening_comes_twice_unless_it_has_its_own_limit(life):
    changes = reminder(life), reminder(life, daily_limit=5)
    assert [change(repeat_rule="morning_evening")["daily_limit"] for change in changes] == [2, 5]

"""A kind, a date and a time zone mean what they say."""

import pytest

from orbitwell_common.domain.clock import machine_zone


@pytest.mark.parametrize("changes", [{"kind": "fact", "pinned": True}, {"kind": "note"}, {"pinned": True}])
@pytest.mark.parametrize("kind", ["hypothesis", "task"])
def test_a_memory_that_is_made_to_last_no_longer_expires(life, kind, changes):
    id = life.space.remember("The leak comes from the gutter.", kind=kind)
    life.space.call("PATCH", f"memories/{id}", **changes)
    assert life.space.found("leak", now="2027-01-01") == [id]


def test_an_expiry_that_someone_gave_stays(life):
    id = life.space.remember("The voucher is in the drawer.", expires_at="2026-04-01")
    life.space.call("PATCH", f"memories/{id}", kind="fact", pinned=True)
    assert life.space.found("voucher", now="2027-01-01") == []


def test_a_date_without_a_time_keeps_its_day_in_another_zone(life):
    space = life.space
    space.call("PATCH", "settings", time_zone="UTC")
    dated, timed = (space.remember(f"At {at}.", at=at) for at in ("2026-02-14", "2026-02-13T19:00-05:00"))
    for zone in ("Asia/Tokyo", "America/New_York"):
        space.call("PATCH", "settings", time_zone=zone)
    days = [
        [each["id"] for each in life.items("memories", since=day, until=day)] for day in ("2026-02-13", "2026-02-14")
    ]
    assert days == [[timed], [dated]]


@pytest.fixture
def move_to_tokyo(monkeypatch):
    def move():
        monkeypatch.setattr("orbitwell_common.domain.clock.get_localzone_name", lambda: "Asia/Tokyo")
        machine_zone.cache_clear()

    monkeypatch.setattr("orbitwell_common.domain.clock.get_localzone_name", lambda: "Etc/UTC")
    machine_zone.cache_clear()
    yield move
    machine_zone.cache_clear()


def test_a_new_space_takes_the_zone_of_the_machine_whichever_service_is_first(life, move_to_tokyo):
    move_to_tokyo()
    life.space.recall("anything", passive=False)
    assert life.space.call("GET", "settings")["time_zone"] == "Asia/Tokyo"
    reminder = life.space.call("POST", "reminders", title="Dentist", next_due_at="2026-03-03T09:00")
    assert reminder["next_due_at"] == "2026-03-03T00:00:00Z"


def test_an_older_space_keeps_its_zone(life, move_to_tokyo):
    life.space.remember("From before.")
    move_to_tokyo()
    life.space.remember("From after.")
    assert life.space.call("GET", "settings")["time_zone"] == "UTC"

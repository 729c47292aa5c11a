"""When a reminder is due."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from orbitwell_common.domain.continuity import Reminder, ReminderStatus
from orbitwell_common.text.terms import fold, terms

_MORNING, _EVENING = 6, 20
_SINGLE = ("once", "none")


class Showings(Struct, frozen=True, kw_only=True):
    """How often a reminder has been shown, and in which round of which session it last was."""

    id: str
    count: int = 0
    that_day: int = 0
    last: datetime | None = None
    session: str = ""
    round: int = 0


def shown_again(showings: Showings, session: str, round: int, time: datetime, zone: ZoneInfo) -> Showings:
    that_day = _today(showings, time, zone) + 1
    return Showings(
        id=showings.id, count=showings.count + 1, that_day=that_day, last=time, session=session, round=round
    )


def _today(showings: Showings, now: datetime, zone: ZoneInfo) -> int:
    same_day = showings.last and showings.last.astimezone(zone).date() == now.astimezone(zone).date()
    return showings.that_day if same_day else 0


def _counting(reminder: Reminder, showings: Showings) -> Showings:
    """Those since it was last restored."""
    count = showings.count - reminder.shown_before
    return (
        replace(showings, count=count, that_day=min(showings.that_day, count))
        if count > 0
        else Showings(id=showings.id)
    )


def _comes_once_more(reminder: Reminder, showings: Showings) -> bool:
    """A single reminder does, if it is put off after its showing."""
    times, last = (reminder.next_due_at, reminder.snoozed_until), showings.last
    return reminder.repeat_rule in _SINGLE and any(time and last and time > last for time in times)


def used_up(reminder: Reminder, showings: Showings) -> bool:
    count = _counting(reminder, showings).count
    single = reminder.repeat_rule in _SINGLE and count > 0 and not _comes_once_more(reminder, showings)
    return single or 0 < reminder.max_injections <= count


def ended(reminder: Reminder, now: datetime) -> bool:
    return reminder.end_at is not None and now > reminder.end_at


def status_of(reminder: Reminder, showings: Showings, now: datetime) -> ReminderStatus:
    over = used_up(reminder, showings) or ended(reminder, now)
    return "archived" if over and reminder.status == "active" else reminder.status


@dataclass(frozen=True, kw_only=True)
class Occasion:
    """`session` is the hash of `session_id`, and `round` the number of the round that is beginning."""

    now: datetime
    zone: ZoneInfo
    prompt: str = ""
    session_id: str | None = None
    channel: str | None = None
    session: str = ""
    round: int = 1


def is_due(reminder: Reminder, showings: Showings, occasion: Occasion) -> bool:
    active = status_of(reminder, showings, occasion.now) == "active"
    showings = _counting(reminder, showings)
    now, last = occasion.now, showings.last
    begun = all(
        time is None or time <= now for time in (reminder.start_at, reminder.next_due_at, reminder.snoozed_until)
    )
    here = reminder.session_id in (None, "global", occasion.session_id) and reminder.channel in (
        None,
        "global",
        occasion.channel,
    )
    rested = last is None or now - last >= timedelta(minutes=reminder.cooldown_minutes)
    spare = _comes_once_more(reminder, showings) or not 0 < reminder.daily_limit <= _today(showings, now, occasion.zone)
    cued = reminder.trigger is None or _mentions(occasion.prompt, reminder.trigger)
    return active and begun and here and rested and spare and cued and _its_turn(reminder, showings, occasion)


def _mentions(prompt: str, trigger: str) -> bool:
    wanted = set(terms(trigger))
    return wanted <= set(terms(prompt)) if wanted else fold(trigger) in fold(prompt)


def _its_turn(reminder: Reminder, showings: Showings, occasion: Occasion) -> bool:
    local = occasion.now.astimezone(occasion.zone)
    match reminder.repeat_rule:
        case "every_n_rounds":
            return (
                showings.last is None
                or showings.session != occasion.session
                or occasion.round - showings.round >= reminder.interval_rounds
            )
        case "daily":
            # From the time of day at which it was first due.
            first = reminder.next_due_at.astimezone(occasion.zone).time() if reminder.next_due_at else local.time()
            return not _today(showings, occasion.now, occasion.zone) and local.time() >= first
        case "morning_evening":
            opened = local.replace(
                hour=_EVENING if local.hour >= _EVENING else _MORNING, minute=0, second=0, microsecond=0
            )
            return opened <= local and (showings.last is None or showings.last < opened)
    return True

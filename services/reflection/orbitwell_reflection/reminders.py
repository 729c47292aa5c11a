"""Setting and listing reminders, and STATUS."""

from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import asdict, replace

from orbitwell_common.clock import read_end, read_time
from orbitwell_common.continuity import Reminder, Status
from orbitwell_common.errors import Invalid, NotFound
from orbitwell_common.events.reflection import ReminderSet, StatusUpdated
from orbitwell_common.ids import new_id
from orbitwell_common.messages import reminders as messages
from orbitwell_common.messages.base import Done
from orbitwell_common.patches import given, patched
from orbitwell_reflection.desk import Desk
from orbitwell_reflection.schedule import Occasion, is_due, status_of
from orbitwell_reflection.store import Journal


def due(journal: Journal, occasion: Occasion) -> list[Reminder]:
    """The longest waiting first."""
    found = (each for each in journal.reminders if is_due(each, journal.showings(each.id), occasion))
    return sorted(found, key=lambda each: (journal.showings(each.id).last or each.next_due_at or each.created, each.id))


def worded(reminder: Reminder) -> str:
    return f"{reminder.title}: {reminder.content}" if reminder.content not in ("", reminder.title) else reminder.title


def _view(journal: Journal, reminder: Reminder, now: datetime) -> messages.ReminderView:
    showings = journal.showings(reminder.id)
    fields = asdict(replace(reminder, status=status_of(reminder, showings, now)))
    return messages.ReminderView(**fields, shown=showings.count, last_shown=showings.last)


def _with_times(journal: Journal, fields: dict[str, Any]) -> dict[str, Any]:
    """A blank time is none."""
    readers = {"next_due_at": read_time, "start_at": read_time, "end_at": read_end}
    zone = journal.settings.zone
    times = fields.keys() & readers.keys()
    return fields | {name: readers[name](fields[name], zone, name) if fields[name] else None for name in sorted(times)}


def _checked(reminder: Reminder) -> Reminder:
    if reminder.end_at and any(time and time > reminder.end_at for time in (reminder.start_at, reminder.next_due_at)):
        raise Invalid("`end_at` is before the reminder is first due, so it would never be shown.")
    return reminder


class Reminders:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._node = desk.node

    async def create(self, space: str, request: messages.CreateReminder) -> messages.ReminderView:
        usual = 0 if request.trigger else 2 if request.repeat_rule == "morning_evening" else 1
        fields = given(request) | {
            "content": request.content or "",
            "daily_limit": usual if request.daily_limit is None else request.daily_limit,
        }

        def decide(journal: Journal) -> tuple[list[ReminderSet], messages.ReminderView]:
            now = self._desk.clock()
            new = _checked(Reminder(id=new_id(), created=now, **_with_times(journal, fields)))
            twins = (
                _view(journal, old, now) for old in journal.reminders if replace(old, id=new.id, created=now) == new
            )
            twin = next((view for view in twins if view.status == "active"), None)
            return [] if twin else [ReminderSet(new)], twin or _view(journal, new, now)

        return await self._node.commit(space, decide)

    async def change(self, space: str, request: messages.ChangeReminder) -> messages.ReminderView:
        def decide(journal: Journal) -> tuple[list[ReminderSet], messages.ReminderView]:
            if (old := journal.reminders.get(request.id)) is None:
                raise NotFound(f"This space has no reminder {request.id!r}.")
            now, fields = self._desk.clock(), _with_times(journal, given(request))
            if minutes := fields.pop("snooze_minutes", 0):
                fields["snoozed_until"] = now + timedelta(minutes=minutes)
            new = _checked(replace(old, **fields))
            return [ReminderSet(new)] if new != old else [], _view(journal, new, now)

        return await self._node.commit(space, decide)

    async def listing(self, space: str, request: messages.ListReminders) -> messages.Reminders:
        journal = await self._node.view(space)
        now = self._desk.now(journal, request.now)
        if request.status == "due":
            found = [_view(journal, each, now) for each in due(journal, Occasion(now=now, zone=journal.settings.zone))]
        else:
            views = (
                _view(journal, each, now)
                for each in sorted(journal.reminders, key=lambda each: (each.created, each.id))
            )
            found = [view for view in views if request.status in ("all", view.status)]
        return messages.Reminders(tuple(found[request.offset : request.offset + request.limit]), len(found))

    async def erase(self, space: str, request: messages.EraseReminder) -> Done:
        known = request.id in (await self._node.view(space)).reminders
        return await self._desk.erase(space, request.id, "reminder", known=known)

    async def status(self, space: str, _request: messages.GetStatus) -> messages.StatusView:
        if (status := (await self._node.view(space)).status) is None:
            return messages.StatusView()
        age = int((self._desk.clock() - status.updated).total_seconds())
        return messages.StatusView(status.person, status.agent, status.updated, age)

    async def set_status(self, space: str, request: messages.SetStatus) -> messages.StatusView:
        def decide(journal: Journal) -> tuple[list[StatusUpdated], None]:
            now = self._desk.clock()
            old = journal.status or Status(id=new_id(), updated=now)
            base = old if request.merge else Status(id=old.id, updated=now)
            person = patched(base.person, request.person) if request.person else old.person
            agent = patched(base.agent, request.agent) if request.agent else old.agent
            new = replace(old, updated=now, person=person, agent=agent)
            return [StatusUpdated(new)] if request.person or request.agent else [], None

        await self._node.commit(space, decide)
        return await self.status(space, messages.GetStatus())

    async def erase_status(self, space: str, _request: messages.EraseStatus) -> Done:
        status = (await self._node.view(space)).status
        return await self._desk.erase(space, status.id, "status", known=True) if status else Done()

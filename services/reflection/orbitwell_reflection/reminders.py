"""Setting and listing reminders, and STATUS."""

from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import asdict, replace

from orbitwell_common.domain.clock import read_end, read_time
from orbitwell_common.domain.continuity import Reminder, RepeatRule, Status
from orbitwell_common.domain.errors import Invalid, NotFound
from orbitwell_common.domain.ids import new_id
from orbitwell_common.domain.patches import given, patched
from orbitwell_common.events.reflection import ReminderSet, StatusUpdated
from orbitwell_common.messages import reminders as messages
from orbitwell_common.messages.base import Done, page_of
from orbitwell_common.text.block import plain
from orbitwell_reflection.context import Context
from orbitwell_reflection.schedule import Occasion, Showings, ended, is_due, status_of, used_up
from orbitwell_reflection.state import ReflectionState


def due(state: ReflectionState, occasion: Occasion) -> list[Reminder]:
    """The longest waiting first."""
    found = (each for each in state.reminders if is_due(each, state.showings(each.id), occasion))
    return sorted(found, key=lambda each: (state.showings(each.id).last or each.next_due_at or each.created, each.id))


async def to_show(context: Context, state: ReflectionState, space: str, occasion: Occasion) -> list[Reminder]:
    """Those that are due, without any that was asked for in a turn which the user has since said to forget."""
    found = due(state, occasion)
    live = await context.live(space, (id for each in found for id in each.sources))
    return [each for each in found if live.issuperset(each.sources)]


def worded(reminder: Reminder) -> str:
    """A title that is only the start of its content is not said twice."""
    if reminder.content and reminder.content.startswith(reminder.title.removesuffix("…")):
        return reminder.content
    return f"{reminder.title}: {reminder.content}" if reminder.content else reminder.title


def _view(state: ReflectionState, reminder: Reminder, now: datetime) -> messages.ReminderView:
    showings = state.showings(reminder.id)
    fields = asdict(replace(reminder, status=status_of(reminder, showings, now)))
    return messages.ReminderView(**fields, shown=showings.count, last_shown=showings.last)


def _with_times(state: ReflectionState, fields: dict[str, Any]) -> dict[str, Any]:
    """A blank time is none."""
    readers = {"next_due_at": read_time, "start_at": read_time, "snoozed_until": read_time, "end_at": read_end}
    zone = state.settings.zone
    times = fields.keys() & readers.keys()
    return fields | {name: readers[name](fields[name], zone, name) if fields[name] else None for name in sorted(times)}


def _without_blanks(fields: dict[str, Any]) -> dict[str, Any]:
    blanks = {"content": "", "trigger": None}
    return fields | {name: blank for name, blank in blanks.items() if name in fields and not plain(fields[name] or "")}


def _usual_limit(repeat_rule: RepeatRule, trigger: str | None) -> int:
    return 0 if trigger else 2 if repeat_rule == "morning_evening" else 1


def _changed(old: Reminder, fields: dict[str, Any], showings: Showings, now: datetime) -> Reminder:
    new = replace(old, **{name: value for name, value in fields.items() if name != "snooze_minutes"})
    if "daily_limit" not in fields and old.daily_limit == _usual_limit(old.repeat_rule, old.trigger):
        new = replace(new, daily_limit=_usual_limit(new.repeat_rule, new.trigger))
    if "snooze_minutes" in fields:
        due_at, minutes = max(filter(None, (now, new.start_at, new.next_due_at))), fields["snooze_minutes"]
        new = replace(new, snoozed_until=due_at + timedelta(minutes=minutes) if minutes else None)
    elif new.next_due_at != old.next_due_at and "snoozed_until" not in fields:
        new = replace(new, snoozed_until=None)
    if fields.get("status") == "active":
        new = replace(new, shown_before=showings.count) if used_up(new, showings) else new
        new = replace(new, end_at=None) if ended(new, now) and "end_at" not in fields else new
    if new.snoozed_until and new.snoozed_until != old.snoozed_until and ended(new, new.snoozed_until):
        raise Invalid("It would be put off until after its `end_at`, and never be shown. Change that first.")
    return new


def _checked(reminder: Reminder) -> Reminder:
    if reminder.end_at and any(time and time > reminder.end_at for time in (reminder.start_at, reminder.next_due_at)):
        raise Invalid("`end_at` is before the reminder is first due, so it would never be shown.")
    return reminder


class Reminders:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._node = context.node

    async def create(self, space: str, request: messages.CreateReminder) -> messages.ReminderView:
        fields = _without_blanks(given(request))
        if request.daily_limit is None:
            fields["daily_limit"] = _usual_limit(request.repeat_rule, fields["trigger"])

        def decide(state: ReflectionState) -> tuple[list[ReminderSet], messages.ReminderView]:
            now = self._context.clock()
            new = _checked(Reminder(id=new_id(), created=now, **_with_times(state, fields)))
            twins = (_view(state, old, now) for old in state.reminders if replace(old, id=new.id, created=now) == new)
            twin = next((view for view in twins if view.status == "active" or new.sources), None)
            return [] if twin else [ReminderSet(new)], twin or _view(state, new, now)

        return await self._node.commit(space, decide)

    async def change(self, space: str, request: messages.ChangeReminder) -> messages.ReminderView:
        def decide(state: ReflectionState) -> tuple[list[ReminderSet], messages.ReminderView]:
            if (old := state.reminders.get(request.id)) is None:
                raise NotFound(f"This space has no reminder {request.id!r}.")
            now, fields = self._context.clock(), _with_times(state, _without_blanks(given(request)))
            new = _checked(_changed(old, fields, state.showings(old.id), now))
            return [ReminderSet(new)] if new != old else [], _view(state, new, now)

        return await self._node.commit(space, decide)

    async def listing(self, space: str, request: messages.ListReminders) -> messages.Reminders:
        state = await self._node.view(space)
        now = self._context.now(state, request.now)
        if request.status == "due":
            found = [_view(state, each, now) for each in due(state, Occasion(now=now, zone=state.settings.zone))]
        else:
            views = (
                _view(state, each, now) for each in sorted(state.reminders, key=lambda each: (each.created, each.id))
            )
            found = [view for view in views if request.status in ("all", view.status)]
        return messages.Reminders(page_of(found, request), len(found))

    async def erase(self, space: str, request: messages.EraseReminder) -> Done:
        known = request.id in (await self._node.view(space)).reminders
        return await self._context.erase(space, request.id, "reminder", known=known)

    async def status(self, space: str, request: messages.GetStatus) -> messages.StatusView:
        labels = await self._context.labels(space, request.project)
        if (status := (await self._node.view(space)).status(labels)) is None:
            return messages.StatusView()
        age = int((self._context.clock() - status.updated).total_seconds())
        return messages.StatusView(status.person, status.agent, status.updated, age)

    async def set_status(self, space: str, request: messages.SetStatus) -> messages.StatusView:
        labels = await self._context.labels(space, request.project)

        def decide(state: ReflectionState) -> tuple[list[StatusUpdated], None]:
            now = self._context.clock()
            old = state.status(labels) or Status(id=new_id(), updated=now, project=labels[0])
            base = old if request.merge else Status(id=old.id, updated=now)
            person = patched(base.person, request.person) if request.person else old.person
            agent = patched(base.agent, request.agent) if request.agent else old.agent
            new = replace(old, updated=now, person=person, agent=agent)
            return [StatusUpdated(new)] if request.person or request.agent else [], None

        await self._node.commit(space, decide)
        return await self.status(space, messages.GetStatus(request.project))

    async def erase_status(self, space: str, request: messages.EraseStatus) -> Done:
        labels = await self._context.labels(space, request.project)
        for status in (await self._node.view(space)).statuses_of(labels):
            await self._context.erase(space, status.id, "status", known=True)
        return Done()

"""Reminders."""

from typing import Literal

from msgspec.structs import asdict

from orbitwell_common.domain.continuity import RepeatRule
from orbitwell_common.messages import reminders
from orbitwell_common.messages.base import PageSize
from orbitwell_gateway.compat.companion_tools.arguments import given
from orbitwell_gateway.mcp.space import Space, converted
from orbitwell_gateway.mcp.tool import Tool


class ReminderCreate(Tool, frozen=True):
    """Set a reminder. Call it when asked to remind, or to keep a promise. Times are ISO 8601, in the user's time zone
    unless they say otherwise. A limit of 0 means none."""

    effect = "adds"

    title: str
    content: str
    next_due_at: str = ""
    start_at: str = ""
    end_at: str = ""
    repeat_rule: RepeatRule = "every_n_rounds"
    interval_rounds: int = 6
    cooldown_minutes: int = 0
    daily_limit: int = -1
    max_injections: int = 0
    channel: str = "global"
    session_id: str = ""

    async def run(self, space: Space) -> object:
        return await space.ask(converted(given(**asdict(self)), reminders.CreateReminder))


class ReminderList(Tool, frozen=True):
    """List reminders. Call it before setting one that may exist, or to find an id."""

    effect = "reads"

    status: Literal["active", "done", "archived", "due", "all"] = "active"
    limit: PageSize = 20

    async def run(self, space: Space) -> object:
        return await space.ask(reminders.ListReminders(status=self.status, limit=self.limit))


class ReminderUpdate(Tool, frozen=True):
    """Change or snooze a reminder, or set its `status` to active, done or archived. Call it when one is dealt with."""

    effect = "destroys"

    reminder_id: str
    status: str = ""
    snooze_minutes: int = 0
    next_due_at: str = ""
    title: str = ""
    content: str = ""
    daily_limit: int = -1
    max_injections: int = -1

    async def run(self, space: Space) -> object:
        changes = given(**asdict(self) | {"reminder_id": None, "snooze_minutes": self.snooze_minutes or None})
        return await space.ask(reminders.ChangeReminder(id=self.reminder_id, **changes))


TOOLS = (ReminderCreate, ReminderList, ReminderUpdate)

"""The handoff: what a new window should know, with each layer labelled as what it is."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta

from msgspec.structs import asdict

from orbitwell_common.domain.continuity import Line, Status, Subject
from orbitwell_common.domain.records import SpaceSettings
from orbitwell_common.events.reflection import DaySummarised
from orbitwell_common.messages.briefs import Brief, Day, GetFlash, Snippet
from orbitwell_common.messages.reflection import GetPortrait, HandedOff, Handoff
from orbitwell_common.text.dates import age_in_words
from orbitwell_common.text.terms import overlap
from orbitwell_common.text.tokens import shorten
from orbitwell_reflection import reminders
from orbitwell_reflection.context import Context
from orbitwell_reflection.layout import SHORTEST_LINE, Section, fitted
from orbitwell_reflection.portraits import Portraits, evidence, grounds, told, without_omitted
from orbitwell_reflection.schedule import Occasion

MOST_TOKENS, _FLASH_TOKENS = 1600, 200
# In tokens, of a memory that is only pointed to.
_GIST = 30
# Shares of the room: the least for what was written or locked for this purpose, and that of what gives way first.
_CHOSEN, _EXTRA = 200, 40
_BY = {"model": "a model's interpretation", "extraction": "by extraction", "person": "as a person wrote it"}
_REPEATS = 0.7


async def day_lines(
    context: Context, space: str, days: Sequence[Day], today: date, said: Sequence[str] = (), *, summaries: bool = True
) -> list[Line]:
    """A model's summary where there is one, and else the day's own words. None repeats what has been `said`."""
    lines = []
    for day in days:
        when = f"{day.date} ({age_in_words((today - day.date).days)})"
        if summaries and (summary := await context.latest(space, DaySummarised, day.date)):
            lines.append(Line(f"{when}, a model's summary: {summary.text}", (summary.id, *summary.sources)))
        else:
            quotes = [each for each in day.highlights if all(overlap(each.text, line) < _REPEATS for line in said)]
            parts = [f"{each.who}: “{shorten(each.text, 45)}”" for each in quotes]
            count = f"{when}, {day.turns} turn{'s' * (day.turns > 1)}"
            text = " ".join([f"{count} on {', '.join(day.topics)}." if day.topics else f"{count}.", *parts])
            lines += [Line(text, day.sources)] if day.topics or parts else []
    return lines


def status_section(status: Status | None, now: datetime) -> Section:
    """Both halves are shortened before one is left out."""
    if status is None:
        return Section("", [], 0)
    heading = f"STATUS ({_age(status.updated, now)})"
    return Section(heading, list(_status_lines(status)), _CHOSEN, "status", shortest=SHORTEST_LINE)


def _status_lines(status: Status) -> Iterable[str]:
    for who, half in (("The user", status.person), ("You", status.agent)):
        values = {name: ", ".join(value) if isinstance(value, tuple) else value for name, value in asdict(half).items()}
        if known := [
            f"{name.replace('_', ' ')}: {value}" for name, value in values.items() if value and value != "unknown"
        ]:
            yield f"{who}: {'; '.join(known)}"


def _age(then: datetime, now: datetime) -> str:
    hours = max(now - then, timedelta()) / timedelta(hours=1)
    return (
        f"{int(hours * 60)} minutes ago"
        if hours < 2
        else f"{int(hours)} hours ago"
        if hours < 48
        else age_in_words(int(hours / 24))
    )


def _dated(snippets: Iterable[Snippet], shown: set[str], most: int, settings: SpaceSettings) -> list[str]:
    """It adds what it lists to `shown`."""
    chosen = [each for each in snippets if each.id not in shown][:most]
    shown.update(each.id for each in chosen)
    return [f"{each.at.astimezone(settings.zone):%Y-%m-%d}: {told(each, settings, _GIST).text}" for each in chosen]


async def handoff(context: Context, portraits: Portraits, space: str, request: Handoff) -> HandedOff:
    state = await context.node.view(space)
    now, settings, status = context.now(state, request.now), state.settings, state.status([None])
    occasion = Occasion(now=now, zone=settings.zone, session_id=request.session_id)
    due = await reminders.to_show(context, state, space, occasion)
    briefing, flash, impressions = await asyncio.gather(
        context.ask(space, Brief(now)),
        context.ask(space, GetFlash(max_tokens=_FLASH_TOKENS, now=now.isoformat())),
        portraits.impressions(space),
    )

    async def portrait(subject: Subject, heading: str, tokens: int) -> list[Section]:
        drawn = await portraits.get(space, GetPortrait(subject, 1))
        revision = drawn.revisions[0] if drawn.revisions else None
        fresh = without_omitted(evidence(subject, briefing, impressions[:1], settings, MOST_TOKENS), revision)
        longer = subject == "user" and "about_the_user" in briefing.longer
        extracted = Section(f"{heading} ({_BY['extraction']})", [line.text for line in fresh], tokens, subject, longer)
        # One that was extracted is extracted afresh, unless someone wants it as it is.
        if not (revision and drawn.text) or (revision.method == "extraction" and not (drawn.locked or revision.omits)):
            return [extracted]
        share = max(tokens, _CHOSEN) if drawn.locked or revision.method == "person" else tokens
        written = Section(f"{heading} ({_BY[revision.method]})", drawn.text.splitlines(), share, subject)
        if subject != "user" or drawn.locked:
            return [written]
        # A model may leave out an allergy, and no portrait knows of what has been said since.
        covered = grounds(revision.lines)
        lacking = [line.text for line in fresh if not covered.issuperset(line.facts or line.sources)]
        if revision.method == "extraction":
            return [replace(extracted, lines=[*written.lines, *lacking])]
        return [written, replace(extracted, lines=lacking)]

    focus = [f"{each.kind}, {each.note or 'open'}: {told(each, settings, MOST_TOKENS).text}" for each in briefing.work]
    recent = await day_lines(context, space, briefing.days, now.astimezone(settings.zone).date(), focus)
    anchors = [
        f"{each.id} {each.title + ': ' if each.title else ''}{shorten(each.text, _GIST)}" for each in briefing.anchors
    ]
    shown = {each.id for each in (*briefing.about_the_user[:5], *briefing.work, *briefing.anchors)}
    sections = [
        Section(
            "Self (fixed)", briefing.self_anchor.text.splitlines() if briefing.self_anchor else [], _CHOSEN, "anchor"
        ),
        *await portrait("self", "Present self", 70),
        status_section(status, now),
        *await portrait("user", "The user", 520),
        Section("Current focus", focus, 120, "work", "work" in briefing.longer),
        *await portrait("relationship", "The relationship", 160),
        Section("Recent days", [line.text for line in recent], 520, "days"),
        Section("Due reminders", [reminders.worded(each) for each in due], 180, "reminders"),
        Section("Anchors", anchors, 90, "anchors"),
        Section("Important, and unused for a while", _dated(briefing.to_rehearse, shown, 2, settings), _EXTRA, "older"),
        Section("From this time of the week", _dated(briefing.primed, shown, 3, settings), _EXTRA, "older"),
        Section(
            "FLASH digest (keywords to search for; not evidence)",
            _digest(flash.text),
            _EXTRA,
            "flash",
            flash.left_out > 0,
        ),
    ]
    return await asyncio.to_thread(fitted, "handoff", sections, min(request.max_tokens, MOST_TOKENS))


def _digest(index: str) -> list[str]:
    """Without headings of its own."""
    return [line for line in index.splitlines() if not line.startswith("## ")]

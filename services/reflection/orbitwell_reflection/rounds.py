"""What a chat round is told besides memories, and counting it once its reply has come."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.domain.ids import derived_id
from orbitwell_common.events.reflection import ImpressionWritten, RoundCounted
from orbitwell_common.gist.cues import cues_in
from orbitwell_common.messages.base import Done
from orbitwell_common.messages.briefs import RecentDays, Retelling
from orbitwell_common.messages.dreams import ClaimDream, DeliverDream
from orbitwell_common.messages.reads import ListMemories
from orbitwell_common.messages.reminders import Aside, BeginRound, CompleteRound, Part
from orbitwell_common.text.block import framed, plain
from orbitwell_common.text.moments import reduce_query
from orbitwell_common.text.sentences import is_question
from orbitwell_common.text.terms import fold
from orbitwell_common.text.tokens import estimate_tokens, shorten
from orbitwell_reflection import persona, reminders
from orbitwell_reflection.context import Context, session_key
from orbitwell_reflection.handoff import day_lines
from orbitwell_reflection.layout import Section
from orbitwell_reflection.schedule import Occasion
from orbitwell_reflection.state import ReflectionState

_ABSENCE, _BETWEEN = timedelta(hours=24), timedelta(hours=6)
_TONE_ROUNDS, _REMINDERS = 15, 3
_HINT = "This seems to be a new window. If you have a handoff tool, call it once."


@dataclass
class _Draft:
    """Sections get room in the order in which they come, and one that has none is left out whole."""

    max_tokens: int
    lines: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)

    @property
    def room(self) -> int:
        return self.max_tokens - estimate_tokens(framed("context", [*self.lines, " "]))

    def add(self, section: Section, sources: tuple[str, ...] = (), part: Part | None = None) -> bool:
        lines = [line for line in section.fit(section.tokens)[0] if line.startswith("-") or line not in self.lines]
        if fits := bool(lines) and estimate_tokens("\n".join(lines)) < self.room:
            self.lines += lines
            self.sources += sources
            self.parts += [part] if part else []
        return fits


def _wants_recent(state: ReflectionState, request: BeginRound, asked: bool, now: datetime) -> bool:
    overall, setting = state.overall, state.settings.recent_context
    absent = overall.last_turn is not None and now - overall.last_turn >= _ABSENCE
    unasked = (absent and setting != "on_request") or (request.has_hit and setting == "beside_hits")
    return asked or (unasked and _rested(state, "recent", now))


def _rested(state: ReflectionState, part: Part, now: datetime) -> bool:
    return part not in state.overall.shown or now - state.overall.shown[part] >= _BETWEEN


class Rounds:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def begin(self, space: str, request: BeginRound) -> Aside:
        context, state = self._context, await self._context.node.view(space)
        now, settings, prompt = context.clock(), state.settings, reduce_query(request.prompt)
        session, cues, draft = (
            state.session(session_key(request.session_id)),
            cues_in(prompt),
            _Draft(request.max_tokens),
        )
        occasion = Occasion(
            now=now,
            zone=settings.zone,
            prompt=prompt,
            session_id=request.session_id,
            channel=request.channel,
            session=session.id,
            round=session.rounds + 1,
        )
        asked = bool(cues["lately"] and cues["shared"] and is_question(fold(prompt))) or bool(cues["catch_up"])
        if request.project:
            if asked:
                await self._add_recent(space, draft, request, now.astimezone(settings.zone).date())
            return Aside(block=framed("context", draft.lines), sources=tuple(draft.sources))
        due = await reminders.to_show(context, state, space, occasion)
        shown = [
            each.id
            for each in due[:_REMINDERS]
            if draft.add(Section("Due reminders", [reminders.worded(each)], max(120, draft.room // 2)), (each.id,))
        ]
        if waiting := len(due) - len(shown):
            draft.add(Section("Due reminders", [f"Also due, and kept for later prompts: {waiting} more."], 40))
        if _wants_recent(state, request, asked, now):
            await self._add_recent(space, draft, request, now.astimezone(settings.zone).date())
        if cues["new_window"]:
            draft.add(Section("Handoff", [_HINT], 40))
        if settings.persona and (
            session.toned_at_round is None or occasion.round - session.toned_at_round >= _TONE_ROUNDS
        ):
            draft.add(Section("Tone (not evidence)", [persona.guidance(state, session.id, now)], 120), part="tone")
        if (
            settings.inject_impression
            and _rested(state, "impression", now)
            and (last := await context.latest(space, ImpressionWritten))
        ):
            heading = f"Your impression of {last.about} (a tone, not evidence)"
            draft.add(Section(heading, [last.text], 220), (last.id, *last.sources), "impression")
        if request.favourite or cues["favourite"]:
            await self._add_favourite(space, draft, session.rounds + now.toordinal())
        dream = await self._add_dream(space, draft, prompt) if settings.inject_dreams else None
        sources = tuple(dict.fromkeys(draft.sources))
        return Aside(
            block=framed("context", draft.lines),
            sources=sources,
            reminders=tuple(shown),
            parts=tuple(draft.parts),
            dream=dream,
        )

    async def _add_recent(self, space: str, draft: _Draft, request: BeginRound, today: date) -> None:
        context = self._context
        days = await context.ask(space, RecentDays(context.clock(), request.conversation_id, request.project))
        lines = await day_lines(context, space, days, today, summaries=not request.project)
        sources = tuple(id for line in lines for id in line.sources)
        draft.add(Section("The last three days", [line.text for line in lines], 300), sources, "recent")

    async def _add_favourite(self, space: str, draft: _Draft, turn: int) -> None:
        page = await self._context.ask(space, ListMemories(favourite=True, unasked=True))
        if favourites := await self._context.true(space, page.items, lambda each: Retelling(each.text, (each.id,))):
            chosen = favourites[turn % len(favourites)]
            line = f"{shorten(chosen.text, 110)} Why: {shorten(chosen.favourite or '', 55)}"
            draft.add(Section("A favourite memory", [line], 180), (chosen.id,))

    async def _add_dream(self, space: str, draft: _Draft, prompt: str) -> str | None:
        with suppress(Unavailable):  # a dream can wait, and a reminder should not wait for it
            surfaced = await self._context.ask(space, ClaimDream(prompt, draft.room))
            if dream := surfaced.dream:
                draft.lines += map(plain, surfaced.text.splitlines())
                draft.sources += [dream.id, *dream.sources]
                return dream.id
        return None

    async def complete(self, space: str, request: CompleteRound) -> Done:
        session = session_key(request.session_id)
        counted = RoundCounted(derived_id(request.ref), session, request.turns, request.reminders, request.parts)

        def decide(state: ReflectionState) -> tuple[list[RoundCounted], None]:
            matters = request.parts or state.reminders or state.settings.persona
            return [counted] if matters and counted.key not in state.session(session).keys else [], None

        await self._context.node.commit(space, decide)
        return await self._context.ask(space, DeliverDream(request.dream)) if request.dream else Done()

"""The persona: a relationship for the space and a mood for each session. It steers tone, and proves nothing."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from orbitwell_common.domain.errors import NotFound
from orbitwell_common.domain.records import Share
from orbitwell_common.events import Event
from orbitwell_common.events.reflection import MoodNoted, PersonaShifted
from orbitwell_common.gist.feeling import mood_label
from orbitwell_common.messages.briefs import Brief
from orbitwell_common.messages.reads import GetTurn
from orbitwell_common.messages.reflection import GetPersona, Persona
from orbitwell_common.models.language import LanguageModel, prompt
from orbitwell_common.runtime.jobs import Job, Outcome
from orbitwell_common.text.secrets import mask
from orbitwell_common.text.tokens import shorten
from orbitwell_reflection import moods
from orbitwell_reflection.context import Context, session_key
from orbitwell_reflection.state import ReflectionState

Words = Annotated[str, Meta(max_length=160)]

_LINGERS_SECONDS = 6 * 3600


class _Felt(Struct):
    valence: Share
    arousal: Share
    tenderness: Share
    longing: Share
    security: Share
    affinity: Share
    trust: Share
    dominance: Share
    defensiveness: Share
    mood_label: Words
    residue: Words
    inner_thought: Words


def guidance(state: ReflectionState, session: str, now: datetime) -> str:
    affect = moods.settled(state.session(session).affect, state.session(session).felt, now)
    numbers = ", ".join(
        f"{name} {value:.2f}" for name, value in (asdict(affect) | asdict(state.overall.relationship)).items()
    )
    label = mood_label((affect.valence, affect.arousal))
    return f"Your mood is {label} ({numbers}). Let it colour your tone, and do not mention it."


class Personas:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def shift(self, space: str, job: Job, model: LanguageModel | None) -> Outcome:
        state = await self._context.node.view(space)
        session, relationship, turns = state.session(job.about), state.overall.relationship, []
        affect = moods.settled(session.affect, session.felt, self._context.clock())
        live = await self._context.live(space, session.turns)
        for id in filter(live.__contains__, session.turns):
            with suppress(NotFound):  # it has been erased
                turns.append(await self._context.ask(space, GetTurn(id)))
        if not turns:
            return Outcome("nothing was said")
        events: list[Event] = []
        if model:
            said = [{"from": turn.role, "text": shorten(mask(turn.text), 200)} for turn in turns]
            data = {"feelings": asdict(affect) | asdict(relationship), "turns": said}
            felt = await model.ask(prompt(__package__, "persona"), data, _Felt)
            aims = asdict(felt)
            note = "\n".join(" ".join(text.split()) for text in (felt.mood_label, felt.residue, felt.inner_thought))
            events.append(MoodNoted(self._context.writing(session.id, note, "model", (turn.id for turn in turns))))
        else:
            aims = moods.aims_by_words([turn.text for turn in turns if turn.role == "user"], relationship, affect)
        relationship = moods.stepped(relationship, aims, moods.RELATIONSHIP_STEP)
        events.append(PersonaShifted(session.id, relationship, moods.stepped(affect, aims, moods.AFFECT_STEP)))
        return Outcome(f"shifted by {'model' if model else 'extraction'}", events)

    async def get(self, space: str, request: GetPersona) -> Persona:
        state = await self._context.node.view(space)
        session, now = state.session(session_key(request.session_id)), self._context.now(state, request.now)
        affect, note = (
            moods.settled(session.affect, session.felt, now),
            await self._context.latest(space, MoodNoted, session.id),
        )
        words = note.text.split("\n") if note and (now - note.created).total_seconds() < _LINGERS_SECONDS else [""] * 3
        briefing = await self._context.ask(space, Brief(now))
        return Persona(
            enabled=state.settings.persona,
            relationship=state.overall.relationship,
            affect=affect,
            mood_label=words[0] or mood_label((affect.valence, affect.arousal)),
            residue=words[1] or None,
            inner_thought=words[2] or None,
            self_anchor=briefing.self_anchor,
            convictions=briefing.convictions,
            work=briefing.work,
            longer=tuple(name for name in briefing.longer if name in ("convictions", "work")),
        )

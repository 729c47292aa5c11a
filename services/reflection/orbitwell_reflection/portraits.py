"""Portraits of the user, the relationship and the agent's present self. They interpret, and prove nothing."""

from collections.abc import Iterable, Sequence
from typing import Annotated, get_args

from msgspec import Meta, Struct
from msgspec.structs import replace

from orbitwell_common.domain.continuity import Line, Method, Revision, Subject, Writing
from orbitwell_common.domain.errors import Invalid, NotFound
from orbitwell_common.domain.ids import new_id
from orbitwell_common.domain.records import SpaceSettings
from orbitwell_common.events import Event
from orbitwell_common.events.reflection import ImpressionWritten, PortraitLocked, PortraitRevised
from orbitwell_common.messages.base import Done
from orbitwell_common.messages.briefs import Brief, Briefing, Retelling, Snippet
from orbitwell_common.messages.reflection import ChangePortrait, ErasePortrait, GetPortrait, Portrait
from orbitwell_common.models.language import LanguageModel, prompt
from orbitwell_common.runtime.jobs import Job, Outcome
from orbitwell_common.text.secrets import mask
from orbitwell_common.text.terms import overlap
from orbitwell_common.text.tokens import shorten
from orbitwell_reflection.context import Context
from orbitwell_reflection.extraction import grounded
from orbitwell_reflection.layout import DOUBT, OF_ANOTHER
from orbitwell_reflection.state import NEW_EVIDENCE, ReflectionState, Rewritten

_IMPRESSIONS = 3
_GROUNDED = 0.2
# In tokens.
_LINE = 45


def told(snippet: Snippet, settings: SpaceSettings, tokens: int) -> Line:
    """A turn stays a dated quote, so that it cannot pass for a memory."""
    text = shorten(" ".join(snippet.text.split()), tokens)
    if snippet.who:
        text = f"{snippet.who} said, {snippet.at.astimezone(settings.zone):%Y-%m-%d}: “{text}”"
    if snippet.of_another:
        text += OF_ANOTHER
    return Line(text + DOUBT if snippet.doubted else text, (snippet.id,), snippet.facts)


def evidence(
    subject: Subject, briefing: Briefing, impressions: Sequence[Writing], settings: SpaceSettings, tokens: int = _LINE
) -> list[Line]:
    """It is also the portrait, where there is no model."""
    if subject == "user":
        return [told(each, settings, tokens) for each in briefing.about_the_user]
    if subject == "self":
        return [told(each, settings, tokens) for each in (*briefing.convictions[:4], *briefing.about_the_agent[:4])]
    lines = [Line(f"A favourite: {told(each, settings, 30).text}", (each.id,)) for each in briefing.favourites[:2]]
    lines += [Line(f"Impression of {each.about}: {each.text}", (each.id, *each.sources)) for each in impressions]
    if briefing.first_turn:
        since = briefing.first_turn.astimezone(settings.zone)
        days = f"{briefing.days_talked} day{'s' * (briefing.days_talked > 1)}"
        lines.insert(0, Line(f"We have talked on {days} since {since:%Y-%m-%d}."))
    return lines


def grounds(lines: Iterable[Line]) -> set[str]:
    """The facts that these tell, and their sources."""
    return {id for line in lines for id in (*line.facts, *line.sources)}


def without_omitted(given: Sequence[Line], revision: Revision | None) -> list[Line]:
    """A line of evidence names first the fact, or else the source, that it is about."""
    omits = set(revision.omits if revision else ())
    return [line for line in given if omits.isdisjoint((line.facts or line.sources)[:1])]


class _Line(Struct):
    evidence: Annotated[list[int], Meta(max_length=6)]
    text: Annotated[str, Meta(max_length=300)]


class _Portrait(Struct):
    lines: Annotated[list[_Line], Meta(max_length=8)]


async def _written(model: LanguageModel, subject: Subject, given: Sequence[Line]) -> list[Line]:
    """Without the lines that cite nothing, or have nothing in common with what they cite."""
    data = {"subject": subject, "evidence": [{"n": n, "text": line.text} for n, line in enumerate(given, 1)]}
    lines = []
    for line in (await model.ask(prompt(__package__, "portrait"), data, _Portrait)).lines:
        named = (given[n - 1] for n in line.evidence if 1 <= n <= len(given))
        # Small models cite everything, and one forgotten memory would then hide every line.
        cited = [each for each in named if overlap(line.text, each.text)]
        if grounded(line.text, " ".join(each.text for each in cited), _GROUNDED):
            sources = tuple(dict.fromkeys(id for each in cited for id in each.sources))
            lines.append(
                Line(line.text.strip(), sources, tuple(dict.fromkeys(id for each in cited for id in each.facts)))
            )
    return list(dict.fromkeys(lines))


class Portraits:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._node = context.node

    async def impressions(self, space: str) -> list[Writing]:
        latest = (await self._node.view(space)).last_writings(ImpressionWritten)
        return await self._context.worth_telling(space, latest[:_IMPRESSIONS])

    def _revision(
        self, state: ReflectionState, subject: Subject, lines: Sequence[Line], method: Method, omits: Iterable[str]
    ) -> list[Event]:
        current, left_out = state.portrait(subject), tuple(sorted(set(omits) - grounds(lines)))
        if current and (current.lines, current.omits) == (tuple(lines), left_out):
            return []
        revision = Revision(
            id=new_id(),
            subject=subject,
            number=current.number + 1 if current else 1,
            lines=tuple(lines),
            method=method,
            created=self._context.clock(),
            omits=left_out,
        )
        return [PortraitRevised(revision)]

    async def redraw(self, space: str, job: Job, model: LanguageModel | None) -> Outcome:
        """What a person wrote or took out is kept, unless they ask for that one portrait afresh."""
        state = await self._node.view(space)
        if not (job.by_hand or state.revisions):
            return Outcome("no one has asked for a first portrait")
        if job.about == "user" and not job.by_hand and state.overall.new_evidence < NEW_EVIDENCE:
            return Outcome("too little is new")
        subjects = [each for each in get_args(Subject) if job.about == each or job.about not in get_args(Subject)]
        afresh, before = job.by_hand and job.about in subjects, {each: state.portrait(each) for each in subjects}
        by_a_person = {each for each, current in before.items() if current and current.method == "person"}
        free = [each for each in subjects if each not in state.locks and (afresh or each not in by_a_person)]
        briefing, impressions = (
            await self._context.ask(space, Brief(self._context.clock(), wait=True)),
            await self.impressions(space),
        )
        # A model may drop the doubt from what is in doubt.
        undoubted = replace(
            briefing, about_the_user=tuple(each for each in briefing.about_the_user if not each.doubted)
        )
        drawn: dict[Subject, tuple[list[Line], Method, tuple[str, ...]]] = {}
        for subject in free:
            current = None if afresh else before[subject]
            given = without_omitted(evidence(subject, briefing, impressions, state.settings), current)
            sure = without_omitted(evidence(subject, undoubted, impressions, state.settings), current)
            written = await _written(model, subject, sure) if model and sure else []
            if given:
                drawn[subject] = (
                    written or given,
                    "model" if written else "extraction",
                    current.omits if current else (),
                )
        # Someone may have locked or edited one while the model was writing.
        state = await self._node.view(space)
        untouched = [each for each in drawn if each not in state.locks and state.portrait(each) == before[each]]
        events = [event for each in untouched for event in self._revision(state, each, *drawn[each])]
        if len(free) < len(subjects):
            return Outcome(f"{len(events)} revised; what is locked or written by a person is kept", events)
        return Outcome(f"{len(events)} revised" if drawn else "there is nothing to draw from", events)

    async def get(self, space: str, request: GetPortrait) -> Portrait:
        state = await self._node.view(space)
        whole, locked = state.history(request.subject), request.subject in state.locks
        history = whole[: request.limit]
        live = await self._context.live(space, (id for revision in history for id in revision.sources))
        sayable = await self._context.may_say(space, (line.text for each in history for line in each.lines))
        lines = list({line for each in history for line in each.lines})
        true = set(await self._context.true(space, lines, lambda line: Retelling(line.text, line.sources, line.facts)))
        rewritten = state.tables[Rewritten]

        def holds(revision: Revision, line: Line) -> bool:
            outdated = any(id in rewritten and rewritten[id].time > revision.created for id in line.sources)
            # A line that a person wrote themselves is theirs to take out.
            own = revision.method == "person" and not line.sources
            return own or (live.issuperset(line.sources) and line.text in sayable and line in true and not outdated)

        pruned = [replace(each, lines=tuple(line for line in each.lines if holds(each, line))) for each in history]
        text = "\n".join(line.text for each in pruned[:1] for line in each.lines)
        return Portrait(request.subject, text, locked, tuple(pruned), len(whole))

    async def change(self, space: str, request: ChangePortrait) -> Portrait:
        if request.text is not None and request.roll_back_to is not None:
            raise Invalid("Give `text` or `roll_back_to`, not both.")

        # A line that is hidden for now has not been taken out by anyone.
        seen = (await self.get(space, GetPortrait(request.subject, 1))).revisions
        omits = {id for each in seen for id in (*each.omits, *grounds(each.lines))}

        def decide(state: ReflectionState) -> tuple[list[Event], None]:
            subject, history, events = request.subject, state.history(request.subject), []
            if request.text is not None:
                # A line that is left as it was keeps its sources, and so is still erased with them.
                known = {line.text: line for revision in reversed(history) for line in revision.lines}
                written = map(str.strip, mask(request.text).splitlines())
                lines = [known.get(text, Line(text)) for text in written if text]
                events += self._revision(state, subject, lines, "person", omits)
            if request.roll_back_to is not None:
                if (old := next((each for each in history if each.number == request.roll_back_to), None)) is None:
                    raise NotFound(f"This portrait has no revision {request.roll_back_to}.")
                events += self._revision(state, subject, old.lines, old.method, omits)
            if request.locked is not None and request.locked != (subject in state.locks):
                events.append(PortraitLocked(subject, request.locked))
            return events, None

        await self._node.commit(space, decide)
        return await self.get(space, GetPortrait(request.subject))

    async def erase(self, space: str, request: ErasePortrait) -> Done:
        if not (ids := [each.id for each in (await self._node.view(space)).history(request.subject)]):
            return Done()
        return await self._context.erase(space, ids[0], "portrait", ids[1:], known=True)

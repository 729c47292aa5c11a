"""Learning from coding sessions, and what is asked about a project as a whole."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import islice

from msgspec.structs import replace

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.domain.facts import Fact
from orbitwell_common.domain.ids import derived_id
from orbitwell_common.domain.projects import name_of
from orbitwell_common.events.facts import FactRuled, ProjectsJoined
from orbitwell_common.messages import projects as messages
from orbitwell_common.messages.base import Done
from orbitwell_common.messages.briefs import Snippet
from orbitwell_common.messages.writes import Remember, RememberMany
from orbitwell_common.models.port import Vectors
from orbitwell_recall.facts.current import Current
from orbitwell_recall.handlers.reading import AfterReading
from orbitwell_recall.privacy.scope import Scope
from orbitwell_recall.privacy.visibility import Visibility
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.projects import learning
from orbitwell_recall.projects.instructions import lines_by_term
from orbitwell_recall.projects.opening import opening
from orbitwell_recall.views.filters import Selection, kinds

# How long a session's start waits for what has just been learned to be read, and learning for the embedder.
_READING_SECONDS, _EMBEDDING_SECONDS = 1.5, 10
_LISTED = 8


class Projects(AfterReading):
    def handlers(self) -> Handlers:
        return {
            messages.Learn: self.learn,
            messages.BriefProject: self.brief,
            messages.GetLabels: self.labels,
            messages.ListProjects: self.listing,
            messages.JoinProjects: self.join,
        }

    async def learn(self, space: str, request: messages.Learn) -> messages.Lessons:
        search = await self._search(space)
        heard = await learning.heard(request.messages, search.heads, search.embed, self._embed)
        doubtful = await self._embed(
            [each.text[slice(*one.span)] for each in heard for one in each.statements if not one.sure]
        )
        await self._reading.catch_up(space, await self.node.view(space))
        state = await self.node.view(space)
        at = min(self._now(state, request.at), self._host.clock())
        current = Current(state, await Visibility.of(state), at, Scope.of(state, request.project))
        lessons = learning.new_in(
            heard, current, lambda text: learning.corrects(text, doubtful.get(text), current, search)
        )
        done = learning.finished_in(heard, current)
        memories = tuple(
            Remember(
                text=text,
                kind="fact",
                tags=(statement.label,),
                source="user" if role == "user" else "agent",
                # The order in which they were said decides which ends which.
                at=(at - timedelta(milliseconds=len(lessons) - place)).isoformat(),
                ref=f"learned:{derived_id(request.conversation_id, text)}",
                restore=False,
                project=None if statement.label == "everywhere" else request.project,
            )
            for place, (text, role, statement) in enumerate(lessons, 1)
        )
        written = (await self._host.bus.ask(space, RememberMany(memories, at))).items if memories else ()
        if done:
            await self.node.commit(
                space, lambda state: ([FactRuled(id, "ended") for id in done if id in state.known.facts], None)
            )
        return messages.Lessons(
            tuple(
                messages.Lesson(each.id, memory.text, statement.sort, memory.project)
                for each, memory, (_, _, statement) in zip(written, memories, lessons, strict=True)
                if each.id and not each.duplicate
            )
        )

    async def _embed(self, texts: Sequence[str]) -> Mapping[str, Vectors]:
        """The messages are not stored, and so cannot wait for an embedder that is down."""
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_EMBEDDING_SECONDS):
                return dict(zip(texts, await self._models.embedder.embed_passages(texts), strict=True)) if texts else {}
        return {}

    async def brief(self, space: str, request: messages.BriefProject) -> messages.ProjectBriefing:
        await asyncio.to_thread(lines_by_term, request.instructions)
        await self._reading.catch_up(space, await self.node.view(space), _READING_SECONDS)
        state = await self.node.view(space)
        visibility, scope = await Visibility.of(state, request.exclude_tags), Scope.of(state, request.project)
        current = Current(state, visibility, request.now, scope)
        (selection := Selection(state, "memory")).in_scope(scope)
        selection.in_force(request.now)
        selection.leave_out(await visibility.hidden_memories())
        selection.where(f"findable AND (pinned OR ({kinds(lambda kind: kind.work)} AND NOT resolved))")
        codes, is_pinned = await selection.columns("code, pinned", "importance DESC, time DESC, item.id DESC")
        found = opening(current, request.instructions)
        marked = state.memories.each(codes[is_pinned])
        sure = (each for each in marked if not any(map(current.in_doubt, state.known.of(each.id))))
        pinned, tasks = list(islice(sure, _LISTED)), islice(state.memories.each(codes[~is_pinned]), _LISTED)

        def told(facts: Iterable[Fact]) -> tuple[Snippet, ...]:
            rest = (fact for fact in facts if current.source(fact) not in pinned)
            return tuple({each.facts[0]: each for fact in rest for each in _with_news(current, fact)}.values())

        return messages.ProjectBriefing(
            labels=scope.labels,
            pinned=tuple(Snippet(id=each.id, text=each.text, at=each.at, facts=(each.id,)) for each in pinned),
            rules=told(found.rules),
            everywhere=told(found.everywhere),
            causes=told(found.causes),
            unfinished=(
                *told(found.unfinished),
                *(
                    Snippet(id=each.id, text=each.text, at=each.at, note=f"{each.kind}, {each.progress}")
                    for each in tasks
                ),
            ),
        )

    async def labels(self, space: str, request: messages.GetLabels) -> tuple[str, ...]:
        return (await self.node.view(space)).projects.labels(request.project)

    async def listing(self, space: str, _request: messages.ListProjects) -> messages.Projects:
        state, views = await self.node.view(space), []
        sql = """SELECT project, count(*) FILTER (NOT turn), count(*) FILTER (turn), arg_max(id, time)
            FROM "Entry" WHERE project IS NOT NULL AND NOT forgotten GROUP BY project"""
        counted = {project: rest for project, *rest in await state.tables.query(sql).fetch()}
        await state.fetch_ids(id for *_, id in counted.values())
        for labels in state.projects.all():
            own = [counted[label] for label in labels if label in counted]
            if times := [state.item(id).at for *_, id in own if id in state.entries]:
                views.append(
                    messages.ProjectView(
                        project=labels[0],
                        name=name_of(labels[0]),
                        memories=sum(memories for memories, _, _ in own),
                        turns=sum(turns for _, turns, _ in own),
                        latest=max(times),
                    )
                )
        return messages.Projects(tuple(sorted(views, key=lambda each: each.latest, reverse=True)))

    async def join(self, space: str, request: messages.JoinProjects) -> Done:
        def decide(state: RecallState) -> tuple[list[ProjectsJoined], Done]:
            """A bare name is taken for the label that it means today."""
            former, project = (
                state.projects.labels(each)[0] if each not in state.projects.sizes and name_of(each) == each else each
                for each in (request.former, request.project)
            )
            return [ProjectsJoined(former, project)], Done()

        return await self.node.commit(space, decide)


def _with_news(current: Current, fact: Fact) -> Iterator[Snippet]:
    """What may have changed comes after the newer fact."""

    def quoted(fact: Fact) -> Snippet:
        item = current.source(fact)
        return Snippet(id=item.id, text=current.quote(fact), at=item.at, facts=(fact.id,))

    if current.may_quote(fact):
        news = current.news(fact)
        yield from [quoted(news.fact)] if news and current.may_quote(news.fact) else []
        yield replace(quoted(fact), doubted=news is not None)

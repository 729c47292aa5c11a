"""Reading a batch of a project's memories and turns for what lasts there."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence

from orbitwell_common.domain.facts import Fact
from orbitwell_common.domain.records import Role, Span, Turn
from orbitwell_common.events.facts import FactsFound
from orbitwell_common.models.port import Vectors, unpack
from orbitwell_recall.facts.commands import previous_turn
from orbitwell_recall.facts.rows import UNFINISHED
from orbitwell_recall.heads.model import Heads
from orbitwell_recall.projection.entries import Item, work_tag
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.projects import finding
from orbitwell_recall.projects.changes import finished
from orbitwell_recall.projects.finding import Statement

EmbedAll = Callable[[Sequence[str]], Awaitable[Mapping[str, Vectors]]]
"""Gives at least these texts' vectors, unless the embedder is down and the caller can do without."""
Found = tuple[Fact, Vectors]
Message = tuple[str, Role, Collection[Span]]
"""With what the user has said in it to remember."""


async def stated_in(
    messages: Sequence[Message], heads: Heads, embed: EmbedAll, *, doubtful: bool = False
) -> list[list[Statement]]:
    cut = await asyncio.to_thread(lambda: [finding.readable(text, role) for text, role, _ in messages])
    wanted = await asyncio.to_thread(
        lambda: [finding.promising(own, role, heads) for own, (_, role, _) in zip(cut, messages, strict=True)]
    )
    vectors = await embed([text for own in wanted for text in own])
    return await asyncio.to_thread(
        lambda: [
            finding.statements(
                text, own, role, heads, {each: vectors.get(each) for each in texts}, asked, doubtful=doubtful
            )
            for (text, role, asked), own, texts in zip(messages, cut, wanted, strict=True)
        ]
    )


async def facts_in(
    items: Sequence[Item], of_life: Mapping[str, FactsFound], heads: Heads, embed: EmbedAll
) -> list[tuple[Item, list[Found]]]:
    """For those of the items that are a project's. Of what else was found in them, what is plainly private stays."""
    items = [item for item in items if item.project or work_tag(item) == "everywhere"]
    earlier = {item.id: of_life.get(item.id) or FactsFound(source=item.id, checksum=0) for item in items}
    if not (items := [item for item in items if earlier[item.id].frame not in ("play", "supposed")]):
        return []
    cut = [item for item in items if not finding.as_a_whole(item)]
    messages: list[Message] = [
        (
            item.text,
            item.role if isinstance(item, Turn) else "user",
            [fact.span for fact in earlier[item.id].facts if fact.asked],
        )
        for item in cut
    ]
    stated = dict(zip((item.id for item in cut), await stated_in(messages, heads, embed), strict=True))
    wanted = [item.text[slice(*each.span)] for item in cut for each in stated[item.id]]
    vectors, found = await embed([*wanted, *(item.text for item in items if item.id not in stated)]), []
    for item in items:
        await asyncio.sleep(0)
        own = (
            stated[item.id]
            if item.id in stated
            else finding.whole(item, heads.judge_work(item.text, vectors[item.text]))
        )
        facts = [finding.fact_of(item, each, heads, vectors[item.text[slice(*each.span)]]) for each in own]
        both = [(fact, vectors[item.text[slice(*fact.span)]]) for fact in facts]
        both += _private(item, earlier[item.id], facts, heads)
        found.append((item, sorted(both, key=lambda each: each[0].span)))
    return found


def _private(item: Item, earlier: FactsFound, of_work: Sequence[Fact], heads: Heads) -> Iterator[Found]:
    for fact, vector in zip(
        earlier.facts, unpack(earlier.vectors, len(earlier.facts)) if earlier.facts else (), strict=True
    ):
        start, end = fact.span
        apart = not any(each.span[0] < end and start < each.span[1] for each in of_work)
        if apart and (fact.asked or heads.judge_work(item.text[start:end], vector).subject["life"] >= finding.PRIVATE):
            yield fact, vector


def finished_by(state: RecallState, reply: Item, found: Mapping[str, FactsFound]) -> Iterator[str]:
    """The unfinished work that it reports as done. `found` is what its batch holds, and is not in the state yet."""
    if not (isinstance(reply, Turn) and reply.role == "assistant" and reply.project):
        return
    known, labels = state.known, state.projects.labels(reply.project)
    sourced = [(row.source, row.fact) for row in known.held.having(UNFINISHED) if row.id not in known.rulings]
    sourced += [(each.source, fact) for each in found.values() for fact in each.facts if fact.sort == "unfinished"]
    own = [(state.item(source), fact) for source, fact in sourced if fact.project in labels and source in state.entries]
    order = reply.at, state.entries[reply.id].seq
    earlier = {
        fact.id: item.text[slice(*fact.span)] for item, fact in own if (item.at, state.entries[item.id].seq) < order
    }
    prompt = previous_turn(state, reply.conversation_id, reply.at, reply.id) if earlier else None
    left = " ".join(reply.text[slice(*fact.span)] for item, fact in own if item.id == reply.id)
    yield from finished(earlier, prompt.text if prompt else "", reply.text, left)

"""Which of a day's findings become proposals."""

import asyncio
from collections.abc import Sequence
from datetime import date

from orbitwell_common.domain.continuity import Proposal, ProposedLink
from orbitwell_common.domain.ids import new_id
from orbitwell_common.gist.feeling import feeling_of
from orbitwell_common.gist.keywords import topics
from orbitwell_common.messages.briefs import Alike, Likeness
from orbitwell_common.models.language import LanguageModel
from orbitwell_common.text.terms import overlap
from orbitwell_reflection import linking
from orbitwell_reflection.context import Context
from orbitwell_reflection.extraction import Finding

# So many are proposed for a day, and again each time that someone asks. Dangers come on top of these.
_AT_ONCE = 10
# So many are compared with each other and with the memories in one run.
_CONSIDERED = 120
# Of two findings this alike one is enough. Of a finding and a memory, the finding must be nearly the same to go.
_REPEATED, _KNOWN = 0.7, 0.88


def distinct(findings: Sequence[Finding], earlier: Sequence[Proposal]) -> tuple[list[Finding], int]:
    """The dangers and then the surest, without repeats. It also counts those that it did not get to."""
    ranked = sorted(findings, key=lambda each: (not each.danger, -each.confidence))
    kept: list[Finding] = []
    for place, each in enumerate(ranked):
        if len(kept) == _CONSIDERED:
            return kept, len(ranked) - place
        # Two allergies may differ in one word.
        turns, repeated = {said.id for said in each.cited}, _KNOWN if each.danger else _REPEATED
        proposed = (overlap(each.text, old.text) >= (repeated if turns & {*old.sources} else _KNOWN) for old in earlier)
        if not any(proposed) and all(overlap(each.text, other.text) < repeated for other in kept):
            kept.append(each)
    return kept, 0


def _known(finding: Finding, like: Sequence[Likeness]) -> bool:
    """A denial shares all its words with what it denies."""
    return any(old.overlap >= _KNOWN and linking.by_words(finding, old) != "contradicts" for old in like)


async def propose(
    context: Context, space: str, day: date, findings: Sequence[Finding], model: LanguageModel | None, *, by_hand: bool
) -> tuple[list[Proposal], int]:
    """With the number of those that are left for another run."""
    earlier = list((await context.node.view(space)).proposals)
    fresh, unseen = await asyncio.to_thread(distinct, findings, earlier)
    sayable = await context.may_say(space, (each.text for each in fresh))
    fresh = [each for each in fresh if each.text in sayable]
    likes = await context.ask(space, Alike(tuple(each.text for each in fresh))) if fresh else ()
    new = [pair for pair in zip(fresh, likes, strict=True) if not _known(*pair)]
    room = _AT_ONCE if by_hand else max(0, _AT_ONCE - sum(old.day == day for old in earlier))
    room += sum(each.danger for each, _ in new)
    proposals: list[Proposal] = []
    # One that the model finds to be known takes no room, or each run would stop at the same ones.
    while new and len(proposals) < room:
        count = min(room - len(proposals), _AT_ONCE)
        batch, new = new[:count], new[count:]
        links = await linking.links([each for each, _ in batch], [like for _, like in batch], model)
        proposals += [
            _proposal(day, each, own)
            for (each, _), own in zip(batch, links, strict=True)
            if all(link.type != linking.SAME for link in own)
        ]
    return proposals, len(new) + unseen


def _proposal(day: date, finding: Finding, links: tuple[ProposedLink, ...]) -> Proposal:
    valence, arousal = feeling_of([finding.text])
    return Proposal(
        id=new_id(),
        day=day,
        text=finding.text,
        at=finding.cited[-1].at,
        sources=tuple(dict.fromkeys(said.id for said in finding.cited)),
        confidence=finding.confidence,
        method=finding.method,
        kind=finding.kind,
        tags=tuple(topics([finding.text.removeprefix(f"{finding.cited[0].speaker}: ")], 3)),
        valence=valence,
        arousal=arousal,
        links=links,
    )

"""The write gate's rules: which automatic writes to keep, and what to suggest saving. They need no model."""

from collections.abc import Iterable, Sequence

from orbitwell_common.events.gate import CandidateJudged, Decision
from orbitwell_common.gist.keywords import topics
from orbitwell_common.gist.lasting import LASTING, PASSING, Worth, worth, worths
from orbitwell_common.messages.briefs import Likeness
from orbitwell_common.messages.candidates import Said, Suggestion, WriteCandidate
from orbitwell_common.text.block import framed, plain, without_blocks
from orbitwell_common.text.screen import Screen
from orbitwell_common.text.terms import overlap
from orbitwell_gate.dumps import is_dump

KNOWN = 0.88
"""A text that has this share of its words in common with a memory adds nothing."""
_SEEN_BEFORE = 0.82
_COMPARED = 4000
_MESSAGES, _SHORTEST = 4, 12
# An assistant says many true and lasting things that are not about this person or project.
_WORTH_A_NOTE = {
    "user": {"asked_to_keep", "enduring", "preference", "decision", "lesson", "personal"},
    "assistant": {"decision", "lesson"},
}


def judge(candidate: WriteCandidate, like: Sequence[Likeness], earlier: Iterable[WriteCandidate]) -> CandidateJudged:
    """`earlier` are the latest that were held from the same source."""
    text = without_blocks(candidate.text)
    found = Worth(0.0, ("dump",), "") if is_dump(text) else worth(text)
    sightings = tuple(each.id for each in earlier if overlap(each.text[:_COMPARED], text[:_COMPARED]) >= _SEEN_BEFORE)
    twin = next((each.id for each in like if each.overlap >= KNOWN), None)
    hidden = next((each.id for each in like if each.forgotten), None)
    rules: list[tuple[object, Decision, str]] = [
        (hidden, "skip", "forgotten"),
        (twin, "skip", "already_known"),
        (found.score < PASSING, "skip", "not_lasting"),
        (found.score >= LASTING, "keep", "lasting"),
        (sightings, "keep", "seen_again"),
        (True, "pending", "unsure"),
    ]
    decision, reason = next((decision, reason) for holds, decision, reason in rules if holds)
    return CandidateJudged(
        id=candidate.id,
        decision=decision,
        score=found.score,
        reasons=(reason, *found.reasons),
        memory_id=hidden or twin,
        sightings=sightings,
    )


def suggestions(messages: Sequence[Said]) -> list[Suggestion]:
    """Best first."""
    found: dict[str, Suggestion] = {}
    screen = Screen()
    for message in [each for each in messages if each.text.strip()][-_MESSAGES:]:
        text = (screen.said if message.role == "user" else screen.replied)(without_blocks(message.text))
        prose = text.split("```")[::2]
        for each in (each for line in "\n".join(prose).splitlines()[:200] for each in worths(line.strip("-*# "))):
            long_enough = len(each.sentence.encode()) >= _SHORTEST
            if each.score >= LASTING and long_enough and not _WORTH_A_NOTE[message.role].isdisjoint(each.reasons):
                found[each.sentence] = Suggestion(
                    text=each.sentence,
                    score=each.score,
                    reasons=each.reasons,
                    tags=tuple(topics([each.sentence], 3)),
                    source="user" if message.role == "user" else "agent",
                )
    return sorted(found.values(), key=lambda each: (each.source != "user", -each.score))


def suggestion_block(chosen: Sequence[Suggestion], value: str | None) -> str:
    lines = [f"- [{each.source}; {', '.join(each.reasons)}] {plain(each.text)}" for each in chosen]
    advice = "Nothing here is stored. Remember one only if it will change a later decision."
    persona = [f"A stated value or intention: {plain(value)}"] if value else []
    return framed("save-candidates", [advice, *lines, *persona] if lines else [])

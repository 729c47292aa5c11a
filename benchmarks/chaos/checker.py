"""The promises, each as a function that lists how it was broken."""

from collections import Counter
from collections.abc import Callable, Iterator

from benchmarks.chaos.history import Evidence, History, mark
from orbitwell_common.events.field import FeedbackGiven
from orbitwell_common.events.memories import MemoryEdited, MemoryRemembered, TurnRecorded


def nothing_lost(history: History, evidence: Evidence) -> Iterator[str]:
    held = {(each.space, each.id): each for each in evidence.held}
    for written in history.written:
        if written.fate != "erased" and (found := held.get((written.space, written.id))) != written:
            yield f"{written} was acknowledged, and what is held is {found}"
    yield from (f"{each} is missing from an index" for each in evidence.unfound)
    given = _feedback(evidence)
    yield from (f"the feedback {each} is not in the log" for each in history.feedback if each not in given)


def nothing_doubled(history: History, evidence: Evidence) -> Iterator[str]:
    """Every write is repeated until it is acknowledged, so whatever else is held is a second effect of one."""
    acknowledged = {(each.space, each.id) for each in history.written}
    yield from (f"{each} was never acknowledged" for each in evidence.held if (each.space, each.id) not in acknowledged)
    for counts in (Counter(_texts(evidence)), _feedback(evidence), Counter(each.id for each in evidence.log)):
        yield from (f"{what} is in the log {count} times" for what, count in counts.items() if count > 1)


def erased_stays_erased(history: History, evidence: Evidence) -> Iterator[str]:
    remaining = {*_texts(evidence), *((each.space, each.text) for each in evidence.held)}
    for written in history.written:
        if written.fate == "erased" and (written.space, written.text) in remaining:
            yield f"{written} is still there"


def nothing_crosses(history: History, evidence: Evidence) -> Iterator[str]:
    for space, text in sorted({*history.seen, *_texts(evidence), *((each.space, each.text) for each in evidence.held)}):
        if not text.startswith(mark(space)):
            yield f"{text!r} was seen in {space}"


def replay_agrees(_history: History, evidence: Evidence) -> Iterator[str]:
    for space, digests in evidence.digests.items():
        if digests != {evidence.replayed[space]}:
            yield f"{space} has the digests {sorted(digests)}, and a replay gives {evidence.replayed[space]}"


def brokers_agree(_history: History, evidence: Evidence) -> Iterator[str]:
    if len(evidence.copies) != 1:
        yield f"the brokers' copies differ in their last place and number of events: {sorted(evidence.copies)}"


def no_surprises(history: History, _evidence: Evidence) -> Iterator[str]:
    yield from history.surprises


PROMISES: tuple[Callable[[History, Evidence], Iterator[str]], ...] = (
    nothing_lost,
    nothing_doubled,
    erased_stays_erased,
    nothing_crosses,
    replay_agrees,
    brokers_agree,
    no_surprises,
)


def check(history: History, evidence: Evidence) -> dict[str, list[str]]:
    """The promises that were broken, with each breach."""
    return {promise.__name__: breaches for promise in PROMISES if (breaches := list(promise(history, evidence)))}


def _feedback(evidence: Evidence) -> Counter[tuple[str, str]]:
    return Counter((each.space, each.event.query) for each in evidence.log if isinstance(each.event, FeedbackGiven))


def _texts(evidence: Evidence) -> Iterator[tuple[str, str]]:
    for envelope in evidence.log:
        match envelope.event:
            case MemoryRemembered(item) | TurnRecorded(item):
                yield envelope.space, item.text
            case MemoryEdited(changes=changes) if isinstance(changes.text, str):
                yield envelope.space, changes.text

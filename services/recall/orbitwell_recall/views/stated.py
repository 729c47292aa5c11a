"""The facts in some turns, from which reflection proposes memories."""

from collections.abc import Iterable, Iterator

from orbitwell_common.messages.briefs import Stated
from orbitwell_recall.views.highlights import quoted
from orbitwell_recall.views.truth import Truth


def stated(truth: Truth, turns: Iterable[str]) -> Iterator[Stated]:
    state, known = truth.state, truth.state.known
    for reading in filter(None, map(known.readings.get, turns)):
        for fact in filter(truth.holds, reading.facts):
            older = (change.older for change in reading.changes if change.newer == fact.id)
            changed = {
                known.sources[id]: change.sure
                for id in older
                if known.sources.get(id, "") in state.memories and truth.current.visible(known.facts[id])
                if (change := truth.current.change(known.facts[id], fact))
            }
            # A memory that says more than what has ended is not replaced.
            ends = tuple(id for id, sure in changed.items() if sure and not truth.remainder(state.memories[id]))
            may_end = tuple(id for id in changed if id not in ends)
            yield Stated(quoted(truth, fact), fact.certainty, ends, may_end, fact.sort == "danger")

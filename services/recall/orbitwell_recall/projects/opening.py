"""What a session in a project is told at its start, the most useful first."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice

from orbitwell_common.domain.facts import Fact
from orbitwell_recall.facts.current import Current
from orbitwell_recall.facts.rows import ANYWHERE
from orbitwell_recall.projects.instructions import already_said
from orbitwell_recall.projects.patterns import patterns_of
from orbitwell_recall.projects.terms import terms_of

# No opening has room for more.
_MOST_RULES, _MOST = 80, 12
# Work that was left longer before the latest has most likely been done or dropped.
_UNFINISHED, _STILL_OPEN = 4, timedelta(days=21)
# An agent does these unasked in the course of other tasks, so no prompt would bring their rules up.
_UNASKED = ("packages", "test_running", "test_writing", "commits", "branches", "linting", "manner")
_CHOICE, _EVERYDAY, _CERTAINTY, _NEWS = 1.0, 0.4, 0.4, 0.3
# A model keeps to general good practice untold, and cannot guess the name of a tool or a folder.
_NAMES = 0.3
# A rule that there is again for each module comes up when a task names its own.
_ONE_OF_MANY = -2.0
# What a rule counts for, after each other one of its area.
_CROWDED = 0.8


@dataclass(frozen=True)
class Opening:
    rules: list[Fact]
    everywhere: list[Fact]
    causes: list[Fact]
    unfinished: list[Fact]


def opening(current: Current, instructions: str) -> Opening:
    known = current.known
    own = sorted(known.work_facts(current.scope.labels), key=current.order, reverse=True)

    def first(facts: Iterable[Fact], most: int) -> list[Fact]:
        pinned_first = sorted(facts, key=lambda fact: not known.ruled(fact.id).pinned)
        holding = current.distinct(filter(current.holds, pinned_first))
        return list(islice((fact for fact in holding if not already_said(current.quote(fact), instructions)), most))

    left = first((fact for fact in own if fact.sort == "unfinished"), _UNFINISHED)
    latest = max((current.source(fact).at for fact in left), default=current.now)
    orders = (fact for fact in known.labelled("instruction") if fact.project in current.scope.labels)
    ways = [*known.labelled(ANYWHERE), *orders]
    return Opening(
        first(_broadest(current, [fact for fact in own if fact.sort == "rule" and current.holds(fact)]), _MOST_RULES),
        first(sorted(ways, key=current.order, reverse=True), _MOST),
        first((fact for fact in own if fact.sort == "cause"), _MOST),
        [fact for fact in left if latest - current.source(fact).at <= _STILL_OPEN],
    )


def _broadest(current: Current, rules: Sequence[Fact]) -> Iterator[Fact]:
    """Choices of a tool before details, and the best of each area before the second best."""

    patterns = {
        label: patterns_of(current.state, current.known.work[label]) for label in {fact.project for fact in rules}
    }

    def breadth(fact: Fact) -> float:
        names = min(len(terms_of(current.text(fact)).telling), 2) / 2
        everyday = sum(fact.areas.get(area, 0.0) for area in _UNASKED)
        return (
            _NAMES * names
            + _ONE_OF_MANY * patterns[fact.project].is_one_of_many(fact.id)
            + _CHOICE * sum(fact.choices.values())
            + _EVERYDAY * everyday
            + _CERTAINTY * fact.certainty
            + _NEWS * fact.news
        )

    seen, scored = Counter[str](), []
    for fact in sorted(rules, key=breadth, reverse=True):
        scored.append((breadth(fact) * _CROWDED ** seen[area := max(fact.areas, key=fact.areas.__getitem__)], fact))
        seen[area] += 1
    return (fact for _, fact in sorted(scored, key=lambda each: -each[0]))

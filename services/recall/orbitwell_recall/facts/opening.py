"""The facts that matter whatever is asked, and the order of importance of all."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest

from orbitwell_common.domain.facts import Fact
from orbitwell_common.runtime.queries import Parameters
from orbitwell_common.runtime.stored import Codes
from orbitwell_recall.facts.current import Current
from orbitwell_recall.facts.rows import WHO, group_of

# No opening has room for more of one group.
_MOST, _MOST_OF_OTHERS = 16, 3
_SURE_ENOUGH = 0.6
_NEWEST = "time DESC, seq DESC, start DESC"


def opening(current: Current) -> list[Fact]:
    """The pinned, and then dangers, who the user is and instructions in turn, so that no group crowds out another.

    A few dangers and instructions that seem to be other people's come last, since that may be a mistake.
    """
    known = current.known

    def by_certainty(sort: str) -> list[Fact]:
        facts = (fact for fact in known.labelled(sort) if fact.certainty >= _SURE_ENOUGH)
        return sorted(facts, key=lambda fact: (round(fact.certainty, 1), current.order(fact)), reverse=True)

    def surest(ranked: list[Fact], *, of_others: bool = False) -> Iterator[Fact]:
        wanted = (fact for fact in ranked if (current.whose(fact) == "other") == of_others and current.holds(fact))
        return islice(current.distinct(fact for fact in wanted if not current.of_an_outsider(fact)), _MOST)

    def own(fact: Fact) -> bool:
        return current.holds(fact) and current.whose(fact) == "user"

    pinned = sorted((known.facts[each.id] for each in known.rulings if each.pinned), key=current.order, reverse=True)
    given = (sorted(known.labelled(each), key=current.order, reverse=True) for each in WHO)
    who = (fact for facts in given for fact in islice(filter(own, facts), 1) if fact.sort != "detail")
    dangers, instructions = by_certainty("danger"), by_certainty("instruction")
    groups = zip_longest(surest(dangers), who, surest(instructions))
    others = islice(chain(surest(dangers, of_others=True), surest(instructions, of_others=True)), _MOST_OF_OTHERS)
    return list(current.distinct([*filter(current.holds, pinned), *filter(None, chain.from_iterable(groups)), *others]))


def by_importance(current: Current, facts: Iterable[Fact]) -> list[Fact]:
    """Within a group, the newest first."""

    def group(fact: Fact) -> tuple[bool, int]:
        return not current.known.ruled(fact.id).pinned, group_of(fact)

    return sorted(sorted(facts, key=current.order, reverse=True), key=group)


async def all_in_order(current: Current, *, details: bool = False, newest: bool = False) -> Codes:
    """The codes of a space's facts, as `by_importance` would order them or with the newest first."""
    value = Parameters()
    pinned = value.texts(each.id for each in current.known.rulings if each.pinned)
    order = _NEWEST if newest else f"id NOT IN {pinned}, rank, {_NEWEST}"
    query = current.state.tables.query(f'SELECT code FROM "Held" WHERE stands OR {details} ORDER BY {order}', value)
    return (await query.fetch_arrays())[0]

"""Facts as people and the other services read them."""

import asyncio
from collections.abc import Iterable
from itertools import islice

from orbitwell_common.domain.facts import OTHER_PEOPLE, Fact
from orbitwell_common.domain.records import Turn
from orbitwell_common.messages.facts import FactView, HushView, ListFacts, NewerFact, Older, Unworded
from orbitwell_common.text.phrases import blank
from orbitwell_recall.facts.changes import speaker
from orbitwell_recall.facts.current import Current
from orbitwell_recall.facts.opening import all_in_order
from orbitwell_recall.facts.table import best
from orbitwell_recall.projection.entries import layer_of
from orbitwell_recall.projection.state import RecallState

# Between two pauses for the other requests.
_AT_ONCE = 100
_SITUATION, _OLDER, _NEAR, _BEFORE_CHARACTERS = 0.15, 3, 0.3, 400


def view(current: Current, fact: Fact) -> FactView:
    item, news = current.source(fact), current.news(fact)
    situations = sorted((fact.areas or fact.situations).items(), key=lambda each: -each[1])
    return FactView(
        id=fact.id,
        text=current.quote(fact),
        sort=fact.sort,
        status=current.status(fact),
        since=item.at,
        source=item.id,
        layer=layer_of(item),
        certainty=fact.certainty,
        until=current.until(fact),
        changed_by=_newer(current, news.fact) if news else None,
        wording=current.wording(fact),
        topic=fact.topic,
        about="other" if fact.topic in OTHER_PEOPLE or current.whose(fact) != "user" else "user",
        situations=tuple(name for name, share in situations if share >= _SITUATION),
        pinned=current.known.ruled(fact.id).pinned,
        ref=item.ref,
        project=fact.project,
        anywhere=fact.anywhere,
        conversation_id=item.conversation_id if isinstance(item, Turn) else None,
    )


def _newer(current: Current, fact: Fact) -> NewerFact:
    item = current.source(fact)
    return NewerFact(fact.id, item.text[slice(*fact.quote)], item.id, layer_of(item))


async def listed(current: Current, request: ListFacts) -> list[Fact]:
    known, found = current.known, []
    codes = await all_in_order(current, details=request.details, newest=request.order == "newest")
    for start in range(0, len(codes), _AT_ONCE):
        rows = await known.held.fetch(codes[start : start + _AT_ONCE].tolist())
        facts = [row.fact for row in rows if not request.project or current.scope.holds(row.fact)]
        await current.state.fetch_ids(row.source for row in rows)
        await asyncio.sleep(0)
        shown = (fact for fact in facts if fact.id in known.facts and current.visible(fact))
        found += [fact for fact in shown if request.status in ("all", current.status(fact))]
    return [fact for fact in await _distinct(current, found) if fact.id in known.facts]


async def _distinct(current: Current, facts: Iterable[Fact]) -> list[Fact]:
    kept = []
    for fact in current.distinct(fact for fact in facts if fact.id in current.known.facts):
        kept.append(fact)
        if len(kept) % _AT_ONCE == 0:
            await asyncio.sleep(0)
    return kept


def hushes(state: RecallState) -> list[HushView]:
    """One whose turn has been erased still hides, and has no text."""
    views = []
    for hush in state.hidden.hushes:
        if not hush.lifted and ((turn := state.turns.get(hush.id)) or hush.hidden):
            at = turn.at if turn else max(state.item(id).at for id in hush.hidden)
            views.append(HushView(id=hush.id, text=turn.text if turn else "", at=at, hidden=hush.hidden))
    return sorted(views, key=lambda each: (each.at, each.id), reverse=True)


def unworded(current: Current, most: int) -> list[Unworded]:
    known, found = current.known, list[Unworded]()
    waiting = (known.facts[id] for id in known.standing.ids if id not in known.wordings)
    for fact in sorted(waiting, key=current.order, reverse=True):
        if len(found) == most:
            break
        if current.holds(fact):
            item, (start, _) = current.source(fact), fact.span
            # What is no longer true must not come back in a wording.
            lapsed = [each.span for each in known.of(item.id) if current.status(each) != "current"]
            before = blank(item.text, lapsed)[max(0, start - _BEFORE_CHARACTERS) : start]
            found.append(Unworded(view(current, fact), current.text(fact), before.strip(), _older(current, fact)))
    return found


def _older(current: Current, fact: Fact) -> tuple[Older, ...]:
    """Those that it was found to change, those that give the same attribute, and the nearest."""
    known, item = current.known, current.source(fact)
    ids = [change.older for change in known.readings[item.id].changes if change.newer == fact.id]
    if fact.attribute:
        ids += [each.id for each in sorted(known.labelled(fact.attribute), key=current.order, reverse=True)]
    if (vector := known.standing.vector(fact.id)) is not None:
        ids += best(known.standing.cosines(vector) - _NEAR, known.standing.ids, 2 * _OLDER)

    own = speaker(current.state, item)

    def open_to_judge(old: Fact) -> bool:
        """Not if the user has had their word on it, or another fact has ended it."""
        ruled = known.ruled(old.id)
        settled = ruled.ended or fact.id in ruled.kept_from or (current.until(old) and not current.change(old, fact))
        earlier = (
            current.order(old)[:2] < current.order(fact)[:2] and speaker(current.state, current.source(old)) == own
        )
        return (
            earlier
            and not settled
            and old.project == fact.project
            and current.visible(old)
            and not current.dismissed(old)
        )

    found = islice(filter(open_to_judge, filter(None, map(known.facts.get, dict.fromkeys(ids)))), _OLDER)
    return tuple(
        Older(
            old.id,
            current.quote(old),
            old.sort,
            current.source(old).id,
            change.sure if (change := current.change(old, fact)) else None,
        )
        for old in found
    )

"""What else in a space says what is about to be erased."""

import asyncio
from collections.abc import Collection, Iterator, Mapping, Sequence

from orbitwell_common.domain.records import Turn
from orbitwell_common.gist.lasting import PASSING, worth
from orbitwell_common.messages.erasing import Echoes, FindEchoes, Reason
from orbitwell_common.runtime.queries import Parameters
from orbitwell_common.text.sameness import Claims, Sameness, Statement, claims
from orbitwell_recall.projection.columns import drawn_from
from orbitwell_recall.projection.entries import Entry, Item, key_terms
from orbitwell_recall.projection.owners import TERMS
from orbitwell_recall.projection.state import RecallState


async def find_echoes(state: RecallState, request: FindEchoes, reworded: Collection[str]) -> Echoes:
    turns = [turn for turn in map(state.turns.get, request.ids) if turn]
    wordings = {id: text for id in request.ids if (text := state.hidden.wordings(id))}
    proposed_from = [id for each in map(state.hidden.proposals.get, wordings) if each for id in each.sources]
    going = set(request.ids)
    known = await asyncio.to_thread(_claims, wordings, turns)
    others = [(state.item(entry.id), entry) for entry in await _near(state, known) if entry.id not in going]
    found, told = await asyncio.to_thread(_repetitions, known, others)
    proposals = [each for each in state.hidden.proposals if each.id not in going]
    proposals = await asyncio.to_thread(lambda: [each for each in proposals if any(known.repeated_in(each.text))])
    found |= {proposal.id: "repeats_it" for proposal in proposals}

    whole = "\n".join(wordings.values())
    for id in (id for id in reworded if id not in found):
        found[id], told[id] = "similar", whole
    for id in (*request.told_in, *proposed_from):
        found[id], told[id] = "told_in", whole
    for proposal in proposals:
        for id in (id for id in proposal.sources if id not in told):
            found[id], told[id] = "similar", proposal.text
    told |= {turn.id: turn.text for turn in turns}
    names = {turn.conversation_id for turn in map(state.turns.get, told) if turn}
    shown = wordings | {id: text for id, text in told.items() if id in going or found.get(id) != "similar"}
    names |= {turn.conversation_id for turn in state.turns.having(*map(drawn_from, shown))}
    conversations = [
        [(state.turns[id], state.entries[id]) for id in state.timeline.conversation(name)] for name in names
    ]
    found = {id: reason for id, reason in found.items() if id not in going}
    repeating, answers = await asyncio.to_thread(_replies, conversations, told, shown, found)
    found |= dict.fromkeys(repeating - going, "repeats_it")
    return Echoes(found, tuple(sorted(answers - going)))


async def _near(state: RecallState, known: Claims) -> list[Entry]:
    """Those that have enough of their words to be worth reading."""

    def chosen(rows: Iterator[tuple[int, list[int]]]) -> list[int]:
        return [code for code, terms in rows if known.may_be_in(terms)]

    if not known:
        return []
    value = Parameters()
    sql = f"SELECT code, list(term) FROM {TERMS} WHERE term IN {value.numbers(known.terms)} GROUP BY code ORDER BY code"
    await state.fetch(codes := await asyncio.to_thread(state.tables.query(sql, value).stream, chosen))
    return state.entries.at(codes)


def _claims(wordings: Mapping[str, str], turns: Sequence[Turn]) -> Claims:
    known = Claims()
    for id, text in wordings.items():
        known.put(id, claims(text))
    for turn in (turn for turn in turns if turn.role == "user"):
        # Thanks, questions and orders are said again and again, and tell nothing.
        known.put(
            turn.id, [each for each in claims(turn.text) if each.weight >= 2 and worth(each.text).score >= PASSING]
        )
    return known


def _repetitions(known: Claims, others: Sequence[tuple[Item, Entry]]) -> tuple[dict[str, Reason], dict[str, str]]:
    """Wherever they are, and what each of them tells."""
    found: dict[str, Reason] = {}
    told: dict[str, str] = {}
    for item, entry in others:
        if repeated := list(known.repeated_in(item.text)):
            found[item.id] = _reason(item, entry, [(claim, level) for _, claim, level in repeated])
            told[item.id] = "\n".join(dict.fromkeys(claim.text for _, claim, _ in repeated))
    return found, told


def _reason(item: Item, entry: Entry, repeated: Sequence[tuple[Statement, Sameness]]) -> Reason:
    """Less is lost with a reply, so it is enough for one to have all the names and things, in any order."""
    if not isinstance(item, Turn):
        return "similar"
    sure = any(level is Sameness.SURE for _, level in repeated)
    if item.role == "user":
        return "says_the_same" if sure else "similar"
    whole = (len(keys := key_terms(claim.text)) > 1 and keys <= entry.term_set() for claim, _ in repeated)
    return "repeats_it" if sure or any(whole) else "similar"


def _replies(
    conversations: Sequence[Sequence[tuple[Turn, Entry]]],
    told: Mapping[str, str],
    shown: Mapping[str, str],
    found: Mapping[str, Reason],
) -> tuple[set[str], set[str]]:
    """Those with a key word that, in their conversation, the user said only in telling it; and all direct answers.

    A word that a reply took from a card in `shown` counts too: later replies can have it from there, without the card.
    """
    repeating, answers = set[str](), set[str]()
    for conversation in conversations:
        private, spoken, latest, answering = set[int](), set[int](), set[int](), False
        for turn, entry in conversation:
            if turn.role == "user":
                answering = turn.id in told
                latest = key_terms(told[turn.id]) if answering and found.get(turn.id) != "similar" else set()
                private |= latest
                spoken |= set() if answering else entry.term_set()
                continue
            if answering:
                answers.add(turn.id)
            if private and ((terms := entry.term_set()) & latest or (terms & private) - spoken):
                repeating.add(turn.id)
            for id in shown.keys() & turn.sources:
                private |= key_terms(shown[id]) & entry.term_set()
    return repeating, answers

"""Which pieces of a text stand, and how a turn is meant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import cast

from msgspec import structs

from orbitwell_common.domain.facts import OTHER_PEOPLE, Fact, Frame, Sort
from orbitwell_common.domain.ids import derived_id
from orbitwell_common.domain.records import Memory, Span
from orbitwell_common.models.port import Vectors
from orbitwell_common.text.secrets import MASK
from orbitwell_common.text.sentences import is_question
from orbitwell_common.text.terms import fold
from orbitwell_recall.facts.conditions import condition
from orbitwell_recall.facts.figures import has_a_figure
from orbitwell_recall.facts.known import checksum
from orbitwell_recall.facts.people import OF_A_PERSON
from orbitwell_recall.facts.pieces import Piece, leans_back, pieces, says
from orbitwell_recall.facts.wording import wording
from orbitwell_recall.heads.model import NONE, Heads, Judged, Odds
from orbitwell_recall.projection.entries import Item

# By its words alone a piece must have this chance, or it is not worth embedding.
_PROMISING = 0.2
_STANDS, _DETAIL, _NOTED_DETAIL = 0.5, 0.5, 0.1
# A piece with a figure is followed at a far lower chance, since that shows nothing and may catch a change.
_FIGURE = 0.025
# Somebody chose to keep a short memory, so the odds that it says nothing lasting are this much lower.
_NOTED = 0.4
# A danger that is taken for less is left out of the opening, so it wins at this share of the best sort's chance.
_DANGER = 0.4
_CONDITIONAL, _ATTRIBUTE = 0.15, 0.3
# An instruction is put before every conversation, so a wrong one costs most.
_INSTRUCTION, _UNCONDITIONAL = 0.6, 0.3
_ORDERS = ("instruction", "rule")
# In characters. Of a longer turn that sets a task only the ends are the user's own, and a longer memory is a document.
_PASTED, _ENDS, _DOCUMENT = 1500, 300, 8000
_SUBJECT = 16
_MOST_PIECES, _MOST_OF_IT, _SURELY = 24, 0.7, 0.7
_QUOTE_BYTES, _SHORT_QUOTE = 320, 180
_LEAST_SHARE = 0.015

PLAY_PAUSE = timedelta(hours=2)
"""A role-play is over after a silence this long, unless the next line is plainly in character."""
_PLAIN_TURNS = 8


@dataclass(frozen=True)
class Promising:
    piece: Piece
    text: str
    by_words: Vectors
    chance: float
    condition: Span | None
    """In the whole text, if the piece may be an instruction that has one."""
    doubt: float = 1.0
    """A factor on the odds that it says nothing lasting."""


def promising(item: Item, heads: Heads, *, asked: bool) -> list[Promising]:
    """A memory of one piece is always weighed: somebody chose to keep it, and its vector is there already."""
    found = pieces(item.text[:_DOCUMENT])
    if not isinstance(item, Memory) and len(item.text) > _DOCUMENT:
        found = [each for each in found if each.span[0] < _ENDS]
    always = asked or (len(found) == 1 and isinstance(item, Memory))
    weighed = []
    for piece in found:
        if MASK not in (text := item.text[slice(*piece.span)]):
            odds = heads.odds("sort", by_words := heads.by_words(text))
            if always or 1 - odds[NONE] >= (_FIGURE if has_a_figure(text) else _PROMISING * _doubt(item)):
                own, start = condition(text) if odds["conditional"] >= _CONDITIONAL else None, piece.span[0]
                weighed.append(
                    Promising(piece, text, by_words, 1 - odds[NONE], own and (start + own[0], start + own[1]))
                )
    kept = sorted(weighed, key=lambda each: -each.chance)[:_MOST_PIECES]
    # What a memory was kept for is its best piece, and the others must stand by themselves.
    rest = [each for each in kept[1:] if asked or each.chance >= _PROMISING or has_a_figure(each.text)]
    return sorted([replace(each, doubt=_doubt(item)) for each in kept[:1]] + rest, key=lambda each: each.piece.span)


def like_the_whole(item: Item, found: Sequence[Promising]) -> list[Promising]:
    """The pieces for which the vector of a short text will do. Embedding them all would halve an import's rate."""
    if isinstance(item, Memory) and len(item.text) < _ENDS:
        several = sum(each.chance >= _SURELY for each in found) > 1
        return [each for each in found if not several or each.chance < _SURELY]
    return [each for each in found if len(each.text) >= _MOST_OF_IT * len(item.text)]


def frame_of(kind: Odds, before: tuple[Frame, int] | None, *, play_nearby: bool) -> tuple[Frame, int]:
    """With how many turns of a role-play in a row have read like real life.

    `before` is that of the user's previous turn in the conversation, unless it was long ago. `play_nearby` says that
    the turn speaks of a role-play, or that there has been one in this conversation, or just now in another.
    """
    acted = kind["fiction"] + kind["pretend"]
    if acted >= (0.15 if play_nearby else 0.6):
        return "play", 0
    outside = sum(kind[each] for each in ("task", "suppose", "forget", "remind", "me"))
    if before and before[0] == "play" and kind["unpretend"] < 0.3 and outside < 0.8:
        plain = before[1] + 1 if acted < 0.05 else 0
        if plain < _PLAIN_TURNS:
            return "play", plain
    return "supposed" if kind["suppose"] >= 0.5 else "real", 0


def fact_of(item: Item, found: Promising, judged: Judged, kind: Odds | None, *, asked: bool = False) -> Fact | None:
    """`kind` is that of the whole turn."""
    piece, total = found.piece, 1 - judged.sort[NONE] * (1 - found.doubt)
    odds = {
        sort: share / total * _credit(item, piece, sort, kind) for sort, share in judged.sort.items() if sort != NONE
    }
    detail = odds.pop("detail")
    if judged.attribute[NONE] < 1 - _STANDS:  # a new home is no passing detail
        odds["circumstance"], detail = odds["circumstance"] + detail, 0.0
    if judged.attribute[NONE] < 1 - _STANDS or (odds["instruction"] >= _UNCONDITIONAL and not condition(found.text)):
        odds["instruction"], odds["conditional"] = odds["instruction"] + odds["conditional"], 0.0
    certainty, sort = sum(odds.values()), _sort(odds, asked=asked)
    if asked:
        certainty, sort = 1.0, sort if certainty >= detail else "detail"
    elif certainty < _STANDS:
        certainty, sort = certainty + detail, "detail"
        if certainty < (_FIGURE if has_a_figure(found.text) else _NOTED_DETAIL if found.doubt < 1 else _DETAIL):
            return None
    id = derived_id(item.id, checksum(item.text), piece.span)[:16]
    fact = labelled(id, piece.span, _quote(item.text, piece), cast(Sort, sort), certainty, judged, asked=asked)
    if fact.attribute in OF_A_PERSON and _begins_with_another(found.text):
        fact = structs.replace(fact, attribute=None)
    return structs.replace(fact, condition=found.condition) if sort == "conditional" else fact


def _begins_with_another(text: str) -> bool:
    """As "my wife is a teacher now" does, and "my wife and I moved" does not."""
    start = text[: _SUBJECT if text.isascii() else _SUBJECT // 3]
    return bool(wording(start).subjects) and not says("also_the_user", text[: 2 * len(start)])


def _doubt(item: Item) -> float:
    return _NOTED if isinstance(item, Memory) and len(item.text) < _ENDS else 1.0


def _sort(odds: Odds, *, asked: bool) -> str:
    sorts = [sort for sort in odds if sort != "instruction" or asked or odds[sort] >= _INSTRUCTION]
    sort = max(sorts, key=odds.__getitem__)
    if odds["instruction"] > odds[sort]:
        return max(("conditional", "preference"), key=odds.__getitem__)
    return "danger" if odds["danger"] >= _DANGER * odds[sort] else sort


def labelled(
    id: str, span: Span, quote: Span, sort: Sort, certainty: float, judged: Judged, *, asked: bool = False
) -> Fact:
    topic = max(judged.topic, key=judged.topic.__getitem__)
    attribute = max(set(judged.attribute) - {NONE}, key=judged.attribute.__getitem__)
    if judged.topic[topic] >= _STANDS and topic in OTHER_PEOPLE - {"partner", "child"}:
        attribute = NONE
    given = attribute if attribute != NONE and judged.attribute[attribute] >= _ATTRIBUTE else None
    return Fact(
        id=id,
        span=span,
        quote=quote,
        sort=sort,
        certainty=round(certainty, 3),
        topic=None if topic == NONE else topic,
        situations={} if sort == "detail" else likeliest(judged.situation),
        attribute=given,
        news=round(judged.form["change"], 3),
        aside=round(judged.form["aside"], 3),
        asked=asked,
    )


def likeliest(situations: Odds) -> dict[str, float]:
    return {name: round(share, 3) for name, share in situations.items() if share >= _LEAST_SHARE}


def _credit(item: Item, piece: Piece, sort: str, kind: Odds | None) -> float:
    """How far the rest of the turn lets a piece be taken at its word."""
    if kind is None:
        return 1.0
    own = 1 - kind["quoted"]
    if len(item.text) > _PASTED and piece.span[0] > _ENDS and piece.span[1] < len(item.text) - _ENDS:
        return own * kind["share"]
    # The orders in a long task are for that task.
    return own * (1 - kind["task"] * min(len(item.text) / _ENDS, 1.0) * (0.8 if sort in _ORDERS else 0.3))


def _quote(text: str, piece: Piece) -> Span:
    """Its sentence, with the one before if it leans on that, and with a short one after that says more of it."""

    def size(start: int, end: int) -> int:
        return len(text[start:end].encode())

    if size(*piece.sentence) > _QUOTE_BYTES:
        return piece.span
    start, end = piece.sentence
    if piece.before and leans_back(text[start:end]) and size(piece.before[0], end) <= _QUOTE_BYTES:
        start = piece.before[0]
    if (after := piece.after) and size(start, after[1]) <= _SHORT_QUOTE and not is_question(fold(text[slice(*after)])):
        # Japanese and Chinese leave the "she" out.
        end = after[1] if leans_back(text[slice(*after)]) or not text[after[0]].isascii() else end
    return start, end

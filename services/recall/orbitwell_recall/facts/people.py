"""Whom a fact is about. A colleague's allergy is not the user's, and nor is their home."""

import regex

from orbitwell_common.domain.facts import Whose
from orbitwell_common.domain.records import GRAPH_SOURCE, Memory
from orbitwell_common.models.port import Vectors
from orbitwell_common.text.lists import word_list
from orbitwell_recall.facts.pieces import Piece, leans_back, says
from orbitwell_recall.facts.wording import wording
from orbitwell_recall.heads.model import Heads, Odds
from orbitwell_recall.projection.entries import Item

OF_A_PERSON = ("name", "age", "job", "studies", "residence", "diet", "alcohol", "smoking")
"""The attributes that anybody may have, and not only the user."""

# In doubt a fact is the user's.
_SURE = 0.7
_RELATIVES = frozenset({"husband", "wife", "son", "daughter", "mother", "father", "brother", "sister"})
_A_SUBJECT, _THE_SPEAKER = (
    regex.compile("|".join(word_list(__package__, key))) for key in ("a_subject", "the_speaker")
)


def whose(item: Item, piece: Piece, vector: Vectors, heads: Heads) -> Whose:
    """`vector` is the piece's. A "she" is read with the sentence before, by its words alone."""
    text = item.text[slice(*piece.span)]
    if piece.before and leans_back(text):
        odds = heads.judge_whose(text := item.text[piece.before[0] : piece.span[1]], None)
    else:
        odds = heads.judge_whose(text, vector)
    if isinstance(item, Memory) and item.source == GRAPH_SOURCE:
        kind, name = " ".join(item.tags), item.text.partition(": ")[0]
        if _RELATIVES & wording(f"{kind} {name}").subjects or says("family", kind) or odds["family"] >= _SURE:
            return "family"
        if says("the_user", f"{kind} {name}") or says("of_the_user", kind):
            return "user"
        if says("someone", kind) or says("outsider", kind):
            return "other"
    return verdict(odds, text)


def verdict(odds: Odds, text: str) -> Whose:
    """The head alone takes "Has a shellfish allergy" for another's, so the text must also have a subject."""
    if _THE_SPEAKER.search(text):
        return "user"
    if odds["family"] >= _SURE or (1 - odds["user"] >= _SURE and _RELATIVES & wording(text).subjects):
        return "family"
    return "other" if odds["other"] >= _SURE and _A_SUBJECT.search(text) else "user"

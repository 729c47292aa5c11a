"""Whom a fact is about. A colleague's allergy is not the user's, and nor is their home."""

import regex

from orbitwell_common.domain.facts import Whose
from orbitwell_common.domain.records import GRAPH_SOURCE, Memory
from orbitwell_common.models.port import Vectors
from orbitwell_common.text.lists import word_list
from orbitwell_common.text.terms import STOP, fold
from orbitwell_recall.facts.pieces import Piece, leans_back, says
from orbitwell_recall.facts.wording import wording
from orbitwell_recall.heads.model import Heads, Odds
from orbitwell_recall.projection.entries import Item

OF_A_PERSON = ("name", "age", "job", "studies", "residence", "diet", "alcohol", "smoking")
"""The attributes that anybody may have, and not only the user."""

# The user's own danger leaves the opening if it is taken for another's, so the head must be surer of that.
_SURE, _OF_ANOTHER = 0.7, 0.8
_RELATIVES = frozenset({"husband", "wife", "son", "daughter", "mother", "father", "brother", "sister"})
_A_SUBJECT, _THE_SPEAKER = (
    regex.compile("|".join(word_list(__package__, key))) for key in ("a_subject", "the_speaker")
)
_WORD = regex.compile(r"\p{Han}{1,2}|[\p{Katakana}ー]{2,}|[\p{Latin}\p{Cyrillic}\p{Greek}]{2,}")
# In characters. A subject stands near the start.
_BEGINNING = 40


def whose(item: Item, piece: Piece, vector: Vectors, heads: Heads) -> Whose:
    """`vector` is the piece's. A "she" is read with the sentence before, by its words alone."""
    text = item.text[slice(*piece.span)]
    if piece.before and leans_back(text):
        odds = heads.judge_whose(text := item.text[piece.before[0] : piece.span[1]], None)
    else:
        odds = heads.judge_whose(text, vector)
    if isinstance(item, Memory) and item.source == GRAPH_SOURCE:
        kind, entity = " ".join(item.tags), item.text.partition(": ")[0]
        if says("the_user", f"{kind} {entity}"):
            return "family" if verdict(odds, text) == "family" else "user"
        if says("someone", kind):
            return "family" if _RELATIVES & wording(entity).subjects or odds["family"] >= _SURE else "other"
    return verdict(odds, text)


def verdict(odds: Odds, text: str) -> Whose:
    """The head alone takes "Has a shellfish allergy" for another's, so the text must also have a subject."""
    if odds["family"] >= _SURE or (1 - odds["user"] >= _SURE and _RELATIVES & wording(text).subjects):
        return "family"
    another = odds["other"] >= _OF_ANOTHER and _A_SUBJECT.search(text) and not _THE_SPEAKER.search(text)
    return "other" if another else "user"


def named_in(text: str, other: str) -> bool:
    """Whether `other` names the person whom `text` is about: its first word with a capital, or else its first."""
    words = [word for word in _WORD.findall(text[:_BEGINNING]) if fold(word) not in STOP]
    subject = fold(next((word for word in words if word[0].isupper()), words[0] if words else ""))
    return bool(subject and regex.search(rf"(?<!\p{{Latin}}){regex.escape(subject)}(?!\p{{Latin}})", fold(other)))

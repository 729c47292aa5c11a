"""Counting the listed words of each kind in a text, in one pass."""

from collections import Counter

from orbitwell_common.text.caching import cached
from orbitwell_common.text.lists import word_entries
from orbitwell_common.text.phrases import Phrases
from orbitwell_common.text.terms import fold

_CUES = Phrases((phrase, kind) for kind, phrases in word_entries(__package__, "cues") for phrase in phrases.split())


@cached(texts=32_768, characters=4_000_000)
def cues_in(text: str) -> Counter[str]:
    """Not to be changed, since it is shared."""
    return Counter(kind for _, kinds in _CUES.find(fold(text)) for kind in set(kinds))

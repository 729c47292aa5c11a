"""The one tokeniser, so that every text index agrees.

Scripts that put spaces between words give stemmed words. The others give overlapping pairs of characters, and each
Chinese character by itself too, since one can be a whole word.
"""

import hashlib
import re
import threading
from collections.abc import Iterable, Iterator

import regex
import Stemmer

from orbitwell_common.text.caching import cached
from orbitwell_common.text.lists import word_list
from orbitwell_common.text.normalising import normalise

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}\ufe00-\ufe0f]]"
TOKEN = regex.compile(rf"([{UNSPACED}]+)|({_LETTER}+(?:'{_LETTER}+)*)|(\p{{Emoji_Presentation}})", regex.V1)
# The same for a text that is all ASCII, at a third of the cost.
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:'[a-z0-9]+)*")
HAN = regex.compile(r"\p{Han}")
_CLITIC = regex.compile(r"'(?:s|d|m|ll|re|ve)$")
_ACCENT = regex.compile(r"(?<=\p{Latin})\p{M}+")

STOP = frozenset(word_list(__package__, "stop"))
_BASE = {form: forms[0] for forms in map(str.split, word_list(__package__, "irregular")) for form in forms[1:]}
_stemmer = Stemmer.Stemmer("english", 0)
_stemming = threading.Lock()


def fold(text: str) -> str:
    """Remove differences of width and case."""
    return normalise("NFKC", text).casefold().replace("’", "'")


def terms(text: str) -> list[str]:
    if (folded := fold(text)).isascii():
        return list(filter(None, map(stem, _ASCII_WORD.findall(folded))))
    found: list[str] = []
    for run, word, emoji in TOKEN.findall(folded):
        if run:
            found.extend(term for term in _pieces(run) if term not in STOP)
        elif term := emoji or stem(word):
            found.append(term)
    return found


def _pieces(run: str) -> Iterator[str]:
    yield from (run[start : start + 2] for start in range(len(run) - 1))
    yield from HAN.findall(run)


@cached(texts=65_536, characters=1_000_000)
def stem(word: str) -> str:
    """Empty for a stop word."""
    word = _CLITIC.sub("", word)
    if word in STOP:
        return ""
    if not word.isascii():
        word = normalise("NFC", _ACCENT.sub("", normalise("NFD", word)))
    with _stemming:
        return str(_stemmer.stemWord(_BASE.get(word, word)))


@cached(texts=131_072, characters=1_000_000)
def term_id(term: str) -> int:
    """Indexes hold these and never words."""
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest()) >> 1


def term_ids(text: str) -> list[int]:
    return [term_id(term) for term in terms(text)]


def overlap(one: str, other: str) -> float:
    """The share of their terms that two texts have in common."""
    first, second = set(terms(one)), set(terms(other))
    return 2 * len(first & second) / (len(first) + len(second)) if first or second else float(one == other)


def copies(text: str, sources: Iterable[str]) -> bool:
    """Asked for words of its own, a small model may hand back one of its sources."""
    return any(overlap(text, source) >= 0.8 for source in sources)

"""The names, numbers and things in a text, without its verbs."""

from collections import Counter
from collections.abc import Iterable, Iterator

import regex

from orbitwell_common.text.caching import cached
from orbitwell_common.text.lists import word_list
from orbitwell_common.text.secrets import MASK
from orbitwell_common.text.terms import STOP, fold, stem

_READ = 600
# A keyword becomes a tag or a title, and those have limits.
_LONGEST = 80
_VAGUE = frozenset(stem(word) or word for word in word_list(__package__, "vague"))
_BEFORE_A_VERB = frozenset(word_list(__package__, "before_a_verb"))
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_SPACED = r"[[\p{L}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}ー]]"
_PIECE = regex.compile(
    rf"(?P<word>{_SPACED}+(?:(?:[-.'’:/]|,(?=\d\d\d)){_SPACED}+)*)|(?P<han>[\p{{Han}}々]+)(?P<ending>\p{{Hiragana}}?)"
    r"|(?P<katakana>[\p{Katakana}ー]{2,})",
    regex.V1,
)
# Hiragana is grammar, unless it is quoted or given as a name.
_KANA_NAME = regex.compile(r"(?<=名前?は|「)[\p{Hiragana}ー]{2,6}?(?=です|で|だ|と|[。、」]|$)")
# After one kanji, anything but a particle is the ending of a verb or an adjective.
_PARTICLES = "のはがをにでともへやだ"
_NAME, _NOUN, _NUMBER, _DOUBTFUL = 1.4, 1.0, 0.8, 0.55


def keywords(text: str) -> tuple[tuple[str, float], ...]:
    """Mostly in the order of the text, each with how surely it is one."""
    return _keywords(text[:_READ].replace(MASK, ","))


def names_and_things(text: str) -> list[str]:
    """The keywords that are not in doubt."""
    return [word for word, weight in keywords(text) if weight > 0.7]


@cached(texts=32_768, characters=4_000_000)
def _keywords(text: str) -> tuple[tuple[str, float], ...]:
    japanese = bool(_KANA.search(text))
    found: list[tuple[str, float]] = [(name, _NAME) for name in _KANA_NAME.findall(text)] if japanese else []
    joinable_at = -1
    for piece in _PIECE.finditer(text):
        if piece["word"]:
            word = regex.sub(r"['’]s$", "", piece["word"])
            opens = not regex.search(r"[\p{L},] ?$", text[: piece.start()][-2:])
            before_it = "".join(regex.findall(r"([\w'’]+) $", text[max(0, piece.start() - 16) : piece.start()]))
            if weight := _weigh(word, opens, fold(before_it)):
                joins = piece.start() == joinable_at and weight >= _DOUBTFUL and text[piece.start() - 1] == " "
                before = found.pop() if joins else ("", 0.0)
                found.append((f"{before[0]} {word}".strip(), max(weight, before[1])))
                joinable_at = -1 if joins or weight < _DOUBTFUL else piece.end() + 1
        elif piece["katakana"]:
            found.append((piece["katakana"], _NOUN))
        elif not japanese:
            found += _chinese(piece["han"])
        elif len(run := piece["han"]) > 1 or piece["ending"] in _PARTICLES:
            found.append((run[:6], _NOUN if len(run) > 1 else _DOUBTFUL))
    distinct = {fold(word): (word, weight) for word, weight in found if word not in _VAGUE and word not in STOP}
    return tuple((word, weight) for word, weight in distinct.values() if len(word) <= _LONGEST)


def looks_like_a_key(word: str) -> bool:
    """A long run in which letters and digits keep changing places, as in API keys and tokens."""
    return len(word) >= 20 and len(regex.findall(r"\p{L}\d", word)) >= 3


def _weigh(word: str, opens_sentence: bool, before: str) -> float:
    base = stem(folded := fold(word))
    if not base or (len(word) < 2) or "'" in folded or looks_like_a_key(word):
        return 0.0
    if word[0].isupper() and not opens_sentence:
        return _NAME
    if base in _VAGUE or (len(word) > 4 and folded.endswith(("ly", "ed", "ful", "ous"))):
        return 0.0
    if word[0].isdigit():
        return _NUMBER
    if before in _BEFORE_A_VERB or folded.endswith(("ize", "izes", "ify", "ive", "able")):
        return _DOUBTFUL / 2
    return _DOUBTFUL if folded.endswith("ing") else _NOUN


def _chinese(run: str) -> Iterator[tuple[str, float]]:
    # Its dictionary takes a third of a second to load, which only Chinese text should cost.
    import rjieba

    for word, part in rjieba.tag(run):
        if part.startswith("n") or part in ("vn", "j", "l", "i", "s"):
            yield word, _DOUBTFUL if len(word) == 1 else _NAME if part[:2] in ("nr", "ns", "nt", "nz") else _NOUN
        elif len(word) > 1 and part in ("v", "t", "b", "x"):
            yield word, _DOUBTFUL / 2


def topics(texts: Iterable[str], limit: int) -> list[str]:
    """The keywords that these texts return to most."""
    weights: Counter[str] = Counter()
    spelt: dict[str, str] = {}
    for text in texts:
        for word, weight in keywords(text):
            spelt.setdefault(key := stem(fold(word)), word)
            weights[key] += round(100 * weight)
    return [spelt[key] for key, _ in weights.most_common(limit)]

"""Finding what has all the words that someone has typed into a search box. It ranks nothing."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import regex

from orbitwell_common.runtime.queries import Parameters
from orbitwell_common.text.terms import HAN, STOP, TOKEN, UNSPACED, fold, stem, term_id, terms

Word = Callable[[str, str], str]
"""The condition that it is in a text, given the columns of that text's terms and of the text itself."""

# Where the script changes, a Japanese word usually ends.
_ONE_SCRIPT = regex.compile(r"\p{Han}+|[\p{Katakana}ー]+|\p{Hiragana}+|[^\p{Han}\p{Katakana}ー\p{Hiragana}]+")
_SHORTEST_PREFIX = 2
_BEFORE_A_WORD = rf"(?:^|[^\p{{L}}\p{{N}}]|[{UNSPACED}])"


def has_words(typed: str, value: Parameters) -> str:
    """The condition, for a `Selection`. Each word may be in the text, the title or a tag.

    If all of them are common, the text is sought as typed.
    """
    folded = fold(typed.strip())
    words: list[Word] = list(_words(folded, value)) or [lambda _, text: f"contains({text}, {value(folded)})"]
    return " AND ".join(f"({word('words', 'folded')} OR {word('words_beside', 'beside')})" for word in words)


def _ids(some: Iterable[str]) -> str:
    return f"{sorted(set(map(term_id, some)))}::BIGINT[]"


def _words(folded: str, value: Parameters) -> Iterator[Word]:
    for run, word, emoji in dict.fromkeys(TOKEN.findall(folded)):
        if term := word and stem(word):
            yield _spaced(word, term, value)
        for part in _ONE_SCRIPT.findall(run) or [emoji]:
            if wanted := terms(part):
                yield _chinese(part) if HAN.match(part) else _with_all(wanted)


def _with_all(wanted: Iterable[str]) -> Word:
    listed = _ids(wanted)
    return lambda held, _: f"list_has_all({held}, {listed})"


def _spaced(word: str, term: str, value: Parameters) -> Word:
    """In any of its forms, or as the start of a longer word. A number is whole."""
    if len(word) < _SHORTEST_PREFIX or word.isdigit():
        return _with_all([term])
    letters, start = value(word), value(rf"{_BEFORE_A_WORD}\Q{word}\E")
    return lambda held, text: (
        f"list_contains({held}, {term_id(term)}) OR (contains({text}, {letters}) AND regexp_matches({text}, {start}))"
    )


def _chinese(run: str) -> Word:
    """Nothing marks where its words end, so they may stand apart: 西湖跑步 is in 去西湖边跑步.

    Of two neighbouring characters one must be in a pair that the text has, or 北京 would be in 北方的京剧.
    """
    characters = _with_all(each for each in run if each not in STOP)
    pairs = ["".join(two) for two in pairwise(run)]
    together = [place for place, two in enumerate(pairwise(run)) if STOP.isdisjoint(two)]
    around = [_ids(each) for place in together if STOP.isdisjoint(each := pairs[max(place - 1, 0) : place + 2])]
    return lambda held, text: " AND ".join(
        [characters(held, text), *(f"list_has_any({held}, {each})" for each in around)]
    )

"""Splitting a prompt or a turn into sentences, and telling questions from the rest."""

import re

import regex

from orbitwell_common.text.lists import word_list
from orbitwell_common.text.phrases import listed

_END = regex.compile(r"(?<=[?!;\n。？！；])|(?<=\p{Ll}{3}\.) |,? and (?=wh(?:at|ere|en|o|ich)\b|how\b)")
_OPENERS = frozenset(word_list(__package__, "question_start"))


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _END.split(text) if any(map(str.isalnum, part))]


def is_question(folded: str) -> bool:
    """People leave out the question mark, so its words count too."""
    first = re.match(r"\W*([a-z]*)", folded)
    opens_one = first is not None and first[1] in _OPENERS
    return "?" in folded or opens_one or listed(__package__, "question").occur_in(folded)

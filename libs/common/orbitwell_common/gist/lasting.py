"""How likely a text is to matter later."""

import math
import re
from dataclasses import dataclass

import regex

from orbitwell_common.gist.cues import cues_in
from orbitwell_common.gist.keywords import looks_like_a_key
from orbitwell_common.text.caching import cached
from orbitwell_common.text.lists import word_list
from orbitwell_common.text.secrets import MASK
from orbitwell_common.text.sentences import is_question
from orbitwell_common.text.terms import fold, terms

LASTING, PASSING = 0.5, 0.3
"""From the first score on a text is worth keeping, and under the second it is not."""

# In log-odds. A cue that occurs again counts half as much more.
_WEIGHTS = {
    "asked_to_keep": 2.5,
    "enduring": 1.1,
    "preference": 1.1,
    "decision": 1.1,
    "lesson": 0.9,
    "personal": 0.7,
    "first_person": 0.2,
    "stative": 0.4,
    "number": 0.5,
    "name": 0.5,
    "substance": 0.6,
    "passing": -1.2,
    "request": -2.5,
    "general": -1.8,
    "addressed": -1.0,
    "pointing": -0.9,
    "question": -4.0,
    "slight": -0.3,
}
_BIAS = -0.75
_READ, _SENTENCE = 2000, 400
_OPENERS = {name: frozenset(word_list(__package__, f"{name}_start")) for name in ("request", "pointing")}
_REQUEST_ENDS = tuple(word_list(__package__, "request_end"))
_NAME = regex.compile(r"(?<=[\p{L},:] )\p{Lu}\p{L}|[\p{Katakana}ー]{4}|(?<=[\p{Han}\p{Hiragana}] ?)\p{Lu}\p{L}")
# A statement is kept whole, where a prompt would be cut at each thing that it asks.
_END = regex.compile(r"(?<=[?!\n。？！])|(?<=\.)(?<!\b\p{Lu}\p{Ll}{0,2}\.) (?=[\p{Lu}\[])|(?<=\p{Ll}{3}\.) ")
_NUMBER = re.compile(r"\d|[二两三四五六七八九十百千万][岁歳点時年月号日个人斤块元円次楼]|[周期][一二三四五六日天]|曜")
_MACHINE = re.compile(
    r"```|\{\s*[\"']\w+[\"']\s*:|</\w+>|\b(?:INFO|DEBUG|WARN|WARNING|ERROR|ERR|FAILED|PASSED)\b|\w+(?:Error|Exception):"
    r"|\d\d:\d\d:\d\d|^\s*[$>] |^\s*\[\w+\]|\b\w+=\S+ \w+=",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Worth:
    score: float
    reasons: tuple[str, ...]
    sentence: str
    """The one that earned the score."""


def worth(text: str) -> Worth:
    """That of its best sentence."""
    return max(worths(text), key=lambda each: each.score)


def worths(text: str) -> list[Worth]:
    return _worths(text[:_READ])


@cached(texts=32_768, characters=4_000_000)
def _worths(text: str) -> list[Worth]:
    if _MACHINE.search(text) or cues_in(text)["machine"]:
        return [Worth(0.0, ("machine_text",), "")]
    whole = [part.strip() for part in _END.split(text) if any(map(str.isalnum, part))]
    return [_weigh(sentence[:_SENTENCE]) for sentence in whole] or [Worth(0.0, ("slight",), "")]


def _weigh(sentence: str) -> Worth:
    if MASK in sentence or any(map(looks_like_a_key, re.findall(r"[\w-]{20,}", sentence, re.ASCII))):
        return Worth(0.0, ("secret",), "")
    folded, size = fold(sentence), len(set(terms(sentence)))
    words = size if folded.isascii() else size / 2.5
    first = "".join(re.findall("[a-z']+", folded)[:1]) if folded[0].isascii() else ""
    found = {
        **cues_in(sentence),
        **{name: 1 for name, openers in _OPENERS.items() if first in openers},
        "number": bool(_NUMBER.search(folded)),
        "name": bool(_NAME.search(sentence)),
        "substance": words >= 4,
        "slight": words < 2,
        "question": is_question(folded),
    }
    found["request"] = found.get("request") or folded.rstrip(".。!").endswith(_REQUEST_ENDS)
    reasons = tuple(name for name in _WEIGHTS if found.get(name))
    odds = _BIAS + sum(_WEIGHTS[name] * (1.5 if found[name] > 1 else 1) for name in reasons)
    return Worth(round(1 / (1 + math.exp(-odds)), 3), reasons, sentence)

"""Passwords that nobody announces: what could hardly be anything else, near talk of passwords or of getting in."""

import re
from collections.abc import Iterator

from orbitwell_common.domain.records import Span
from orbitwell_common.text.secrets import values

_PASSWORD = re.compile(r"(?i)pass(?:word|code|phrase)|パスワ|パスフレーズ|密[码碼]|口令")
_GETTING_IN = re.compile(
    r"(?i)\b(?:(?:log|sign|ssh|get)(?:g?ed|g?ing)?[ -]?in(?:to)?|logon|"
    r"unlock|(?:de|en)crypt(?:ed)?|unzip|credentials|creds)\b"
    r"|ログイン|サインイン|で入[れるっり]|解凍|で開[けく]|登[录陆錄入]|解[压壓锁鎖密]|加密|暗号化"
)
_WORD = re.compile(r"(?<![\w@#$%^&*+=~.\\-])[A-Za-z0-9@#$!][\w!@#$%^&*+~-]{7,39}(?![\w@#$%^&*+=~(\[/\\-]|[.:]\w)", re.A)
# A name that can be said, with digits or signs beside it or within it.
_MADE_UP = re.compile(r"(?=.*\d)(?=.*[A-Za-z]{3})(?:.*\d\d|.*[!@#$%^&*]|[A-Z].*[a-z]\d[a-z])")
_STRONG = re.compile(r"(?=.*[A-Z])(?=.*[a-z])|.*[!@#$%^&*]")
_AFTER_A_NAME = re.compile(r"[\w.@-]{2}(?: ?[/と和] ?| and )$", re.A)
_OTHER = re.compile(
    r"(?i)(?:\b(?:user(?:name)?|id|ssid|network|as|host|server|branch|commit)|ユーザー名?|アカウント|用户名?|账号|帳號)"
    r"(?: is|[ :=は是\"'`「])*$"
)
_ANOTHER_FOLLOWS = re.compile(r"[:=/,、，;]|\b(?:and|with)\b|[の的]")
_VALUE_FOLLOWS = re.compile(r"[\d_:=\[]")
_SENTENCE_END = re.compile(r"[.!?]\s|[。！？\n]")
_APP_PASSWORD = re.compile(r"(?i:app(?:lication)?(?:[ -]specific)? password|アプリ ?パスワード|[应專专]用密[码碼])")
_FOUR_BY_FOUR = re.compile(r"(?<![a-z])(?:[a-z]{4}[ -]){3}[a-z]{4}(?![a-z])")
_REACH = 80


def find(text: str) -> Iterator[Span]:
    for cue in _APP_PASSWORD.finditer(text):
        groups = _FOUR_BY_FOUR.search(text, cue.end(), cue.end() + _REACH)
        if groups and not any(map(values.is_ordinary, re.split("[ -]", groups[0]))):
            yield groups.span()
    for word in _WORD.finditer(text):
        if _could_be_one(word[0]) and _is_meant(text, word):
            yield word.span()


def lone_password(message: str) -> str | None:
    """A message of one made-up word, which is how people answer when they are asked for a password."""
    word = len(message) < 60 and re.fullmatch(r"(?:it'?s |就?是)?([!-~]+?)(?:です|だよ)?[.。]?", message.strip())
    return word[1] if word and _WORD.fullmatch(word[1]) and _could_be_one(word[1]) else None


def _could_be_one(value: str) -> bool:
    if not _MADE_UP.match(value):
        return False
    other = values.is_placeholder(value) or values.is_reference(value) or values.is_hex(value)
    return values.is_chosen(value) and not other


def _is_meant(text: str, word: re.Match[str]) -> bool:
    before, after = text[max(0, word.start() - _REACH) : word.start()], text[word.end() : word.end() + _REACH]
    if _OTHER.search(before):
        return False
    if before.rstrip(" \u3000").endswith("\n") and after[:1] in ("", "\n", "\r"):
        return bool(_PASSWORD.search(before))
    before, after = _SENTENCE_END.split(before)[-1], _SENTENCE_END.split(after)[0]
    if (cue := _PASSWORD.search(before)) and before[cue.end() :][:1] not in tuple("_-/."):
        return True
    if cue := _PASSWORD.search(after):
        # Otherwise it is the name that goes with a password.
        return not _ANOTHER_FOLLOWS.search(after[: cue.start()]) and not _VALUE_FOLLOWS.search(after, cue.end())
    return bool(_GETTING_IN.search(f"{before} {after}") and (_STRONG.match(word[0]) or _AFTER_A_NAME.search(before)))

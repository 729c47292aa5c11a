"""Errors in a reader's words. The API's English message is the key, so nothing changes where an error is raised.

Each entry of `errors/*.toml` lists under `when` the messages that it stands for, in which `{name}` matches anything.
Its words may use what was matched, and name a field in backticks, which becomes that field's label.
"""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

_BLANK = re.compile(r"\{(\w+)\}")
# How msgspec ends a message with the field that it is about.
_PLACE = re.compile(r"(.*) - at `(?:key` in `)?([^`]*)`", re.DOTALL)
# A longer message quotes bad input at length, and matching it would take long.
_LONGEST = 2000


@dataclass(frozen=True)
class Explanation:
    when: str
    pattern: re.Pattern[str]
    words: dict[str, str]


@cache
def explanations() -> list[Explanation]:
    """Those with the most fixed text come first."""
    found = [
        Explanation(when, _pattern(when), {name: text for name, text in entry.items() if name != "when"})
        for file in (files(__package__) / "errors").iterdir()
        if file.name.endswith(".toml")
        for entry in tomllib.loads(file.read_text(encoding="utf-8"))["error"]
        for when in entry["when"]
    ]
    return sorted(found, key=lambda each: (-len(_BLANK.sub("", each.when)), each.when))


def _pattern(when: str) -> re.Pattern[str]:
    parts = _BLANK.split(when.removesuffix("."))
    return re.compile("".join(f"(?P<{part}>.*?)" if n % 2 else re.escape(part) for n, part in enumerate(parts)), re.S)


def explained(message: str, language: str, field: str = "") -> str | None:
    """None if the message has no words. A `{cause}` that has none stays as it is."""
    message = message[:_LONGEST].strip().removesuffix(".")
    if placed := _PLACE.fullmatch(message):
        message, field = placed.groups()
    for explanation in explanations():
        if matched := explanation.pattern.fullmatch(message):
            values = {"field": field} | matched.groupdict()
            values["field"] = re.sub(r"^\$\.?|\[[^\]]*\]", "", values["field"])
            if "cause" in values:
                values["cause"] = explained(values["cause"], language, field) or values["cause"]
            return explanation.words[language].format_map(values)
    return None

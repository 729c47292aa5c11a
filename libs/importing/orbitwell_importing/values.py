"""Single values as people type them. Each reader raises ValueError for what it cannot read."""

import json
import math
import re
import unicodedata
from contextlib import suppress

from orbitwell_common.text.lists import word_list

_YES, _NO, _NOTHING = (frozenset(word_list("orbitwell_importing", key)) for key in ("yes", "no", "nothing"))


def plain(value: object) -> str:
    """For comparing: one width, one case and no space around it."""
    return unicodedata.normalize("NFKC", text(value)).casefold().strip()


def is_blank(value: object) -> bool:
    return value is None or value in ([], {}) or (isinstance(value, str) and not value.strip())


def says_nothing(value: object) -> bool:
    return is_blank(value) or (isinstance(value, str) and value.strip().lower() in _NOTHING)


def text(value: object) -> str:
    if not isinstance(value, str | int | float):
        raise ValueError
    return str(value).strip()


def text_or_empty(value: object) -> str:
    return text(value) if isinstance(value, str | int | float) else ""


def is_yes(value: object) -> bool:
    return plain(text_or_empty(value)) in _YES


def flag(value: object) -> bool:
    if (word := plain(value)) not in _YES | _NO:
        raise ValueError
    return word in _YES


def number(value: object) -> float:
    """Every number here is small, so a comma in one is a decimal comma."""
    digits = plain(value).replace(",", ".").replace("−", "-").lstrip("'")
    found = float(digits[:-1]) / 100 if digits.endswith("%") else float(digits)
    if not math.isfinite(found):
        raise ValueError
    return found


def whole_number(value: object) -> int:
    return round(number(value))


def labels(value: object) -> list[str]:
    """A list, or one text with commas or the like, or hashtags."""
    if isinstance(value, list):
        return list(dict.fromkeys(filter(None, (text(each) for each in value if each is not None))))
    written = text(value)
    if written.startswith("[") and written.endswith("]"):
        with suppress(ValueError, RecursionError):
            return labels(json.loads(written))
        return labels([each.strip(" '\"") for each in written[1:-1].split(",")])
    return labels([each.strip().removeprefix("#") for each in re.split(r"[,;|，；、\n]|\s(?=#)", written)])


def same(value: object) -> object:
    return value

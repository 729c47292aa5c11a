"""The one spelling of a tag, wherever it is stored, asked for or excluded."""

import re
from collections.abc import Iterable
from functools import lru_cache

from orbitwell_common.text.terms import fold

# A comma parts tags, and so does a space before a further #.
_BETWEEN = re.compile(r"[,，、]|\s(?=[#＃])")
_LISTED = re.compile(r"""\[\s*["'].*|.*["']\s*\]|(["']).*\1""", re.DOTALL)


@lru_cache(maxsize=4096)
def normalised(tags: tuple[str, ...]) -> tuple[str, ...]:
    """Without a leading #, and taken apart where several were written as one, even as a JSON list."""
    parts = (part.strip() for tag in tags for part in _BETWEEN.split(tag))
    bare = ((part.strip("[]\"' ") if _LISTED.fullmatch(part) else part).lstrip("#＃").strip() for part in parts)
    return tuple(dict.fromkeys(filter(None, bare)))


def tag_keys(tags: Iterable[str]) -> frozenset[str]:
    """What tags are compared by: whole, whatever their case or width."""
    return frozenset(map(fold, normalised(tuple(tags))))


def any_excluded(tags: Iterable[str], excluded: frozenset[str]) -> bool:
    """`excluded` has keys. Excluding `health` also excludes `health/teeth`."""
    return any(key == other or key.startswith(other + "/") for other in excluded for key in tag_keys(tags))

"""Word lists: one TOML file for each language, with the same keys in each."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

LANGUAGES = ("en", "ja", "zh")


@cache
def _load(package: str, language: str) -> dict[str, Any]:
    return tomllib.loads((files(package) / "words" / f"{language}.toml").read_text(encoding="utf-8"))


def word_list(package: str, key: str) -> list[str]:
    """The entries of every language. A list in the file is an array, or one string of words and spaces."""
    entries = (_load(package, language).get(key, []) for language in LANGUAGES)
    return [word for entry in entries for word in (entry.split() if isinstance(entry, str) else entry)]


def word_entries(package: str, key: str) -> list[tuple[str, Any]]:
    """The rows of a table in every language."""
    return [row for language in LANGUAGES for row in _load(package, language).get(key, {}).items()]


def word_table(package: str, key: str) -> dict[str, Any]:
    return dict(word_entries(package, key))

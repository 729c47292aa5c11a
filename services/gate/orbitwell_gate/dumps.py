"""Telling prose and code from dumps: base64, key listings, tables of numbers."""

import unicodedata

_SAMPLE = 400
_MOST = 0.45
_LONG_TOKEN = 20
# A note this short may be mostly a number, a path or a key, and still be just what was asked for.
_SHORTEST = 120


def is_dump(text: str) -> bool:
    sample = text[:_SAMPLE]
    if len(sample) < _SHORTEST:
        return False
    symbols = sum(unicodedata.category(character)[0] not in "LM" and not character.isspace() for character in sample)
    # Scripts without spaces make long tokens of ordinary prose, so only ASCII ones count.
    runs = sum(
        len(token)
        for token in sample.split()
        if len(token) >= _LONG_TOKEN and sum(map(str.isascii, token)) >= 0.8 * len(token)
    )
    return max(symbols, runs) > _MOST * len(sample)

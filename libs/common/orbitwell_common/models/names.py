"""An embedder's name in the log, which also says how its folder was read.

Vectors are told apart by that name alone. The first release pooled by the mean or the first token, read nothing else,
and logged the bare name. So a model that needs more has a fuller name, and never meets the vectors of the bare one.
"""

import re

from orbitwell_common.domain.ids import derived_id
from orbitwell_common.models.card import Card

_READING = re.compile(r" \(read with [^()]+\)$")


def bare_name(name: str) -> str:
    """The hub model or the folder."""
    return _READING.sub("", name)


def full_name(name: str, card: Card, passage_prefix: str) -> str:
    parts = {
        f"{card.pooling} pooling": not card.plain_pooling,
        "lower case": card.lower_case,
        f"{card.dimensions} dimensions": card.dimensions,
        f"prompt {derived_id(card.passage_prompt)[:6]}": card.passage_prompt and not passage_prefix,
    }
    reading = ", ".join(part for part, holds in parts.items() if holds)
    return f"{bare_name(name)} (read with {reading})" if reading else bare_name(name)

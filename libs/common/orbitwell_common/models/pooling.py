"""From the vectors of a text's tokens to one vector, by the modes that sentence-transformers names."""

from collections.abc import Callable

import numpy as np

from orbitwell_common.models.port import Vectors

MODES: dict[str, Callable[[Vectors], Vectors]] = {
    "cls": lambda states: states[0],
    "max": lambda states: states.max(0),
    "mean": lambda states: states.mean(0),
    "mean_sqrt_len_tokens": lambda states: states.sum(0) / np.sqrt(len(states)),
    "weightedmean": lambda states: np.average(states, 0, np.arange(1, len(states) + 1)),
    "lasttoken": lambda states: states[-1],
}


def pool(states: Vectors, modes: str) -> Vectors:
    """`states` has no padding. Several modes, joined by +, are put end to end."""
    return np.concatenate([MODES[mode](states) for mode in modes.split("+")], dtype=np.float32)

"""Putting any embedder's cosines on the scale of the default one, for which the weights were fitted."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Close together at the top, where the cosines of real matches lie.
LEVELS = (0.001, 0.1, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.997, 0.999)


@dataclass(frozen=True)
class Scale:
    """Without quantiles it changes nothing."""

    quantiles: tuple[float, ...] = ()
    reference: tuple[float, ...] = ()

    def __call__(self, cosines: ArrayLike) -> NDArray[np.float64]:
        """Zero stands for a missing vector, and stays zero."""
        own = np.asarray(cosines, float)
        if not self.quantiles:
            return own
        return np.where(own == 0, 0, np.interp(own, [*self.quantiles, 1.001], [*self.reference, 1.001]))

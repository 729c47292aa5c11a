"""From vectors to places on a plane. A few hundred landmarks are laid out by t-SNE, and the rest placed among them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from orbitwell_common.models.port import Vectors, unit

Places = NDArray[np.float32]
"""Rows of x and y."""

LANDMARKS = 400
"""t-SNE costs the square of this."""
_SAMPLE, _ROUNDS = 6000, 6
_STEPS, _EARLY_STEPS, _PERPLEXITY = 300, 80, 20.0
# A vector is placed among so many landmarks. One that is further by this much cosine weighs 1/e as much.
_AMONG, _SOFTNESS = 4, 0.03
_BLOCK = 4096


@dataclass(frozen=True)
class Layout:
    landmarks: Vectors
    places: Places
    scatter: Places
    """Turns how a vector differs from its landmark into a short way on the plane, so that points do not pile up."""

    @classmethod
    def of(cls, vectors: Vectors) -> "Layout":
        """The same vectors in the same order give the same layout."""
        chance = np.random.default_rng(0)
        few = len(vectors) <= LANDMARKS
        landmarks = vectors if few else unit(k_means(chance.permutation(vectors)[:_SAMPLE], LANDMARKS))
        spread = 0.01 if few else 0.045
        scatter = spread * chance.standard_normal((vectors.shape[1], 2))
        return cls(landmarks, _t_sne(landmarks), scatter.astype(np.float32))

    def place(self, vectors: Vectors) -> Places:
        blocks = [self._place(vectors[start : start + _BLOCK]) for start in range(0, len(vectors), _BLOCK)]
        return np.concatenate(blocks) if blocks else np.zeros((0, 2), np.float32)

    def _place(self, vectors: Vectors) -> Places:
        cosines = vectors @ self.landmarks.T
        among = min(_AMONG, len(self.landmarks))
        near = np.argpartition(-cosines, among - 1, axis=1)[:, :among]
        closeness = np.take_along_axis(cosines, near, axis=1)
        nearest = cosines.argmax(axis=1)
        # A landmark on the far side of the map would draw the point into the empty middle.
        away = ((self.places[near] - self.places[nearest][:, None]) ** 2).sum(axis=2)
        weights = np.exp((closeness - closeness.max(axis=1, keepdims=True)) / _SOFTNESS - away / 0.1)
        between = (weights[:, :, None] * self.places[near]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
        return np.asarray(between + (vectors - self.landmarks[nearest]) @ self.scatter, np.float32)


def nearest_centres(rows: NDArray[np.float32], centres: NDArray[np.float32]) -> NDArray[np.intp]:
    return np.asarray((rows @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1))


def k_means(rows: NDArray[np.float32], count: int, rounds: int = _ROUNDS) -> NDArray[np.float32]:
    """It starts from the first rows."""
    centres = rows[:count].copy()
    for _ in range(rounds):
        members = (nearest_centres(rows, centres) == np.arange(len(centres))[:, None]).astype(np.float32)
        sizes = members.sum(axis=1, keepdims=True)
        centres = np.where(sizes > 0, members @ rows / np.maximum(sizes, 1), centres)
    return centres


def _affinities(vectors: Vectors) -> NDArray[np.float32]:
    """Each row's width is found by bisection, so that it has about as many neighbours as the perplexity says."""
    count = len(vectors)
    distances = 1 - vectors @ vectors.T + np.diag(np.full(count, 1e3, np.float32))
    distances -= distances.min(axis=1, keepdims=True)
    wanted = np.log(min(_PERPLEXITY, max(1.5, count / 12)))
    low, high = np.full((count, 1), -2, np.float32), np.full((count, 1), 9, np.float32)
    for _ in range(12):
        middle = (low + high) / 2
        shares = np.exp(-np.minimum(np.exp(middle) * distances, 50))
        shares /= shares.sum(axis=1, keepdims=True)
        wide = -(shares * np.log(shares)).sum(axis=1, keepdims=True) > wanted
        low, high = np.where(wide, middle, low), np.where(wide, high, middle)
    return np.asarray((shares + shares.T) / (2 * count), np.float32)


def _t_sne(vectors: Vectors) -> Places:
    """It starts from the two main axes, which keeps the map much the same when a few vectors are added."""
    if (count := len(vectors)) < 4:
        turns = np.arange(count) * 2 * np.pi / max(count, 1)
        return np.asarray(np.stack([np.cos(turns), np.sin(turns)], axis=1) * 0.4 * (count > 1), np.float32)
    affinities, centred = _affinities(vectors), vectors - vectors.mean(axis=0)
    axes = np.linalg.eigh(centred @ centred.T)[1][:, :-3:-1]
    places = (0.01 * axes * np.where((axes**3).sum(axis=0) < 0, -1, 1)).astype(np.float32)
    velocity = np.zeros_like(places)
    for step in range(_STEPS):
        squares = (places**2).sum(axis=1)
        kernel = 1 / (1 + squares[:, None] + squares - 2 * places @ places.T)
        np.fill_diagonal(kernel, 0)
        early = step < _EARLY_STEPS
        forces = (affinities * (4 if early else 1) - kernel / kernel.sum()) * kernel
        gradient = forces.sum(axis=1, keepdims=True) * places - forces @ places
        velocity = (0.5 if early else 0.85) * velocity - count / (4 if early else 1) * gradient
        places += velocity
    places -= (places.max(axis=0) + places.min(axis=0)) / 2
    return np.asarray(places / np.maximum(np.abs(places).max(axis=0), 1e-6), np.float32)

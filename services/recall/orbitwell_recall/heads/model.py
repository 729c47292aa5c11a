"""The heads. Each is two linear models, one over a text's words and one over its vector, whose logits are added.

The words' half serves any embedder, and works alone while there is none. The vectors' half belongs to one embedder.
"""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from orbitwell_common.models.port import Vectors
from orbitwell_recall.heads.ngrams import hashed, ngrams

Head = Literal["sort", "topic", "attribute", "situation", "form", "kind"]
"""`examples/README.md` explains the labels of each."""
WorkHead = Literal["lasting", "area", "choice", "subject"]
"""`examples/coding/README.md` explains these."""
Odds = Mapping[str, float]
"""The probability of each label of one head."""

NONE = "none"
VERDICT = "verdict"
"""One more head, with no vectors' half. It reads what a newer sentence says beyond an older one."""
MESSAGE = "message"
"""Another such head, which reads whether anything in a whole message of a coding session lasts."""
BY_WORDS_ALONE = (VERDICT, MESSAGE)
WHOSE = "whose"
"""The head that tells whom a fact is about. It has examples and a vocabulary of its own."""
# Each half is fitted by itself, so their plain sum would be too sure.
_BOTH = 0.65


def softmax(logits: Vectors) -> Vectors:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Linear:
    """Weights in eight bits, with a scale for each column."""

    weights: NDArray[np.int8]
    scales: Vectors
    biases: Vectors

    @classmethod
    def of(cls, weights: Vectors, biases: Vectors, levels: int = 127) -> Self:
        scales = np.maximum(np.abs(weights).max(axis=0), 1e-6) / levels
        return cls(np.rint(weights / scales).astype(np.int8), scales.astype(np.float32), biases.astype(np.float32))

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls(**np.load(io.BytesIO(packed)))

    def pack(self) -> bytes:
        np.savez_compressed(packed := io.BytesIO(), weights=self.weights, scales=self.scales, biases=self.biases)
        return packed.getvalue()

    @cached_property
    def dense(self) -> Vectors:
        return np.asarray(self.weights * self.scales, np.float32)


@dataclass(frozen=True)
class Judged:
    """What the heads make of one text."""

    sort: Odds
    topic: Odds
    attribute: Odds
    situation: Odds
    form: Odds
    kind: Odds


@dataclass(frozen=True)
class JudgedWork:
    """What the heads for coding sessions make of one text."""

    lasting: Odds
    area: Odds
    choice: Odds
    subject: Odds


@dataclass(frozen=True)
class Heads:
    labels: Mapping[str, Sequence[str]]
    """Of each head, in the order of the columns."""
    vocabulary: NDArray[np.uint32]
    rarity: Vectors
    words: Linear
    vectors: Linear | None
    _coding: "Heads | None" = None
    _people: "Heads | None" = None

    @property
    def coding(self) -> "Heads":
        """Those for coding sessions, which have examples and a vocabulary of their own."""
        assert self._coding
        return self._coding

    def with_vectors(self, vectors: Linear | None) -> "Heads":
        """Of another embedder. The heads with examples of their own then go by words: refitting would take minutes."""
        coding, people = (each and each.with_vectors(None) for each in (self._coding, self._people))
        return replace(self, vectors=vectors, _coding=coding, _people=people)

    def rows(self, text: str) -> tuple[NDArray[np.intp], Vectors]:
        """The known n-grams of a text, and their weights."""
        rows, known = self._look_up(ngrams(text))
        rows = rows[known]
        rarity = self.rarity[rows]
        return rows, rarity / max(float(np.sqrt(rarity @ rarity)), 1e-6)

    def rarities(self, grams: Sequence[str]) -> list[float]:
        """Infinite for one that is not in the examples."""
        rows, known = self._look_up(hashed(grams))
        return list(np.where(known, self.rarity[rows], np.inf))

    def _look_up(self, hashes: NDArray[np.uint32]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """A row for each, and whether it is its own."""
        rows = np.minimum(self.vocabulary.searchsorted(hashes), len(self.vocabulary) - 1)
        return rows, self.vocabulary[rows] == hashes

    def by_words(self, text: str) -> Vectors:
        rows, values = self.rows(text)
        return np.asarray(values @ self.words.weights[rows] * self.words.scales + self.words.biases)

    def odds(self, head: str, logits: Vectors) -> Odds:
        return dict(zip(self.labels[head], softmax(logits[self._columns[head]]).tolist(), strict=True))

    def judge(self, by_words: Vectors, vector: Vectors | None) -> Judged:
        logits = self._logits(by_words, vector)
        return Judged(**{head: self.odds(head, logits) for head in get_args(Head)})

    def judge_work(self, text: str, vector: Vectors | None) -> JudgedWork:
        logits = self.coding._logits(self.coding.by_words(text), vector)
        return JudgedWork(**{head: self.coding.odds(head, logits) for head in get_args(WorkHead)})

    def judge_whose(self, text: str, vector: Vectors | None) -> Odds:
        assert self._people
        return self._people.odds(WHOSE, self._people._logits(self._people.by_words(text), vector))

    def _logits(self, by_words: Vectors, vector: Vectors | None) -> Vectors:
        if vector is None or not self.vectors:
            return by_words
        return np.asarray(_BOTH * (by_words + vector @ self.vectors.dense + self.vectors.biases))

    @cached_property
    def _columns(self) -> dict[str, slice]:
        ends = np.cumsum([len(labels) for labels in self.labels.values()]).tolist()
        return {head: slice(end - len(self.labels[head]), end) for head, end in zip(self.labels, ends, strict=True)}

    def pack(self) -> bytes:
        assert self.vectors
        np.savez_compressed(
            packed := io.BytesIO(),
            labels=np.array([f"{head}.{label}" for head, labels in self.labels.items() for label in labels]),
            vocabulary=self.vocabulary,
            rarity=self.rarity.astype(np.float16),
            words=np.frombuffer(self.words.pack(), np.uint8),
            vectors=np.frombuffer(self.vectors.pack(), np.uint8),
        )
        return packed.getvalue()

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        arrays, labels = np.load(io.BytesIO(packed)), dict[str, list[str]]()
        for head, label in (name.split(".") for name in arrays["labels"].tolist()):
            labels.setdefault(head, []).append(label)
        words, vectors = (Linear.unpack(arrays[half].tobytes()) for half in ("words", "vectors"))
        return cls(labels, arrays["vocabulary"], arrays["rarity"].astype(np.float32), words, vectors)


@cache
def fitted() -> Heads:
    """For the default embedder. `fit_heads`, `fit_coding` and `fit_people` in `benchmarks` write the files."""
    heads, coding, people = (
        Heads.unpack((files(__package__) / f"{name}.npz").read_bytes()) for name in ("heads", "coding", "people")
    )
    return replace(heads, _coding=coding, _people=people)


@cache
def calibrated(packed: bytes) -> Heads:
    """With the vectors' half that a calibration logged, or without any."""
    return fitted().with_vectors(Linear.unpack(packed) if packed else None)

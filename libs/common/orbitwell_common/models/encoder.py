"""Running a prepared model on ONNX Runtime."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer, Truncation

from orbitwell_common.models.card import refusal
from orbitwell_common.models.pooling import pool
from orbitwell_common.models.port import Vectors
from orbitwell_common.models.prepare import card_of
from orbitwell_common.models.session import open_session

# Larger batches fall out of the processor's cache and run slower.
_BATCH_TOKENS = 512
_GRAPH_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")


class Encoder:
    def __init__(self, folder: Path) -> None:
        self.card = card_of(folder)
        tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
        tokenizer.padding, tokenizer.truncation = None, Truncation(self.card.max_tokens)
        self._tokenizer = tokenizer.compile()
        self._session = open_session(folder / "model.onnx", _threads())
        self.tables: dict[str, Vectors] = {}
        if self.card.assembled:
            self._words = np.load(folder / "words.npy", mmap_mode="r")
            self.tables = dict(np.load(folder / "tables.npz"))
        elif lacking := [each.name for each in self._session.get_inputs() if each.name not in _GRAPH_INPUTS]:
            raise refusal(folder.name, f"has a graph that takes {lacking[0]}")
        elif not self.card.scores_pairs and len(self._session.get_outputs()[0].shape) in (1, 2):
            raise refusal(folder.name, "has a graph that does its own pooling")

    def encode(self, texts: Sequence[str | tuple[str, str]]) -> Vectors:
        """One pooled row for each text, or pair of texts."""
        encodings = [self._tokenizer.encode(text, encode_special_tokens=True) for text in texts]
        pooled: dict[int, Vectors] = {}
        for batch in _batches([len(encoding) for encoding in encodings]):
            hidden = self._session.run(None, self._inputs([encodings[index] for index in batch]))[0]
            for index, states in zip(batch, hidden, strict=True):
                pooled[index] = pool(states[: len(encodings[index])], self.card.pooling)[: self.card.dimensions]
        return np.stack([pooled[index] for index in range(len(texts))])

    def _inputs(self, encodings: list[Encoding]) -> dict[str, NDArray[Any]]:
        lengths = np.array([len(encoding) for encoding in encodings], np.int32)
        ids, segments = np.zeros((2, len(encodings), lengths.max()), np.int64)
        for row, encoding in enumerate(encodings):
            ids[row, : len(encoding)], segments[row, : len(encoding)] = encoding.ids, encoding.type_ids
        if self.card.assembled:
            tokens = self._words[ids] + self.tables["positions"][: ids.shape[1]]
            return {"tokens": tokens + self.tables["segments"].take(segments, axis=0, mode="clip"), "lengths": lengths}
        mask = (np.arange(ids.shape[1]) < lengths[:, None]).astype(np.int64)
        offered = dict(zip(_GRAPH_INPUTS, (ids, mask, segments, mask.cumsum(axis=1) - 1), strict=True))
        return {wanted.name: offered[wanted.name] for wanted in self._session.get_inputs()}


def _threads() -> int:
    """A thread that waits for another spins, so more threads than free cores is much slower than fewer."""
    if (stated := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(stated):
        return int(stated)
    return min(4, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """Group texts of like length, since padding costs time and, in int8, accuracy."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and ((len(batch) + 1) * lengths[index] > _BATCH_TOKENS or lengths[index] > 2 * lengths[batch[0]]):
            yield batch
            batch = []
        batch.append(index)
    yield batch

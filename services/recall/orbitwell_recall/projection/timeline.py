"""The order of things in a space: everything by time, and the turns within each conversation."""

from array import array
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orbitwell_common.domain.records import Layer
from orbitwell_common.runtime.stored import CACHED, Codes
from orbitwell_common.runtime.tables import Tables
from orbitwell_recall.indexes.keys import Keys
from orbitwell_recall.projection.columns import ENTRIES, TURNS
from orbitwell_recall.projection.entries import Entry, conversation_code
from orbitwell_recall.projection.times import micros, time_of

_REACH = (-2, -1, 1, 2)
_YEARS = 30


class Columns(NamedTuple):
    """Of each entry, in no order."""

    code: Codes
    time: Codes
    seq: Codes
    conversation: Codes
    moments: Codes


class Timeline:
    """Things go by their time, and then by their arrival. A pass over its columns takes a nanosecond for each."""

    def __init__(self, tables: Tables, columns: Columns) -> None:
        self._entries = tables.stored(ENTRIES)
        self._turns = tables.stored(TURNS)
        self._arrays = [array("q", column.tobytes()) for column in columns]
        self._removed: dict[int, int] = {}
        """Codes whose rows before this one are void."""
        self._conversations: dict[int, tuple[list[int], dict[int, int]]] = {}
        """Of some, the codes in order, and the place of each."""
        self._ordered = 0

    def add(self, entry: Entry) -> None:
        values = entry.key, entry.time, entry.seq, entry.conversation, len(entry.moments)
        for column, value in zip(self._arrays, values, strict=True):
            column.append(value)
        self._conversations.pop(entry.conversation, None)

    def remove(self, entry: Entry) -> None:
        self._removed[entry.key] = len(self._arrays[0])
        self._conversations.pop(entry.conversation, None)

    def _columns(self) -> Columns:
        """Nothing can be added while one of them is held."""
        if self._removed:
            codes = np.array(self._arrays[0], np.int64)
            rows = np.flatnonzero(np.isin(codes, list(self._removed))).tolist()
            void = [row for row in rows if row < self._removed[int(codes[row])]]
            self._arrays, self._removed = [array("q", np.delete(each, void).tobytes()) for each in self._arrays], {}
        return Columns(*(np.frombuffer(column, np.int64) for column in self._arrays))

    def _chosen(self, period: tuple[datetime, datetime] | None, layer: Layer | None) -> NDArray[np.intp]:
        _, time, _, conversation, _ = self._columns()
        chosen = (micros(period[0]) <= time) & (time < micros(period[1])) if period else np.ones(len(time), bool)
        return np.flatnonzero(chosen & ((conversation != 0) == (layer == "turn")) if layer else chosen)

    def _in_order(self, rows: NDArray[np.intp]) -> Codes:
        code, time, seq, *_ = self._columns()
        return code[rows[np.lexsort((seq[rows], time[rows]))]]

    def between(self, start: datetime, end: datetime, layer: Layer | None = None) -> Codes:
        """Oldest first, without `end` itself."""
        return self._in_order(self._chosen((start, end), layer))

    def keys(self, period: tuple[datetime, datetime] | None = None, layer: Layer | None = None) -> Keys:
        """Of all their moments, also of those that cannot be found."""
        rows, columns = self._chosen(period, layer), self._columns()
        return Keys.of_moments(columns.code[rows], columns.moments[rows])

    def years(self) -> range:
        if not len(time := self._columns().time):
            return range(0)
        last = time_of(int(time.max())).year + 1
        return range(max(time_of(int(time.min())).year - 1, last - _YEARS), last + 1)

    def _order(self, conversation: int) -> tuple[list[int], dict[int, int]]:
        if conversation not in self._conversations:
            if self._ordered > 2 * CACHED:
                self._conversations, self._ordered = {}, 0
            codes = self._in_order(np.flatnonzero(self._columns().conversation == conversation)).tolist()
            self._conversations[conversation] = codes, {code: place for place, code in enumerate(codes)}
            self._ordered += len(codes) + 1
        return self._conversations[conversation]

    def around(self, entry: Entry) -> list[tuple[int, int]]:
        """The codes of the two turns before a turn and of the two after, each with its distance. A memory has none."""
        if not entry.conversation:
            return []
        codes, places = self._order(entry.conversation)
        if (place := places.get(entry.key)) is None:
            return []
        return [(step, codes[place + step]) for step in _REACH if 0 <= place + step < len(codes)]

    def position(self, id: str) -> tuple[int, int]:
        """How many turns of its conversation come before a turn, and how many the conversation has."""
        codes, places = self._order((entry := self._entries[id]).conversation)
        return places[entry.key], len(codes)

    def before(self, id: str, most: int) -> list[str]:
        """The turns before a turn, nearest first."""
        codes, places = self._order((entry := self._entries[id]).conversation)
        return self._ids(codes[max(0, places[entry.key] - most) : places[entry.key]][::-1])

    def conversation(self, name: str, last: int = 0) -> list[str]:
        """All its turns, or so many of the last."""
        return self._ids(self._order(conversation_code(name))[0][-last:])

    def _ids(self, codes: Sequence[int]) -> list[str]:
        return [turn.id for turn in self._turns.at(codes)]

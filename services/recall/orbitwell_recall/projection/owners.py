"""The moments that can be found: whose each is, how many there are, and what terms they hold."""

from collections.abc import Collection, Iterable, Sequence

from orbitwell_common.runtime.queries import Parameters
from orbitwell_common.runtime.stored import Codes
from orbitwell_common.runtime.tables import Tables
from orbitwell_recall.indexes.keys import Keys
from orbitwell_recall.indexes.ports import Terms
from orbitwell_recall.projection.columns import ENTRIES
from orbitwell_recall.projection.entries import Entry

TERMS = """(
    SELECT term, code, code + coalesce(place, 0) AS key
    FROM (SELECT code, unnest(words) AS term, unnest(places) AS place FROM "Entry")
)"""
"""A row for each term of each moment."""


class Owners:
    def __init__(self, tables: Tables, count: int, term_count: int) -> None:
        self.term_count = term_count
        self._count = count
        self._entries = tables.stored(ENTRIES)

    def __len__(self) -> int:
        return self._count

    def count(self, entry: Entry, sign: int) -> None:
        self._count += sign * len(entry.moments)
        self.term_count += sign * entry.size

    def codes(self, keys: Collection[int]) -> set[int]:
        """Among them are those of the texts that these keys belong to."""
        return self._entries.codes_having(*keys).union(keys)

    def of(self, keys: Collection[int]) -> dict[int, Entry]:
        """Without the keys that cannot be found."""
        found = {entry.key: entry for entry in self._entries.at(keys) if entry.moments and entry.findable}
        if len(found) < len(keys):
            later = {key for key in keys if key not in found}
            for entry in self._entries.at(self._entries.codes_having(*later)):
                found.update(dict.fromkeys(later.intersection(entry.keys) if entry.findable else (), entry))
        return found

    def moments(self, keys: Sequence[int]) -> Iterable[tuple[Entry, int]]:
        """The same in their order, each with the number of its moment."""
        found = self.of(keys)
        return [(found[key], key - found[key].key) for key in keys if key in found]


class StoredTerms:
    """The catalogue of a text index."""

    def __init__(self, tables: Tables, keys: Keys) -> None:
        self.keys = keys
        self._tables = tables

    async def holders(self, terms: Sequence[int]) -> tuple[Terms, Codes]:
        parameters = Parameters()
        return await self._pairs(f"term IN {parameters.numbers(terms)}", parameters)

    async def part(self, part: int, parts: int) -> tuple[Terms, Codes]:
        return await self._pairs(f"term % {parts} = {part}")

    async def _pairs(self, condition: str, parameters: Parameters | None = None) -> tuple[Terms, Codes]:
        query = self._tables.query(f"SELECT term, key FROM {TERMS} WHERE {condition}", parameters)
        terms, keys = await query.fetch_arrays()
        return terms, keys

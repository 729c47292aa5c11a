"""Any number of distinct memories, each two sentences of the public conversations, and the questions about them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.corpora import Dialogue
from orbitwell_common.text.sentences import sentences

_SHORTEST = 30


@dataclass(frozen=True)
class Texts:
    sentences: list[str]
    queries: list[str]
    """No two alike, so that no cache can answer one."""

    @classmethod
    def of(cls, dialogues: Sequence[Dialogue]) -> "Texts":
        turns = (turn["text"] for file in dialogues for session in file.sessions.values() for turn in session)
        said = sorted({sentence for text in turns for sentence in sentences(text) if len(sentence) >= _SHORTEST})
        queries = sorted({question.text for file in dialogues for question in file.questions})
        random.Random(1).shuffle(queries)
        return cls(said, queries)

    def pairs(self, count: int) -> list[tuple[int, int]]:
        """A shorter list is the start of a longer one."""
        chance, found = random.Random(2), dict[tuple[int, int], None]()
        while len(found) < count:
            found[chance.randrange(len(self.sentences)), chance.randrange(len(self.sentences))] = None
        return list(found)

    def memories(self, count: int) -> list[str]:
        return [f"{self.sentences[first]} {self.sentences[second]}" for first, second in self.pairs(count)]

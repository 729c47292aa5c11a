"""Fit the head that tells whom a fact is about, and count its verdicts on sentences that it has not seen."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from benchmarks.fit_heads import fit_heads, labels_of
from orbitwell_common.domain.facts import OTHER_PEOPLE
from orbitwell_common.models.local import LocalEmbedder
from orbitwell_common.models.port import Embedder
from orbitwell_common.settings import Settings
from orbitwell_recall.facts.people import verdict
from orbitwell_recall.heads.lessons import Lesson, built_in, lines
from orbitwell_recall.heads.model import WHOSE, fitted

_UNSEEN = Path(__file__).with_name("whose.txt")
# The examples of facts are many more, and do not say whether a danger is the user's own or their child's.
_OF_A_FACT = 0.25


def lessons() -> Iterator[Lesson]:
    yield from (Lesson(WHOSE, text, (label,)) for _, label, text in lines("people", 1))
    for fact in built_in().facts:
        if fact.topic not in OTHER_PEOPLE:
            yield Lesson(WHOSE, fact.text, ("user", "family"), _OF_A_FACT, any_of=True)


async def fit(embedder: Embedder) -> None:
    taught = list(lessons())
    unseen = [line.split(" | ", 2) for line in _UNSEEN.read_text("utf-8").splitlines()]
    texts = list(dict.fromkeys([*(each.text for each in taught), *(text for *_, text in unseen)]))
    vectors = dict(zip(texts, await embedder.embed_passages(texts), strict=True))
    folder = Path(str(files("orbitwell_recall.heads")))
    (folder / "people.npz").write_bytes(fit_heads(taught, labels_of(taught), vectors).pack())
    fitted.cache_clear()
    for name, heads in (("With vectors", fitted()), ("By words alone", fitted().with_vectors(None))):
        found = Counter(
            (language, label, verdict(heads.judge_whose(text, vectors[text]), text)) for language, label, text in unseen
        )
        print(f"{name}: language, label, verdict and count")
        print(*(f"  {' '.join(key)} {count}" for key, count in sorted(found.items())), sep="\n")


if __name__ == "__main__":
    asyncio.run(fit(LocalEmbedder(Settings(data=Path()))))

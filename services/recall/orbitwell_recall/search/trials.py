"""Trying prompts on invented stores."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from orbitwell_common.domain.records import Memory, Turn
from orbitwell_common.events import Envelope, Event
from orbitwell_common.events.memories import MemoryRemembered, TextEmbedded, TurnRecorded
from orbitwell_common.messages.finding import Findings, RunTrials, TrialResults
from orbitwell_common.models.port import Embedder, Vectors, pack
from orbitwell_common.text.masked import masked_passages
from orbitwell_common.text.moments import split_moments
from orbitwell_recall.facts.current import Current
from orbitwell_recall.facts.reading import Reader
from orbitwell_recall.heads.model import Heads, Linear, fitted
from orbitwell_recall.privacy.visibility import Visibility
from orbitwell_recall.projection.entries import Item, may_hold_facts
from orbitwell_recall.projection.temporary import TemporaryStore
from orbitwell_recall.search.excerpts import candidates, may_be_quoted
from orbitwell_recall.search.scale import LEVELS, Scale
from orbitwell_recall.search.steps import Question, Rerank, Search

# Any fixed time will do, and makes a calibration repeatable.
NOW = datetime(2026, 1, 15, tzinfo=UTC)
WRITTEN = datetime(2025, 11, 3, tzinfo=UTC)
_CANDIDATES = 4


async def stored(items: Sequence[Item], embedder: Embedder, heads: Heads | None = None) -> TemporaryStore:
    """With `heads`, its facts are found too."""
    events: list[Event] = []
    spans = [split_moments(item.text) for item in items]
    texts = [text for item, moments in zip(items, spans, strict=True) for text in masked_passages(item.text, moments)]
    vectors = await embedder.embed_passages(texts)
    for item, moments in zip(items, spans, strict=True):
        events.append(
            TurnRecorded(item, moments, item.id) if isinstance(item, Turn) else MemoryRemembered(item, moments)
        )
        events.append(TextEmbedded(item.id, "", 0, len(moments), pack(vectors[: len(moments)])))
        vectors = vectors[len(moments) :]
    store = TemporaryStore("store", "")
    await store.play(_logged(events))
    if heads:
        reader = Reader(store.state, store.index, embedder, heads, Scale(), "")
        await reader.read([item for item in items if may_hold_facts(item)])
        await store.play(_logged([*reader.outcome.found.values(), *reader.outcome.hushes]))
    return store


def _logged(events: Iterable[Event]) -> list[tuple[int, Envelope]]:
    return [(seq, Envelope(id="", space="store", time=NOW, event=event)) for seq, event in enumerate(events)]


def notes(texts: dict[str, str]) -> list[Item]:
    return [
        Memory(id=id, ref=id, text=text, at=WRITTEN, created=WRITTEN, updated=WRITTEN) for id, text in texts.items()
    ]


async def findings(search: Search, prompt: str) -> Findings:
    state = search.state
    found = await search.run(Question(prompt, NOW, _CANDIDATES, keep=lambda item: may_be_quoted(state, item, None)))
    weighed = candidates(search, found, Current(state, Visibility(state), NOW))
    return Findings(candidates=weighed, by_meaning=found.vector is not None)


async def run_trials(
    request: RunTrials, embedder: Embedder, rerank: Rerank | None, refitted: Linear | None = None
) -> TrialResults:
    heads = fitted().with_vectors(refitted) if refitted else fitted()
    prompts = list(dict.fromkeys(prompt for example in request.stores for prompt in example.prompts))
    known: dict[str, Vectors] = dict(zip(prompts, await embedder.embed_queries(prompts), strict=True))

    async def embed(text: str) -> Vectors:
        await asyncio.sleep(0)  # nothing else in a trial waits, and real requests need their turns
        if text not in known:
            known[text] = await embedder.embed_query(text)
        return known[text]

    searches: list[Search] = []
    cosines: list[float] = []
    for example in request.stores:
        store = await stored(notes(example.notes), embedder, heads)
        searches.append(Search(store.state, store.index, embed, rerank=rerank, heads=heads))
        for prompt in example.prompts:
            cosines += (await store.index.search(store.state.space, await embed(prompt), len(example.notes))).values()
    quantiles = tuple(np.quantile(cosines, LEVELS).round(4).tolist())
    scale = Scale(quantiles, request.reference or quantiles)
    tried = [
        tuple([await findings(replace(search, scale=scale), prompt) for prompt in example.prompts])
        for search, example in zip(searches, request.stores, strict=True)
    ]
    return TrialResults(quantiles, tuple(tried), refitted.pack() if refitted else b"")

"""Trying prompts on invented stores."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from orbitwell_common.events import Envelope, Event
from orbitwell_common.events.memories import MemoryRemembered, TextEmbedded, TurnRecorded
from orbitwell_common.messages.finding import Findings, Rehearse, Rehearsed
from orbitwell_common.models.port import Embedder, Vectors, pack
from orbitwell_common.records import Memory, Turn
from orbitwell_common.text.masked import masked_passages
from orbitwell_common.text.moments import split_moments
from orbitwell_recall.entries import Item
from orbitwell_recall.excerpts import candidates, may_be_quoted
from orbitwell_recall.scale import LEVELS, Scale
from orbitwell_recall.search import Question, Rerank, Search
from orbitwell_recall.stage import Stage

# Any fixed time will do, and makes a calibration repeatable.
NOW = datetime(2026, 1, 15, tzinfo=UTC)
WRITTEN = datetime(2025, 11, 3, tzinfo=UTC)
_CANDIDATES = 4


async def staged(items: Sequence[Item], embedder: Embedder) -> Stage:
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
    stage = Stage("stage", "")
    await stage.play([(seq, Envelope(id="", space="stage", time=NOW, event=event)) for seq, event in enumerate(events)])
    return stage


def notes(texts: dict[str, str]) -> list[Item]:
    return [
        Memory(id=id, ref=id, text=text, at=WRITTEN, created=WRITTEN, updated=WRITTEN) for id, text in texts.items()
    ]


async def findings(search: Search, prompt: str) -> Findings:
    found = await search.run(Question(prompt, NOW, _CANDIDATES, keep=lambda item: may_be_quoted(item, None)))
    return Findings(
        recall_id="", candidates=candidates(search.shelf, found.ranked, NOW), by_meaning=found.vector is not None
    )


async def rehearse(request: Rehearse, embedder: Embedder, rerank: Rerank | None) -> Rehearsed:
    prompts = list(dict.fromkeys(prompt for rehearsal in request.rehearsals for prompt in rehearsal.prompts))
    known: dict[str, Vectors] = dict(zip(prompts, await embedder.embed_queries(prompts), strict=True))

    async def embed(text: str) -> Vectors:
        await asyncio.sleep(0)  # nothing else in a rehearsal waits, and real requests need their turns
        if text not in known:
            known[text] = await embedder.embed_query(text)
        return known[text]

    searches: list[Search] = []
    cosines: list[float] = []
    for rehearsal in request.rehearsals:
        stage = await staged(notes(rehearsal.notes), embedder)
        searches.append(Search(stage.shelf, stage.index, embed, rerank=rerank))
        for prompt in rehearsal.prompts:
            cosines += (await stage.index.search(stage.shelf.space, await embed(prompt), len(rehearsal.notes))).values()
    quantiles = tuple(np.quantile(cosines, LEVELS).round(4).tolist())
    scale = Scale(quantiles, request.reference or quantiles)
    tried = [
        tuple([await findings(replace(search, scale=scale), prompt) for prompt in rehearsal.prompts])
        for search, rehearsal in zip(searches, request.rehearsals, strict=True)
    ]
    return Rehearsed(quantiles, tuple(tried))

"""The reactor that gives each text its vectors. A text is logged first, so an embedder that fails loses nothing."""

import asyncio
from dataclasses import dataclass

from orbitwell_common.events import Event, decode
from orbitwell_common.events.memories import MemoryEdited, MemoryRemembered, TextEmbedded, TurnRecorded
from orbitwell_common.models.port import Embedder, pack
from orbitwell_common.runtime.host import Caused
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.tables import Owed
from orbitwell_common.text.masked import masked_passages
from orbitwell_ingest.state import IngestState, Item

# Moments for one step. It bounds an event's size (512 KiB at 4,096 dimensions) and the wait of a write behind it.
STEP = 64


@dataclass(frozen=True)
class _Work:
    item: Item
    cause: str
    texts: list[str]


def passages(event: Event) -> list[str]:
    """What the embedder reads. It may be someone else's, so it gets no secret."""
    match event:
        case MemoryRemembered(memory, moments):
            return masked_passages(memory.text, moments)
        case TurnRecorded(turn, moments):
            speaker = f"{turn.speaker}: " if turn.speaker else ""
            return [speaker + passage for passage in masked_passages(turn.text, moments)]
        case MemoryEdited(changes=changes, moments=edited) if isinstance(changes.text, str) and edited:
            return masked_passages(changes.text, edited)
    raise TypeError(f"{type(event).__name__} holds no text")


async def embed(node: Node[IngestState], embedder: Embedder, space: str, causes: list[Owed]) -> None:
    work: list[_Work] = []
    room, items = STEP, (await node.store.space(space)).items
    await items.prefetch([items.code(cause.id) for cause in causes])
    for cause in causes:
        item = (await node.store.space(space)).items.get(cause.id)
        if room and item and (body := await node.host.log.get("facts", item.text_seq)):
            envelope = decode(body)
            whole = (
                await asyncio.to_thread(passages, envelope.event) if item.moments > STEP else passages(envelope.event)
            )
            # None is left if another replica has embedded it since the causes were chosen.
            if texts := whole[item.embedded : item.embedded + room]:
                work.append(_Work(item, envelope.id, texts))
                room -= len(texts)
    if not work:
        return
    vectors = await embedder.embed_passages([text for piece in work for text in piece.texts])
    outputs = []
    for piece in work:
        count = len(piece.texts)
        generation = node.host.settings.generation
        outputs.append(TextEmbedded(piece.item.id, generation, piece.item.embedded, count, pack(vectors[:count])))
        vectors = vectors[count:]

    def still_wanted(state: IngestState) -> tuple[list[Caused], None]:
        return [
            Caused(output, piece.cause, (output.generation, output.first))
            for piece, output in zip(work, outputs, strict=True)
            if (now := state.items.get(output.id))
            and (now.text_seq, now.embedded) == (piece.item.text_seq, output.first)
        ], None

    await node.commit(space, still_wanted)

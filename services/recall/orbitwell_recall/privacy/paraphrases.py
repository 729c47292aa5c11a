"""Turns that say a hidden thing in other words, or in another language. That takes the embedder, so it is logged."""

from collections.abc import Sequence

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.models.port import Vectors
from orbitwell_common.text.sameness import Statement, claims, may_paraphrase, statements
from orbitwell_recall.search.steps import Search

# A cosine of the default embedder. Chosen with the shares in `sameness`, on the same pairs.
_SAME = 0.6
# Only the weightiest claims of a long text are looked for, each among the moments that are nearest to it.
_CLAIMS, _NEAREST = 4, 12


async def paraphrases(search: Search, text: str) -> set[str]:
    """Raises Unavailable if the embedder is down."""
    state, found = search.state, set[str]()

    async def embedded(sentence: str) -> Vectors:
        if (vector := await search.embed(sentence)) is None:
            raise Unavailable("The embedder did not answer.")
        return vector

    for claim in sorted(claims(text[:4000]), key=lambda each: -each.weight)[: _CLAIMS if len(state.turns) else 0]:
        vector = await embedded(claim.text)
        nearest = await search.index.search(state.space, vector, _NEAREST)
        await state.fetch(state.owners.codes(nearest))
        for id, said in _sentences(search, list(nearest)):
            if (
                id not in found
                and may_paraphrase(claim, said)
                and search.scale(vector @ await embedded(said.text)) >= _SAME
            ):
                found.add(id)
    return found


def _sentences(search: Search, keys: Sequence[int]) -> list[tuple[str, Statement]]:
    state = search.state
    moments = ((entry, moment) for entry, moment in state.owners.moments(keys) if entry.id in state.turns)
    return [
        (entry.id, said)
        for entry, moment in moments
        for said in statements(state.turns[entry.id].text[slice(*entry.moments[moment])])
    ]

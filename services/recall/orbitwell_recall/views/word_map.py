"""The word map: which words often occur with which. It is worked out when asked for, and never stored."""

from collections import Counter

from orbitwell_common.messages.reads import Neighbour
from orbitwell_common.text.terms import TOKEN, fold, stem, term_id, terms
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.search.candidates import idf

# The map reads this many of the moments that hold the words, and this many of the rarest terms of each.
_MOMENTS, _TERMS = 30, 16


async def neighbours(state: RecallState, words: str, limit: int) -> list[Neighbour]:
    own = set(terms(words))
    keys = await state.text.search({term_id(term): 1.0 for term in own}, _MOMENTS)
    await state.fetch(state.owners.codes(keys))
    texts = [state.item(entry.id).text[slice(*entry.moments[moment])] for entry, moment in state.owners.moments(keys)]
    others = [set(terms(text)) - own for text in texts]
    every = sorted(set().union(*others))
    held = dict(zip(every, await state.text.frequencies([term_id(term) for term in every]), strict=True))
    rarity = {term: idf(count, len(state.owners)) for term, count in held.items()}
    together = Counter(term for each in others for term in sorted(each, key=lambda t: (-rarity[t], t))[:_TERMS])
    spelt = {stem(word): word for text in texts for _, word, _ in TOKEN.findall(fold(text)) if word}
    best = sorted(together, key=lambda term: (-together[term] * rarity[term], term))[:limit]
    return [Neighbour(spelt.get(term, term), together[term], held[term]) for term in best]

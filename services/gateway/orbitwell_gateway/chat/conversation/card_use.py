"""Whether a reply visibly drew on a card."""

from collections.abc import Mapping

from orbitwell_common.gist.keywords import names_and_things
from orbitwell_common.text.sentences import sentences
from orbitwell_common.text.terms import HAN, terms

# Of what one sentence of the card adds to the conversation. A reply on the same topic shares a word or so by chance.
_SHARE = 0.4


def drawn_on(cards: Mapping[str, str], said: str, reply: str) -> tuple[str, ...]:
    """The ids of the cards whose words are in the reply. Words that the user has `said` show nothing."""
    known, replied = words(said), words(reply)

    def shows(sentence: str) -> bool:
        own = words(sentence)
        new = own - known
        # One word is enough only if it is what the sentence says about the user's subject, such as a name.
        least = 2 if own.isdisjoint(known) else 1
        return len(new & replied) >= max(least, _SHARE * len(new))

    return tuple(id for id, text in cards.items() if any(map(shows, sentences(text))))


def named_in(cards: Mapping[str, str], said: str, reply: str) -> tuple[str, ...]:
    """The ids of the cards of which the reply has a single name or thing. One word can give a diagnosis away."""
    new = words(reply) - words(said)
    return tuple(id for id, text in cards.items() if any(new & words(word) for word in names_and_things(text)))


def words(text: str) -> set[str]:
    return {term for term in terms(text) if not HAN.fullmatch(term)}

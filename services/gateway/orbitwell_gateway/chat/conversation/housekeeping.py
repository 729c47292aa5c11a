"""Recognising the calls that a client makes for itself: titles, tags, summaries and suggested replies."""

import re
from collections.abc import Collection

from orbitwell_common.text.lists import word_list
from orbitwell_common.text.terms import fold
from orbitwell_gateway.chat.conversation.history import History

# An instruction stands before or after the transcript that it concerns.
_EDGE = 500
# A character card or an agent's rules may mention titles too, and are longer.
_SHORT_SYSTEM = 1200

_TITLE, _CHORE = (re.compile("|".join(word_list(__package__, key))) for key in ("title", "chore"))


def is_housekeeping(history: History, phrases: Collection[str]) -> bool:
    def is_chore(text: str) -> bool:
        return bool(_CHORE.search(text)) or any(fold(phrase) in text for phrase in phrases)

    # SillyTavern puts its own request after the chat, in a message that is no turn of the user's.
    last = history.messages[-1] if history.messages else None
    is_turn = bool(history.turns) and history.turns[-1].index == len(history.messages) - 1
    if last and not is_turn and last.role in ("system", "user") and is_chore(_edges(last.text)):
        return True
    if not history.turns:
        return False
    prompt = _edges(history.turns[-1].text)
    if _TITLE.search(prompt) or is_chore(prompt):
        return True
    system = "\n".join(message.text for message in history.messages if message.role == "system")
    return len(history.turns) == 1 and len(system) <= _SHORT_SYSTEM and bool(_TITLE.search(fold(system)))


def _edges(text: str) -> str:
    return fold(text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]}\n{text[-_EDGE:]}")

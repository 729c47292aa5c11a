"""Recognising the calls that a client makes for itself: titles, tags, summaries and suggested replies."""

import re
from collections.abc import Iterable

from orbitwell_common.text.lists import word_list
from orbitwell_common.text.terms import fold
from orbitwell_gateway.chat.conversation.history import History

# An instruction stands before or after the transcript that it concerns.
_EDGE = 500
# A character card or an agent's rules may mention titles too, and are longer.
_SHORT_SYSTEM = 1200

_TITLE, _CHORE = (re.compile("|".join(word_list(__package__, key))) for key in ("title", "chore"))


def is_housekeeping(history: History, phrases: Iterable[str]) -> bool:
    if not history.turns:
        return False
    text = history.turns[-1].text
    prompt = fold(text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]}\n{text[-_EDGE:]}")
    if _TITLE.search(prompt) or _CHORE.search(prompt) or any(fold(phrase) in prompt for phrase in phrases):
        return True
    system = "\n".join(message.text for message in history.messages if message.role == "system")
    return len(history.turns) == 1 and len(system) <= _SHORT_SYSTEM and bool(_TITLE.search(fold(system)))

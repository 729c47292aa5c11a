"""Keeping secrets out of replies whose prompts are not in the same request, and so are out of the instance's sight."""

from collections import deque
from collections.abc import Iterable, Iterator

from cachetools import LRUCache
from msgspec.structs import replace

from orbitwell_common.messages.writes import NewTurn
from orbitwell_common.text import secrets
from orbitwell_common.text.screen import Screen
from orbitwell_importing.items import Item, LeftOut, TurnItem

PRIVATE = "turns that are private from start to end"
# The rows of a table may go back and forth between conversations.
_OPEN_CONVERSATIONS, _PROMPTS = 64, 8


def screened(items: Iterable[Item]) -> Iterator[Item]:
    """Each reply also gets its prompt, to be sent with it. Only a conversation that holds a secret needs a screen."""
    screens: dict[str, Screen] = {}
    latest: LRUCache[str, deque[NewTurn]] = LRUCache(_OPEN_CONVERSATIONS)
    for item in items:
        if not isinstance(item, TurnItem):
            yield item
            continue
        prompts = latest.setdefault(item.conversation, deque(maxlen=_PROMPTS))
        screen = screens.get(item.conversation)
        if item.turn.role == "user":
            prompts.append(item.turn)
            if screen:
                screen.said(item.turn.text)
            elif secrets.find(item.turn.text):
                screens[item.conversation] = screen = Screen()
                for prompt in prompts:
                    screen.said(prompt.text)
            yield item
        elif (text := screen.replied(item.turn.text) if screen else item.turn.text).strip():
            turn = item.turn if text == item.turn.text else replace(item.turn, text=text)
            yield replace(item, turn=turn, prompt=prompts[-1] if prompts else None)
        else:
            yield LeftOut(PRIVATE, item.place)

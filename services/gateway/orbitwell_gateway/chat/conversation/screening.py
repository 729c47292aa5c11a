"""What may be kept of a conversation: no secret and nothing private, in whichever message it first stood."""

import hashlib
import re
from threading import Lock

from cachetools import LRUCache, cached

from orbitwell_common.text.screen import Screen
from orbitwell_common.text.secrets import find, mask
from orbitwell_common.text.secrets.nearby import lone_password

_JUDGED_TEXTS = 50_000
_CLOSED = re.compile(r"(?is).*</private\s*>")
_OPENING = re.compile(r"(?i)<private")


@cached(LRUCache(_JUDGED_TEXTS), key=lambda text: hashlib.blake2b(text.encode(), digest_size=16).digest(), lock=Lock())
def is_clean(text: str) -> bool:
    """Clients resend their history, so each text is searched once."""
    return not find(text) and not lone_password(text)


class Screens:
    """One conversation, read in order. Until something has to be hidden, it costs a hash of each text."""

    def __init__(self) -> None:
        self._speech = Screen()
        self._rest = Screen()
        """Apart, so that a private word does not count as said openly because a reply or a tool repeats it."""
        self._unread: list[str] = []

    @property
    def tainted(self) -> bool:
        return self._speech.tainted or self._rest.tainted

    def said(self, text: str) -> str:
        """The user's own words, as they may be kept."""
        if not self._speech.tainted and is_clean(text):
            self._unread.append(text)
            return text
        return self._caught_up().said(text).strip()

    def withhold(self, text: str) -> None:
        self._caught_up().withhold(text)

    def saw(self, text: str) -> None:
        """Learn from instructions, attachments, tools and replies. There, a tag that is not closed is only named."""
        if not is_clean(text):
            end = closed.end() if (closed := _CLOSED.match(text)) else 0
            self._rest.said(text[:end] + _OPENING.sub("", text[end:]))

    def replied(self, text: str) -> str:
        """Anything but the user's own words, as it may be kept."""
        if not self.tainted:
            return text if is_clean(text) else mask(text).strip()
        for screen in (self._speech, self._rest):
            text = screen.replied(text) if screen.tainted else text
        return text.strip()

    def _caught_up(self) -> Screen:
        for text in self._unread:
            self._speech.said(text)
        self._unread.clear()
        return self._speech

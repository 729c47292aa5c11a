"""Keeping what was masked in a user's turn out of the replies that repeat it."""

import re

from orbitwell_common.text.secrets import MASK, mask, replacements
from orbitwell_common.text.terms import terms


class Screen:
    """One conversation, read in order."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._private: set[str] = set()
        self._public: set[str] = set()

    @property
    def tainted(self) -> bool:
        return bool(self._values or self._private)

    def said(self, text: str) -> str:
        """A user's turn, cleaned and learned from."""
        for start, end, put in replacements(text):
            if put:
                self._values.add(text[start:end])
            else:
                self.withhold(re.sub(r"(?i)</?private>", " ", text[start:end]))
        self._public.update(terms(cleaned := mask(text)))
        return cleaned

    def withhold(self, text: str) -> None:
        """Treat all of it as private."""
        self._private.update(terms(text))

    def replied(self, text: str) -> str:
        """A reply, cleaned also of what it repeats."""
        text = mask(text)
        for value in self._values:
            text = text.replace(value, MASK)
        if telling := self._private - self._public:
            parts = re.split(r"(?<=[.!?] )|(?<=[\n。！？])", text)
            text = "".join(part for part in parts if telling.isdisjoint(terms(part))).strip()
        return text

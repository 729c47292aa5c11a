"""Keeping what was masked in a user's turn out of the later turns that repeat it."""

import re
from urllib.parse import quote, unquote

from orbitwell_common.text.secrets import MASK, mask, narrowed, replacements
from orbitwell_common.text.secrets.nearby import lone_password
from orbitwell_common.text.secrets.private import TAG
from orbitwell_common.text.terms import terms

_SENTENCE_END = re.compile(r"(?<=[.!?] )|(?<=[\n。！？])")
_KEY_LINE = re.compile(r"[\w+/=-]{16,}")
# Values are looked up by how they begin, so that a reply is read once however many there are.
_BEGINNING = 3
_LONGEST_VALUE = 200


class Screen:
    """One conversation, read in order."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._lengths: dict[str, set[int]] = {}
        self._private: set[str] = set()
        self._public: set[str] = set()

    @property
    def tainted(self) -> bool:
        return bool(self._values or self._private)

    def said(self, text: str) -> str:
        """A user's turn, cleaned and learned from."""
        if alone := lone_password(text):
            self._learn(alone)
        found = replacements(text)
        for start, end, put in found:
            if put:
                self._learn(narrowed(text[start:end]))
            else:
                self.withhold(TAG.sub(" ", narrowed(text[start:end])))
        cleaned = self.without_values(mask(text) if found else text, words_too=False)
        self._public.update(terms(cleaned))
        return cleaned

    def withhold(self, text: str) -> None:
        """Treat all of it as private."""
        self._private.update(terms(text))

    def replied(self, text: str) -> str:
        """A reply, also without the secrets that it repeats, and the sentences with a word said only in private."""
        text = self.without_values(mask(text))
        if not self._private:
            return text
        return "".join(
            sentence
            for sentence in _SENTENCE_END.split(text)
            if not any(term in self._private and term not in self._public for term in terms(sentence))
        ).strip()

    def _learn(self, value: str) -> None:
        """With the forms in which a model writes it back: in a URL or out of one, and a number without its gaps."""
        if len(value) > _LONGEST_VALUE:
            lines = _KEY_LINE.findall(value)
            forms = {line[at : at + _LONGEST_VALUE] for line in lines for at in range(0, len(line), _LONGEST_VALUE)}
        else:
            forms = {value, unquote(value), quote(value, safe="", errors="replace")}
            if re.fullmatch(r"[\d -]+", value):
                forms |= {re.sub("[ -]", gap, value) for gap in ("", " ", "-")}
        for form in forms:
            if len(form) >= _BEGINNING:
                self._values.add(form)
                self._lengths.setdefault(form[:_BEGINNING], set()).add(len(form))

    def without_values(self, text: str, *, words_too: bool = True) -> str:
        if not self._values:
            return text
        narrow, pieces, done = narrowed(text).replace(MASK, "\0" * len(MASK)), [], 0
        for at in range(len(narrow)):
            if at >= done and (lengths := self._lengths.get(narrow[at : at + _BEGINNING])):
                ends = [at + length for length in lengths if self._is_value(narrow, at, at + length, words_too)]
                if ends:
                    pieces += [text[done:at], MASK]
                    done = max(ends)
        return "".join([*pieces, text[done:]])

    def _is_value(self, text: str, start: int, end: int, words_too: bool) -> bool:
        """A plain word or a number counts only by itself, and a word not if the user also uses it as a word."""
        if end > len(text) or (value := text[start:end]) not in self._values:
            return False
        if not (value.isascii() and (value.isalpha() or value.isdigit())) or len(value) >= 12:
            return True
        if re.search("[A-Za-z0-9]", text[start - 1 : start] + text[end : end + 1]):
            return False
        return value.isdigit() or (words_too and not self._public.issuperset(terms(value)))

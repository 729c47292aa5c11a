"""Telling what a person said from what clients, and Orbitwell, put around it or send in the person's role.

The chat gateway, the hooks and the importer all ask here. Hooks run on every prompt, so this imports only `re`, and a
pattern is compiled only for a text that may need it. In doubt, words count as the person's.
"""

import re

from orbitwell_speech import templates
from orbitwell_speech.elements import added, without

USER_LABEL = "[The user's own words follow.]"


def spoken(text: str) -> str:
    """What the person typed. It is empty if a client, a tool or another agent wrote all of it."""
    wrappers = added(text)
    words = templates.without_templates(text, wrappers)
    if wrappers:
        words = words.replace(USER_LABEL, "")
    return _still_private(words.strip(), text)


def answered(text: str) -> str:
    """What a model replied, without the reasoning that some put in front, or any block that it repeated."""
    reply = re.sub(r"(?s)\A\s*<(think|thinking)>.*?</\1>", "", text) if "</think" in text else text
    return _still_private(without(reply, added(reply)).replace(USER_LABEL, "").strip(), text)


def _still_private(kept: str, whole: str) -> str:
    """A private passage may have opened in what was taken out. It then counts from the last that was closed."""
    if len(kept) == len(whole) or "</" not in kept or not re.search(r"(?i)<private[\s>]", whole):
        return kept
    pieces = re.split(r"(?i)(</?private(?:\s[^<>]{0,200})?>)", kept)
    for index in range(1, len(pieces), 2):
        if pieces[index][1] == "/" and (index == 1 or pieces[index - 2][1] == "/"):
            pieces[index - 1] = f"<private>{pieces[index - 1]}"
    return "".join(pieces)

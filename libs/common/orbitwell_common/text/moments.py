"""Splitting a long text into moments, each short enough for the embedder to read whole."""

import regex

from orbitwell_common.domain.records import Span
from orbitwell_common.text.secrets import mask, without_private

# In UTF-8 bytes, which track model tokens across scripts far better than characters do: about 130 tokens.
MOMENT_BYTES = 560

# Where to cut, best first: before a heading, between paragraphs, sentences, clauses, words.
_CUTS = [
    regex.compile(pattern, regex.REVERSE)
    for pattern in (
        r"\n(?=#{1,6} )",
        r"\n\s*\n",
        r"[.!?][\"')”’]*\s|[。！？][」』”）]*|\n",
        r"[,;:]\s|[、，；：]",
        r"\s",
    )
]
_INK = regex.compile(r"[^\s\x1c-\x1f]")


# At each end of a prompt: enough to see the whole of a private key that reaches into what is kept.
_MASKED_CHARACTERS = 8000


def split_moments(text: str) -> tuple[Span, ...]:
    """Spans in order that between them hold every character but white space."""
    spans: list[Span] = []
    end = 0
    while ink := _INK.search(text, end):
        start = ink.start()
        end = start + len(clip(text[start : start + MOMENT_BYTES], MOMENT_BYTES))
        if _INK.search(text, end):
            # A cut in the first third would leave a scrap with too little meaning.
            cuts = (cut.search(text, start + (end - start) // 3, end + 8) for cut in _CUTS)
            end = next((cut.end() for cut in cuts if cut), end)
        spans.append((start, start + len(text[start:end].rstrip())))
    return tuple(spans)


def clip(text: str, size: int) -> str:
    """The longest start of `text` that fits in `size` bytes."""
    return text.encode()[:size].decode(errors="ignore")


def reduce_query(text: str, size: int = 1600) -> str:
    """What is searched for and logged of a prompt, with its secrets masked.

    Of a long one that is the start and the end: people put the question before or after what they paste.
    """
    if len(text) > 2 * _MASKED_CHARACTERS:
        text = without_private(text)
    if len(text) > 2 * _MASKED_CHARACTERS:
        text = f"{text[:_MASKED_CHARACTERS]}\n{text[-_MASKED_CHARACTERS:]}"
    raw = mask(text).strip().encode()
    if len(raw) <= size:
        return raw.decode()
    return f"{raw[: size // 2].decode(errors='ignore')}\n{raw[-size // 2 :].decode(errors='ignore')}"

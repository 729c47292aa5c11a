"""Token counts, which each provider words in its own way."""

from typing import NamedTuple

from orbitwell_gateway.chat.protocols.base import Json

# Scripts outside ASCII take about a token for each character, and English one for every four.
_ASCII_PER_TOKEN = 4


class Counts(NamedTuple):
    """`prompt` is all of the input: `cached` and `written`, the tokens read from and put into a cache, are in it."""

    prompt: int
    completion: int
    cached: int
    written: int


def counts(usage: Json | None) -> Counts:
    def number(*path: str) -> int:
        value: object = usage
        for name in path:
            value = value.get(name) if isinstance(value, dict) else None
        return value if isinstance(value, int) and 0 <= value < 2**53 else 0

    read, written = number("cache_read_input_tokens"), number("cache_creation_input_tokens")
    cached = number("prompt_tokens_details", "cached_tokens") or number("input_tokens_details", "cached_tokens")
    return Counts(
        number("prompt_tokens") or number("input_tokens") + read + written,
        number("completion_tokens") or number("output_tokens"),
        cached or read or number("prompt_cache_hit_tokens"),
        written,
    )


def for_completions(usage: Json | None) -> Json:
    prompt, completion, cached, _ = counts(usage)
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
        "prompt_tokens_details": {"cached_tokens": cached},
    }


def for_messages(usage: Json | None) -> Json:
    prompt, completion, cached, written = counts(usage)
    return {
        "input_tokens": max(0, prompt - cached - written),
        "output_tokens": completion,
        "cache_read_input_tokens": cached,
        "cache_creation_input_tokens": written,
    }


def estimate_tokens(text: str) -> int:
    narrow = len(text) if text.isascii() else len(text.encode("ascii", "ignore"))
    return len(text) - narrow + -(-narrow // _ASCII_PER_TOKEN)

"""Masking secrets in data of any shape, such as events that are older than the rules that keep secrets out."""

import asyncio
from typing import Any

from orbitwell_common.text.secrets import find, mask, without_private


def masked(value: Any) -> Any:
    """Every text in plain data, whose depth the limit on nesting bounds. It may take long, so run it in a thread."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {masked(name): masked(each) for name, each in value.items()}
    return [masked(each) for each in value] if isinstance(value, list | tuple) else value


async def holds_secret(text: str) -> bool:
    return await asyncio.to_thread(lambda: bool(find(without_private(text))))

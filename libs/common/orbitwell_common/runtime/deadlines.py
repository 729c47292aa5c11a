"""A deadline that holds even for work that ignores being cancelled, as the NATS client can."""

import asyncio
from typing import Any


async def wait_or_abandon(task: asyncio.Future[Any], seconds: float) -> None:
    """If the task is not done after this, it has been cancelled, and nobody need hear how it ends."""
    try:
        await asyncio.wait([task], timeout=seconds)
    finally:
        task.cancel()
        task.add_done_callback(lambda late: late.cancelled() or late.exception())

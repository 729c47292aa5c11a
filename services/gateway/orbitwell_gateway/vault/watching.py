"""Hearing of changes in a folder that may itself vanish and come back."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from pathlib import Path

import structlog
import watchfiles

from orbitwell_gateway.vault.folder import Signature, signature

logger = structlog.get_logger()

_GLANCE_MILLISECONDS = 400
_REST_SECONDS = 60


async def changes(root: Path, marker: Path) -> AsyncGenerator[set[Path] | None]:
    """The paths that changed, or None when anything may have.

    A watch does not outlive its folder, so a new one begins whenever the file `marker` in it is another.
    """
    logging.getLogger("watchfiles").setLevel(logging.ERROR)  # it would name files, and their names are private
    while True:
        yield None
        while (watched := await asyncio.to_thread(_signature, marker)) is None:  # noqa: ASYNC110
            await asyncio.sleep(_GLANCE_MILLISECONDS / 1000)
        reports = watchfiles.awatch(
            root,
            watch_filter=None,
            debounce=_GLANCE_MILLISECONDS,
            rust_timeout=_GLANCE_MILLISECONDS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        try:
            async with aclosing(reports):
                await anext(reports)
                yield None  # for what happened before the watch began
                async for changed in reports:
                    if await asyncio.to_thread(_signature, marker) != watched:
                        break
                    yield {Path(path) for _, path in changed}
        except (OSError, RuntimeError, ExceptionGroup) as error:
            if await asyncio.to_thread(_signature, marker) == watched:
                logger.warning("the vault cannot be watched, and is scanned instead", cause=type(error).__name__)
                await asyncio.sleep(_REST_SECONDS)


def _signature(marker: Path) -> Signature | None:
    with suppress(OSError):
        return signature(marker)
    return None

"""Following the embedder through what an import has left for it."""

import asyncio
import shlex
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from typer import Exit

from orbitwell_cli.output import INTERRUPTED, counted, progress
from orbitwell_common.domain.errors import Forbidden, Unavailable
from orbitwell_common.messages.indexing import GetIndexing

if TYPE_CHECKING:
    from orbitwell_importing.asking import Ask

_LOOK_SECONDS = 0.5
# An embedder or an instance that fails for this long is not waited for.
_PATIENCE_SECONDS = 15.0


def follow(ask: "Ask", space: str, *, wait: bool) -> None:
    """All goes to standard error. Nothing depends on the wait, so no way of ending it is a failure."""
    try:
        _tell(asyncio.run(_followed(ask, space, wait=wait)))
    except KeyboardInterrupt:
        _tell(f"Nothing is lost. {_goes_on(space)}")
        raise Exit(INTERRUPTED) from None
    except Forbidden:
        _tell("It is being indexed. A token that may only write cannot see how far that is.")
    except Unavailable as error:
        _tell(f"It is stored, and will be indexed once the instance can. {error}")


def _goes_on(space: str) -> str:
    command = shlex.join(["orbitwell", "status", *("--space", space) * (space != "default")])
    return f"The instance goes on by itself, and `{command}` shows how far it is."


def _tell(news: str) -> None:
    print(news, file=sys.stderr, flush=True)


async def _followed(ask: "Ask", space: str, *, wait: bool) -> str:
    if total := (await ask(space, GetIndexing())).unembedded:
        _tell(f"Everything can be found by its words. {counted(total, 'text')} cannot be found by meaning yet.")
        if not wait:
            return _goes_on(space)
        _tell("Waiting for the embedder. You can leave with Ctrl-C, and lose nothing.")
        with progress("Embedding") as show:
            if problem := await _until_embedded(ask, space, total, show):
                return f"The embedder is not getting on: {problem} Nothing is lost. {_goes_on(space)}"
    return "Everything can be found by its words and by its meaning."


async def _until_embedded(ask: "Ask", space: str, total: int, show: Callable[[str, int, int], None]) -> str | None:
    """Gives the problem that it gave up at."""
    left, working = total, time.monotonic()
    while left:
        show(f"{counted(left, 'text')} to embed", total - left, total)
        await asyncio.sleep(_LOOK_SECONDS)
        try:
            now = await ask(space, GetIndexing())
            problem = now.problem if now.unembedded >= left else None
            left, total = now.unembedded, max(total, now.unembedded)
        except Unavailable as error:
            problem = str(error)
        if problem is None:
            working = time.monotonic()
        elif time.monotonic() - working > _PATIENCE_SECONDS:
            return problem
    return None

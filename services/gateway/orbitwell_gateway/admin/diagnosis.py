"""Trying what the instance depends on: its embedder and its chat providers."""

import asyncio

from orbitwell_common.domain.errors import OrbitwellError
from orbitwell_common.messages.diagnosis import Diagnosis, GetDiagnosis
from orbitwell_common.messages.field import Appraise
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.chat.config import Upstream
from orbitwell_gateway.chat.proxy import Proxy

_PATIENCE_SECONDS = 8


async def diagnose(host: Host, proxy: Proxy, space: str, _request: GetDiagnosis) -> Diagnosis:
    upstreams = proxy.settings.current.upstreams
    embedder, *problems = await asyncio.gather(_embedder(host, space), *(_upstream(proxy, each) for each in upstreams))
    return Diagnosis(
        embedder=host.settings.embedder,
        embedder_problem=embedder,
        upstreams={upstream.name: problem for upstream, problem in zip(upstreams, problems, strict=True)},
        omissions=dict(proxy.outbox.omissions),
    )


async def _embedder(host: Host, space: str) -> str | None:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            appraised = await host.bus.ask(space, Appraise("is the embedder working", ()))
    except (OrbitwellError, TimeoutError) as error:
        return str(error) or f"It was silent for {_PATIENCE_SECONDS} s."
    return None if appraised.embedding else "It gives no vector, so recall goes by words alone."


async def _upstream(proxy: Proxy, upstream: Upstream) -> str | None:
    try:
        async with (
            asyncio.timeout(_PATIENCE_SECONDS),
            proxy.providers.call(proxy.settings.current, upstream, "models", None, {}) as answer,
        ):
            status = answer.response.status_code
    except (OrbitwellError, TimeoutError) as error:
        return str(error) or f"It was silent for {_PATIENCE_SECONDS} s."
    if status in (401, 403):
        return f"It refuses the key (status {status})."
    # Not every provider has such a list.
    return None if status in (200, 404, 405, 501) else f"It answers with status {status}."

"""Calling providers: choosing the upstream for a model, and trying its keys in turn."""

import re
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx
import structlog

from orbitwell_common.domain.errors import Malformed, OrbitwellError, Unavailable
from orbitwell_common.telemetry import metrics
from orbitwell_gateway.chat.config import ChatConfig, Upstream
from orbitwell_gateway.chat.keys import KeyRing

logger = structlog.get_logger()

REPLY_BYTES = 64 * 1024 * 1024
_CONNECT_SECONDS = 10.0
_RESTS_THE_KEY = frozenset({401, 403, 429, 500, 502, 503, 504})
# The first letter of `data`, `event`, `id` or `retry`, or a comment: a first chunk may hold no more.
_EVENT_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*[deir:]")
_PASSED_ON = {"anthropic": ("anthropic-",), "openai": ("openai-beta",)}


class UpstreamError(OrbitwellError):
    code, status = "upstream_error", 502


def require_upstreams(config: ChatConfig) -> None:
    if not config.upstreams:
        raise Unavailable(
            "No chat provider is set. Choose one under Set-up in the dashboard, or set ORBITWELL_UPSTREAM_URL."
        )


def choose(config: ChatConfig, model: object) -> tuple[Upstream, str]:
    """The upstream that serves a public name, and the provider's name for it."""
    require_upstreams(config)
    model = model or next((upstream.default_model for upstream in config.upstreams if upstream.default_model), None)
    if not isinstance(model, str) or len(model) > 256:
        raise Malformed("`model` must be the name of a model. GET /v1/models lists them.")
    for upstream in config.upstreams:
        if name := upstream.model_map.get(model):
            return upstream, name
    if len(config.upstreams) > 1:
        raise Malformed(f"No upstream lists the model {model!r}. GET /v1/models lists those that are served.")
    return config.upstreams[0], model


@dataclass
class Answer:
    """A provider's response, once the first of its body has come."""

    upstream: Upstream
    response: httpx.Response
    _chunks: AsyncIterator[bytes]
    _first: bytes | None

    @property
    def is_whole(self) -> bool:
        """Some providers answer a request for a stream with a whole reply, or with an error that they call 200."""
        labelled = "event-stream" in self.response.headers.get("content-type", "")
        return not labelled and not _EVENT_START.match(self._first or b"")

    async def next_chunk(self) -> bytes | None:
        if (first := self._first) is not None:
            self._first = None
            return first
        try:
            return await anext(self._chunks, None)
        except httpx.HTTPError as error:
            raise _failure(self.upstream, error, "broke off its reply") from None

    async def read(self) -> bytes:
        body = bytearray()
        while (chunk := await self.next_chunk()) is not None:
            body += chunk
            if len(body) > REPLY_BYTES:
                raise UpstreamError(f"The provider's reply is over the limit of {REPLY_BYTES >> 20} MiB.")
        return bytes(body)


class Providers:
    def __init__(self) -> None:
        self._keys = KeyRing()
        self._http: httpx.AsyncClient | None = None

    @asynccontextmanager
    async def call(
        self, config: ChatConfig, upstream: Upstream, path: str, body: bytes | None, from_client: Mapping[str, str]
    ) -> AsyncIterator[Answer]:
        """The first answer that does not rest its key, or else the last. Leaving the block closes the connection."""
        keys = self._keys.in_order(upstream, config.key_cooldown_seconds)
        for tried, (variable, key) in enumerate(keys, 1):
            response, started = None, time.monotonic()
            try:
                try:
                    response = await self._client().send(_request(upstream, path, body, from_client, key), stream=True)
                    chunks = response.aiter_bytes()
                    answer = Answer(upstream, response, chunks, await anext(chunks, None))
                except httpx.HTTPError as error:
                    self._rest(upstream, variable, type(error).__name__)
                    if tried == len(keys):
                        raise _failure(upstream, error, "cannot be reached") from None
                    continue
                if body is not None:
                    metrics.PROVIDER_SECONDS.labels(upstream.name).observe(time.monotonic() - started)
                if response.status_code not in _RESTS_THE_KEY:
                    self._keys.wake(upstream, variable)
                elif body is not None:  # a key that may chat need not be allowed to list models
                    self._rest(upstream, variable, str(response.status_code))
                if response.status_code not in _RESTS_THE_KEY or tried == len(keys):
                    yield answer
                    return
            finally:
                if response:
                    await response.aclose()

    def _rest(self, upstream: Upstream, variable: str, cause: str) -> None:
        self._keys.rest(upstream, variable)
        metrics.KEYS_RESTED.labels(upstream.name).inc()
        logger.warning("provider call failed", upstream=upstream.name, key_variable=variable, cause=cause)

    def _client(self) -> httpx.AsyncClient:
        """Made on first use, so that a bad proxy variable stops chats and nothing else."""
        if self._http is None:
            try:
                self._http = httpx.AsyncClient(
                    limits=httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=30),
                    mounts={f"all://{host}": None for host in ("127.0.0.1", "localhost", "[::1]")},
                )
            except (ImportError, ValueError, OSError, httpx.InvalidURL):
                raise Unavailable(
                    "The gateway's proxy or certificate variables cannot be used. Check HTTPS_PROXY, ALL_PROXY and "
                    "SSL_CERT_FILE; a SOCKS proxy needs `pip install socksio`."
                ) from None
        return self._http

    async def aclose(self) -> None:
        if self._http:
            await self._http.aclose()


def _request(
    upstream: Upstream, path: str, body: bytes | None, from_client: Mapping[str, str], key: str
) -> httpx.Request:
    headers = {"content-type": "application/json", "user-agent": "orbitwell"}
    passed = {
        name: value
        for name, value in from_client.items()
        if name.startswith(_PASSED_ON[upstream.protocol]) and value.isascii()
    }
    if upstream.protocol == "anthropic":
        headers |= {"anthropic-version": upstream.anthropic_version} | passed | ({"x-api-key": key} if key else {})
        if upstream.anthropic_beta:
            betas = f"{passed.get('anthropic-beta', '')},{upstream.anthropic_beta}".split(",")
            headers["anthropic-beta"] = ",".join(dict.fromkeys(filter(None, map(str.strip, betas))))
    else:
        headers |= passed | ({"authorization": f"Bearer {key}"} if key else {})
    timeout = httpx.Timeout(upstream.timeout_seconds, connect=min(_CONNECT_SECONDS, upstream.timeout_seconds))
    url = f"{upstream.base_url.rstrip('/')}/{path}"
    method = "GET" if body is None else "POST"
    return httpx.Request(method, url, headers=headers, content=body, extensions={"timeout": timeout.as_dict()})


def _failure(upstream: Upstream, error: httpx.HTTPError, what: str) -> UpstreamError:
    if isinstance(error, httpx.ReadTimeout):
        what = f"was silent for {upstream.timeout_seconds:g} s"
    return UpstreamError(f"The upstream {upstream.name!r} {what} ({type(error).__name__}). Check it and try again.")

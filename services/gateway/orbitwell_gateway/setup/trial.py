"""Asking a provider for its models, and telling what is wrong if it gives none."""

import asyncio
import dataclasses
import re
import ssl

import httpx
import msgspec

from orbitwell_common.kv.provider import StoredProvider
from orbitwell_gateway.chat import models
from orbitwell_gateway.chat.config import ChatConfig, StoredUpstream
from orbitwell_gateway.chat.keys import redacted
from orbitwell_gateway.chat.protocols.base import error_message
from orbitwell_gateway.chat.providers import Providers, UpstreamError
from orbitwell_gateway.setup.messages import Finding, ProviderTrial
from orbitwell_gateway.setup.presets import PRESETS

_PATIENCE_SECONDS = 15
_DETAIL_CHARACTERS = 300
# Gemini answers a wrong key with 400, and a lacking one with 400 or 404.
_ABOUT_THE_KEY = re.compile(rb"api[ _-]?key|authorization header", re.IGNORECASE)


async def try_out(providers: Providers, provider: StoredProvider) -> ProviderTrial:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            trial = await _list(providers, provider)
            if trial.finding == "no_list" and not provider.base_url.endswith("/v1"):
                # Nobody has entered the key for this address, so it is asked without.
                longer = dataclasses.replace(provider, base_url=f"{provider.base_url}/v1", key=None)
                if (await _list(providers, longer)).finding in ("works", "no_models", "key_needed"):
                    return ProviderTrial("needs_v1", detail=longer.base_url)
            return trial
    except TimeoutError:
        return ProviderTrial("silent")
    except UpstreamError as error:
        return ProviderTrial(_why_unreached(error))


async def _list(providers: Providers, provider: StoredProvider) -> ProviderTrial:
    upstream, preset = StoredUpstream.of(provider), PRESETS.get(provider.preset)
    response, raw = await _get(providers, upstream, models.path_of(upstream))
    if response.is_success and preset and preset.key_check:
        checked, said = await _get(providers, upstream, preset.key_check)
        if checked.status_code == 401:
            response, raw = checked, said
    if response.is_redirect:
        return ProviderTrial("redirected")
    if response.is_success:
        names = models.names_in(raw)
        return ProviderTrial("no_list" if names is None else "works" if names else "no_models", tuple(names or ()))
    status = response.status_code
    if status == 401 or (status in (400, 403, 404) and _ABOUT_THE_KEY.search(raw)):
        # Its words are left out, since they often quote the ends of the key.
        return ProviderTrial("key_refused" if provider.key else "key_needed")
    return (
        ProviderTrial("no_list") if status in models.UNLISTED else ProviderTrial("refused", detail=_said(status, raw))
    )


async def _get(providers: Providers, upstream: StoredUpstream, path: str) -> tuple[httpx.Response, bytes]:
    async with providers.call(ChatConfig(), upstream, path, None, {}) as answer:
        raw = await answer.read()
    return answer.response, raw if answer.response.is_success else redacted(raw, upstream)


def _said(status: int, raw: bytes) -> str:
    try:
        return f"{status}: {error_message(msgspec.json.decode(raw))[:_DETAIL_CHARACTERS]}"
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return str(status)


def _why_unreached(error: BaseException | None) -> Finding:
    while error:
        if isinstance(error, ssl.SSLError):
            return "untrusted"
        error = error.__cause__ or error.__context__
    return "unreachable"

"""The chat proxy's settings: the `gateway` section, and what makes one valid."""

import difflib
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import httpx
import msgspec
from msgspec import Meta, Struct

from orbitwell_common.domain.errors import Malformed
from orbitwell_common.domain.records import Label
from orbitwell_common.kv.provider import Secret, StoredProvider
from orbitwell_common.settings import Positive

HeaderValue = Annotated[str, Meta(pattern=r"\A[ -~]*\Z")]

_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")
_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://[^/\s]+")
_RETENTIONS = {"openai": ("in_memory", "24h"), "anthropic": ("5m", "1h"), "anthropic_explicit": ("5m", "1h")}
_TRUTH = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}


class Model(Struct, frozen=True, forbid_unknown_fields=True):
    id: Label
    upstream_model: Label | None = None


class Upstream(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: Label
    base_url: str
    protocol: Literal["openai", "anthropic"] = "openai"
    default_model: str = ""
    models: tuple[Label | Model, ...] = ()
    api_key_env: str = ""
    api_key_envs: tuple[str, ...] = ()
    prompt_cache: Literal["", "openai", "anthropic", "anthropic_explicit"] = ""
    prompt_cache_retention: str = ""
    anthropic_version: HeaderValue = "2023-06-01"
    anthropic_beta: HeaderValue = ""
    timeout_seconds: Positive = 600.0
    """The longest silence from the provider. A reply that is not streamed is silent until it is whole."""
    stream_usage: bool | None = None
    """Ask for token counts in Chat Completions streams. Unset, only for a client whose protocol always has them."""
    dialect: Literal["auto", "official", "compatible"] = "auto"
    """Whether a translated request is for OpenAI's own API. `auto` goes by the host."""

    def __post_init__(self) -> None:
        check_url(self.base_url)
        for variable in self.key_variables:
            if not _VARIABLE.fullmatch(variable):
                raise ValueError("`api_key_env` takes the name of a variable, in capitals, and never the key itself")
            if variable == "ORBITWELL_TOKEN":
                raise ValueError("ORBITWELL_TOKEN is never sent to a provider; name another variable")
        if self.prompt_cache in ("openai", "anthropic_explicit") and not self.prompt_cache.startswith(self.protocol):
            raise ValueError(f"`prompt_cache: {self.prompt_cache}` does not work with `protocol: {self.protocol}`")
        allowed = _RETENTIONS.get(self.prompt_cache)
        if allowed and self.prompt_cache_retention not in ("", *allowed):
            raise ValueError(f"`prompt_cache_retention` must be {' or '.join(allowed)} with this `prompt_cache`")

    @property
    def key_variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (self.api_key_env, *self.api_key_envs))))

    @property
    def model_map(self) -> dict[str, str]:
        """From each public name to the provider's."""
        names: dict[str, str] = {}
        for model in (*self.models, *filter(None, [self.default_model])):
            model = Model(model) if isinstance(model, str) else model
            names.setdefault(model.id, model.upstream_model or model.id)
        return names

    @property
    def official(self) -> bool:
        if self.dialect != "auto":
            return self.dialect == "official"
        return httpx.URL(self.base_url).host.endswith(("api.openai.com", ".openai.azure.com"))


class StoredUpstream(Upstream, frozen=True, kw_only=True):
    """The provider that was set up in the dashboard. Settings cannot describe one, since its key is no variable."""

    key: Secret | None
    key_missing: bool

    @classmethod
    def of(cls, provider: StoredProvider) -> Self:
        return cls(
            name="default",
            base_url=provider.base_url,
            protocol=provider.protocol,
            key=provider.key,
            key_missing=provider.key_missing,
        )


class ChatConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    upstreams: tuple[Upstream, ...] = ()
    inject: bool = True
    record: bool = True
    learn_from_replies: bool = True
    """Count a memory as weakly used when the reply visibly drew on it."""
    deadline_seconds: Annotated[float, Meta(gt=0, le=60)] = 2.0
    """The most that memory may add to one request, before the provider is called and after it has answered."""
    max_cards: Annotated[int, Meta(ge=0, le=10)] = 3
    memory_tokens: Annotated[int, Meta(ge=120, le=20_000)] = 900
    total_tokens: Annotated[int, Meta(ge=120, le=20_000)] = 1800
    """For all that is added to one turn. What Operit sent is paid for first."""
    key_cooldown_seconds: Annotated[float, Meta(ge=0, le=1e6)] = 300.0
    default_max_tokens: Annotated[int, Meta(ge=1, le=10**7)] = 16_384
    """For a translated request that sets none, since Messages demands one. Thinking counts against it."""
    reasoning_days: Positive = 30.0
    operit_context_rewrite_enabled: bool = False
    housekeeping_phrases: tuple[Label, ...] = ()
    """A prompt that holds one of these is the client's own, besides those that are recognised anyway."""
    cors_origins: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len({upstream.name for upstream in self.upstreams}) < len(self.upstreams):
            raise ValueError("Two of `upstreams` have the same `name`")
        if not all(map(_ORIGIN.fullmatch, self.cors_origins)):
            raise ValueError(
                "Each of `cors_origins` is `*` or like https://chat.example.com, with no path or last slash"
            )


def check_url(text: str) -> None:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if (
        url.scheme not in ("http", "https")
        or not url.host
        or not 0 < (url.port or 1) < 65_536
        or re.search(r"\s", text)
    ):
        raise ValueError("`base_url` must be like https://api.example.com/v1")
    if url.userinfo or url.query or url.fragment:
        raise ValueError("`base_url` may not hold a password or a query; name the key's variable in `api_key_env`")
    if url.path.rstrip("/").endswith(("/chat/completions", "/messages", "/responses")):
        raise ValueError("`base_url` names one route; end it before that, usually at /v1")


def read_config(section: Mapping[str, Any]) -> ChatConfig:
    try:
        tidy = _tidied(section, ChatConfig)
        if isinstance(upstreams := tidy.get("upstreams"), list):
            tidy["upstreams"] = [_tidied(item, Upstream) if isinstance(item, dict) else item for item in upstreams]
        return msgspec.convert(tidy, ChatConfig, strict=False)
    except msgspec.ValidationError as error:
        message = str(error)[:400].replace("`$", "`gateway") + "."
        if unknown := re.match(r"Object contains unknown field `(.*?)`", message):
            kind = Upstream if "upstreams" in message.rpartition(" - at ")[2] and " - at " in message else ChatConfig
            if unknown[1] in ("api_key", "api_keys", "key"):
                message += " Keys stay in the environment: name the variable in `api_key_env`."
            elif close := difflib.get_close_matches(unknown[1], kind.__struct_fields__, n=1):
                message += f" Did you mean `{close[0]}`?"
        raise Malformed(message) from None


def _tidied(section: Mapping[str, Any], kind: type[Struct]) -> dict[str, Any]:
    """Take `yes` for true, one value for a list of one, and a choice in any case."""
    tidy = dict(section)
    for field in msgspec.structs.fields(kind):
        if not isinstance(text := section.get(field.name), str):
            continue
        text = text.strip()
        if field.type is bool:
            tidy[field.name] = _TRUTH.get(text.lower(), text)
        elif isinstance(field.default, tuple):
            tidy[field.name] = [text]
        else:
            tidy[field.name] = text.lower() if field.name.startswith(("protocol", "prompt_cache", "dialect")) else text
    return tidy

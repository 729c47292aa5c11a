"""The instance's settings: from flags, then `ORBITWELL_*` variables, then `config.yaml`."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import yaml
from msgspec import Meta, Struct

from orbitwell_common.domain.errors import CannotStart, Malformed
from orbitwell_common.log.port import Retention
from orbitwell_common.runtime.disk import MIB
from orbitwell_common.text.decoding import decode_text
from orbitwell_common.text.yaml_settings import TreeReader, compose

DEFAULT_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
"""Logs name the default without its commit, so other weights would need another name."""

_SECTIONS = ("gateway",)

Positive = Annotated[float, Meta(gt=0, le=1e6)]
Count = Annotated[int, Meta(ge=1)]
HttpUrl = Annotated[str, Meta(pattern=r"^https?://[^/\s]+")]


class Settings(Struct, frozen=True, kw_only=True):
    data: Path
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=1, le=65535)] = 7878
    token: Annotated[str, Meta(pattern=r"^[!-~]+$")] | None = None
    public_url: Annotated[str, Meta(pattern=r"^https?://[\w.:\[\]-]+(/[\w./~-]*)?$")] | None = None
    """Where the outside reaches the gateway, through a TLS proxy. OAuth builds its addresses from it."""
    allowed_hosts: str = ""
    """Further names of the gateway, separated by commas. MCP, OAuth and logins refuse any other."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["text", "json"] = "text"
    metrics_port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    """For `/metrics`, `/healthz` and `/readyz` of one process, without a token. `up` takes seven from here on."""
    gateway_queue: Count = 512
    """How many requests of one kind a gateway has in progress before it refuses more."""
    service_queue: Count = 256
    """The same for each replica of the other services: a few seconds' work."""

    embedder: str = DEFAULT_EMBEDDER
    """A hub model or a folder; with `embedder_url`, the model to ask for."""
    embedder_revision: Annotated[str, Meta(pattern=r"\A(?:[0-9a-f]{40})?\Z")] = ""
    """The commit of a hub model. Without one, the log keeps the commit that was fetched first."""
    embedder_url: HttpUrl | None = None
    embedder_key: str | None = None
    query_prefix: str = ""
    """Some models were trained with a marker such as "query: " before the text."""
    passage_prefix: str = ""
    query_embedding_seconds: Positive = 3.0
    """After this, recall goes on by words alone."""
    model_cache: Path | None = None
    reranker: str | None = None
    """A cross-encoder for the best few candidates: a hub model, a folder, or the model to ask `reranker_url` for."""
    reranker_url: HttpUrl | None = None
    reranker_key: str | None = None

    llm_url: HttpUrl | None = None
    """A language model for background work. Without one, that work is done by extraction."""
    llm_model: str = ""
    llm_key: str | None = None
    llm_protocol: Literal["openai", "anthropic"] = "openai"
    llm_daily_tokens: Count = 300_000
    """For the whole instance, from midnight UTC."""
    llm_seconds: Positive = 300.0
    """A small model on two cores can take minutes."""

    upstream_url: HttpUrl | None = None
    """One chat provider, in place of `gateway.upstreams`. Its key is in ORBITWELL_UPSTREAM_KEY and nowhere else."""
    upstream_protocol: Literal["openai", "anthropic"] = "openai"
    gateway: dict[str, Any] = {}
    """The chat proxy's section, which the gateway checks."""

    nats_url: str | None = None
    nats_prefix: Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_]*$")] = "orbitwell"
    """Starts every subject and stream name, so that instances can share a broker."""
    nats_replicas: Annotated[int, Meta(ge=1, le=5)] = 1
    """How many servers of a cluster keep the log and the key-value store. It can be raised, and is never lowered."""
    nats_user: str | None = None
    nats_password: str | None = None
    """Without a user, it is sent as a token."""
    nats_ca: Path | None = None
    """The authority that signed the server's certificate, in place of the system's. Naming one requires TLS."""
    nats_cert: Path | None = None
    """Our own certificate, for a server that asks for one. Its key is in the same file, or in `nats_cert_key`."""
    nats_cert_key: Path | None = None
    qdrant_url: HttpUrl | None = None
    qdrant_key: str | None = None
    qdrant_ca: Path | None = None
    opensearch_url: HttpUrl | None = None
    opensearch_user: str | None = None
    opensearch_password: str | None = None
    opensearch_ca: Path | None = None

    vault: Path | None = None
    """A folder in which each memory is kept as a Markdown file that people may edit. Give it to every service."""
    vault_deletions: Count = 25
    """More files than this gone within ten minutes is taken for an accident, and they are written again."""

    observation_days: Positive = 7.0
    observation_mib: Count = 64
    disk_reserve_mib: Annotated[int, Meta(ge=0)] = 16
    """Writes are refused below this much free space, which projections need to finish what is already logged."""
    open_spaces: Count = 64
    """How many spaces each service keeps in memory. Others are read from DuckDB when they are next used."""
    catch_up_seconds: Positive = 10.0
    """How long a read waits for its projection to reach the head of the log."""
    lease_seconds: Positive = 6.0
    """How long a dead replica's partitions wait before another answers for them."""
    copies: Annotated[int, Meta(ge=1, le=32)] = 2
    """How many of a service's replicas hold each partition. Give every replica the same number."""
    rebalance_seconds: Positive = 60.0
    """How long a replica may be away before others build the copies that it held."""

    @property
    def log_folder(self) -> Path:
        return self.data / "log"

    @property
    def projections(self) -> Path:
        return self.data / "projections"

    @property
    def retention(self) -> Retention:
        return Retention(self.observation_days * 86_400, self.observation_mib * MIB)

    @property
    def default_embedder(self) -> bool:
        """The gate comes fitted for it, and has to be calibrated for any other."""
        return self.generation == DEFAULT_EMBEDDER

    @property
    def generation(self) -> str:
        """Names the vectors that these settings produce."""
        return f"{self.embedder} (prefix {self.passage_prefix!r})" if self.passage_prefix else self.embedder


def load_settings(data: Path, flags: Mapping[str, object], environment: Mapping[str, str]) -> Settings:
    named = environment.get("ORBITWELL_CONFIG")
    file = Path(named).expanduser() if named else data / "config.yaml"
    found: dict[str, tuple[object, str]] = {}
    if named or file.exists():
        found |= {name: (value, f"`{name}` in {file}") for name, value in _read_file(file).items()}
    for name in Settings.__struct_fields__:
        if value := environment.get(variable := f"ORBITWELL_{name.upper()}"):
            found[name] = (value, variable)
        if flags.get(name) is not None:
            found[name] = (flags[name], f"--{name}")
    found["data"] = (data, "--data")
    types = {field.name: field.type for field in msgspec.structs.fields(Settings)}
    return Settings(**{name: _convert(name, value, types[name], place) for name, (value, place) in found.items()})


def _convert(name: str, value: object, kind: Any, place: str) -> Any:
    if isinstance(value, str) and name in _SECTIONS:
        value = TreeReader(place).read(compose(value, place)) or {}
    elif isinstance(value, str) and not name.endswith("_prefix"):
        value = value.strip().lower() if name.startswith("log_") or name.endswith("_protocol") else value.strip()
    try:
        return msgspec.convert(value, kind, strict=False, dec_hook=lambda _, path: Path(path).expanduser())
    except msgspec.ValidationError as error:
        raise CannotStart(f"{place} is not valid: {error}.") from None


def _read_file(file: Path) -> dict[str, object]:
    try:
        root = compose(decode_text(file.read_bytes(), str(file)), str(file))
    except OSError as error:
        raise CannotStart(f"{file} cannot be read: {error.strerror}.") from None
    except Malformed as error:
        raise CannotStart(str(error)) from None
    if root is None:
        return {}
    if not isinstance(root, yaml.MappingNode):
        raise CannotStart(f"{file} is not a list of settings. Write one `name: value` on each line.")
    reader = TreeReader(str(file))
    values: dict[str, object] = {}
    for name, place, node in reader.entries(root):
        if name == "upstream_key":
            raise CannotStart(f"{place} holds a provider's key. Put it in the variable ORBITWELL_UPSTREAM_KEY instead.")
        if name not in Settings.__struct_fields__ or name == "data":
            close = difflib.get_close_matches(name, Settings.__struct_fields__[1:], n=1)
            hint = f" Did you mean `{close[0]}`?" if close else ""
            raise CannotStart(f"{place} names `{name}`, which is not a setting of this file.{hint}")
        if name not in _SECTIONS and not isinstance(node, yaml.ScalarNode):
            raise CannotStart(f"{place} gives `{name}` a list or a section, and it takes one value.")
        if (value := reader.read(node)) is not None:
            values[name] = value
    return values

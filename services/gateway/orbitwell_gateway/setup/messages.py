"""The requests that read, test and change the provider, and their replies. No reply holds a key."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from orbitwell_common.kv.provider import Protocol
from orbitwell_common.messages.base import Done, Request

Finding = Literal[
    "works",
    "bad_address",
    "bad_key",
    "unreachable",
    "untrusted",
    "silent",
    "redirected",
    "key_needed",
    "key_refused",
    "needs_v1",
    "no_list",
    "no_models",
    "refused",
]


class SavedProvider(Struct, frozen=True, kw_only=True):
    """`key` is `missing` after a restore. `background_model` is null while background work does not use it."""

    preset: str
    base_url: str
    protocol: Protocol
    key: Literal["none", "stored", "missing"]
    background_model: str | None


class ProviderSetup(Struct, frozen=True, kw_only=True):
    """`configured` has the address of each upstream that the settings name. While it has any, chats go to those."""

    saved: SavedProvider | None
    configured: dict[str, str]

    @property
    def usable(self) -> bool:
        return bool(self.configured or (self.saved and self.saved.key != "missing"))


class ProviderTrial(Struct, frozen=True):
    """What came of asking for the models. `detail` is the provider's own words, or with `needs_v1` the address."""

    finding: Finding
    models: tuple[str, ...] = ()
    detail: str = ""
    saved: bool = False


class GetProvider(Request[ProviderSetup], frozen=True):
    """Say which chat provider is set, and how. Only the owner may."""


class SetProvider(Request[ProviderTrial], frozen=True, kw_only=True):
    """Test a provider, and save it if it lists its models, or with `anyway` whatever it answers. Only the owner may.

    Without a `key`, the stored one is kept if the address is the same, and is destroyed if it is not.
    """

    base_url: Annotated[str, Meta(max_length=2048)]
    protocol: Protocol = "openai"
    preset: Annotated[str, Meta(max_length=32)] = ""
    key: Annotated[str, Meta(max_length=8192)] = ""
    anyway: bool = False


class TryProvider(Request[ProviderTrial], frozen=True):
    """Ask the saved provider for its models. Only the owner may."""


class SetBackgroundModel(Request[Done], frozen=True):
    """Have background work use this `model` of the saved provider, or with null use none. Only the owner may."""

    model: Annotated[str, Meta(max_length=256, pattern=r"\S")] | None


class RemoveProvider(Request[Done], frozen=True):
    """Remove the saved provider, and destroy its key. Only the owner may."""

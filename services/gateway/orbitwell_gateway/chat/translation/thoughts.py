"""Reasoning across protocols. Whatever a provider wants back travels in a field that the client returns unread."""

import base64

import msgspec
from msgspec import Struct

from orbitwell_gateway.chat.protocols.base import OWN_SIGNATURE, Json
from orbitwell_gateway.chat.protocols.completions import SIGNED_FORMAT
from orbitwell_gateway.chat.protocols.messages import Block


class Provenance(Struct, omit_defaults=True):
    """What a Chat Completions provider sent with its reasoning. Clients keep this, so its shape is for ever."""

    field: str | None = None
    details: list[Json] = []
    extras: list[object] = []


def sign(provenance: Provenance) -> str:
    return OWN_SIGNATURE + base64.b64encode(msgspec.json.encode(provenance)).decode()


def provenance_of(block: Block) -> Provenance | None:
    if not (block.signature or "").startswith(OWN_SIGNATURE):
        return None
    try:
        return msgspec.json.decode(base64.b64decode((block.signature or "")[len(OWN_SIGNATURE) :]), type=Provenance)
    except (ValueError, msgspec.DecodeError):
        return None


def as_detail(block: Block, index: int) -> Json:
    shared = {"format": SIGNED_FORMAT, "index": index}
    if block.type == "redacted_thinking":
        return {"type": "reasoning.encrypted", "data": block.data} | shared
    return {"type": "reasoning.text", "text": block.thinking or "", "signature": block.signature or ""} | shared


def as_thinking(details: list[Json]) -> list[Json]:
    """The blocks that Anthropic signed. It refuses any other reasoning."""
    blocks = []
    for detail in details:
        if detail.get("format", SIGNED_FORMAT) != SIGNED_FORMAT:
            continue
        if isinstance(detail.get("signature"), str) and detail["signature"]:
            text = detail.get("text") or detail.get("thinking") or ""
            blocks.append({"type": "thinking", "thinking": text, "signature": detail["signature"]})
        elif detail.get("data"):
            blocks.append({"type": "redacted_thinking", "data": detail["data"]})
    return blocks

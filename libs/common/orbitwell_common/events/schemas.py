"""The files of `schemas/`, made from the event types. `make schemas` writes them."""

import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from orbitwell_common.domain.ids import PARTITIONS
from orbitwell_common.events import EVENT_TYPES
from orbitwell_common.events.envelope import Wire
from orbitwell_common.log.port import FORMAT

_JSON_SCHEMA = "https://json-schema.org/draft/2020-12/schema"
_STREAMS = {"facts": "Kept for ever.", "observations": "Bounded by age and size."}


def generate() -> dict[str, str]:
    """The text of each file, by name."""
    names = sorted(EVENT_TYPES)
    _, definitions = msgspec.json.schema_components([Wire, *(EVENT_TYPES[name] for name in names)])
    for name in names:
        fixed = {"type": {"const": name}, "version": {"const": EVENT_TYPES[name].version()}}
        definitions[f"{name}Envelope"] = {
            "allOf": [{"$ref": "#/$defs/Wire"}, {"properties": fixed | {"data": {"$ref": f"#/$defs/{name}"}}}]
        }
    events = {
        "$schema": _JSON_SCHEMA,
        "title": f"An event in Orbitwell's log, format {FORMAT}",
        "description": "Stored as MessagePack, where times are timestamps and base64 strings are raw bytes.",
        "oneOf": [{"$ref": f"#/$defs/{name}Envelope"} for name in names],
        "$defs": dict(sorted(definitions.items())),
    }
    documents = {"events.schema.json": events, "asyncapi.json": _asyncapi(names)}
    return {file: json.dumps(document, indent=1, ensure_ascii=False) + "\n" for file, document in documents.items()}


def _asyncapi(names: list[str]) -> dict[str, Any]:
    parameters = {
        "prefix": {"default": "orbitwell"},
        "partition": {"description": f"0 to {PARTITIONS - 1}, from a hash of the space's name."},
        "writer": {"description": "The service that wrote the event."},
    }
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Orbitwell's log", "version": str(FORMAT)},
        "defaultContentType": "application/msgpack",
        "channels": {
            stream: {
                "address": f"{{prefix}}.{stream}.{{partition}}.{{writer}}",
                "description": description,
                "parameters": parameters,
                "messages": {
                    name: {"$ref": f"#/components/messages/{name}"}
                    for name in names
                    if stream in EVENT_TYPES[name].streams
                },
            }
            for stream, description in _STREAMS.items()
        },
        "operations": {
            f"follow-{stream}": {"action": "receive", "channel": {"$ref": f"#/channels/{stream}"}}
            for stream in _STREAMS
        },
        "components": {
            "messages": {name: {"payload": {"$ref": f"events.schema.json#/$defs/{name}Envelope"}} for name in names}
        },
    }


if __name__ == "__main__":
    for file, text in generate().items():
        (Path(sys.argv[1]) / file).write_text(text, encoding="utf-8")

"""JSON schemas, narrowed to what a provider takes. What it cannot enforce is told to the model in a description."""

from collections.abc import Callable
from typing import Any

from orbitwell_gateway.chat.protocols.base import Json
from orbitwell_gateway.chat.protocols.completions import json_text

_BY_NAME = ("properties", "$defs", "definitions")
_LISTS = ("anyOf", "oneOf", "allOf")
_SHARED = {*_BY_NAME, "anyOf", "items", "$ref", "type", "enum", "required", "description", "title"}
_UNSAID = {"$schema", "$id", "$comment", "additionalProperties"}
_ANTHROPIC_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid")


class _Open(Exception):
    pass


def closed(schema: Json) -> Json | None:
    """For Anthropic's structured output, which must know every key. None if an object takes keys of any name."""

    def close(node: Json) -> Json:
        kept = _SHARED | {"allOf", "const"}
        kept |= {"format"} if node.get("format") in _ANTHROPIC_FORMATS else set()
        kept |= {"minItems"} if node.get("minItems") in (0, 1) else set()
        kind, others = node.get("type"), node.get("additionalProperties")
        if "object" not in (kind if isinstance(kind, list) else [kind]):
            return _keeping(node, kept)
        if others is not False and (others or not node.get("properties")):
            raise _Open
        return _keeping(node, kept) | {"additionalProperties": False}

    try:
        narrowed: Json = _each(schema, close)
    except _Open:
        return None
    return narrowed


def plain(schema: Json) -> Json:
    """With only the keywords that every provider knows. Gemini refuses a tool for one that it does not."""

    def strip(node: Json) -> Json:
        constant = {"type": "string", "enum": [node.pop("const")]} if isinstance(node.get("const"), str) else {}
        return _keeping(node | constant, _SHARED)

    narrowed: Json = _each(schema, strip)
    return narrowed


def one_object(schema: Json) -> Json:
    """A tool's input. Anthropic takes no choice of shapes at the top, so their properties are offered together."""
    choices = {name: schema[name] for name in _LISTS if isinstance(schema.get(name), list)}
    if not choices:
        return {"type": "object"} | schema
    properties: Json = {}
    for shape in (*(shape for shapes in choices.values() for shape in shapes), schema):
        own = shape.get("properties") if isinstance(shape, dict) else None
        for name, wanted in own.items() if isinstance(own, dict) else ():
            known = properties.setdefault(name, wanted)
            properties[name] = known if known == wanted else {"anyOf": [known, wanted]}
    return _keeping(schema, set(schema) - set(choices)) | {"type": "object", "properties": properties}


def _each(node: Any, change: Callable[[Json], Json]) -> Any:
    """A copy with every schema in it changed, the innermost first. A property's name is not a keyword."""
    if isinstance(node, list):
        return [_each(each, change) for each in node]
    if not isinstance(node, dict):
        return node
    copy: Json = {}
    for name, value in node.items():
        if name in _BY_NAME and isinstance(value, dict):
            value = {key: _each(each, change) for key, each in value.items()}
        elif name in (*_LISTS, "items"):
            value = _each(value, change)
        copy["anyOf" if name == "oneOf" and "anyOf" not in node else name] = value
    return change(copy)


def _keeping(node: Json, keywords: set[str]) -> Json:
    kept = {name: value for name, value in node.items() if name in keywords}
    if rest := {name: value for name, value in node.items() if name not in keywords and name not in _UNSAID}:
        kept["description"] = f"{node.get('description') or ''} It must also fit {json_text(rest)}".lstrip()
    return kept

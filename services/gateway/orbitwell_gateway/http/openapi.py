"""The OpenAPI document, made from the table of routes and the types that it names."""

import inspect
from importlib.metadata import version
from typing import Any

import msgspec

from orbitwell_common.domain import limits
from orbitwell_common.messages.base import reply_type
from orbitwell_gateway.http.replies import Failure, Health, InstanceReadiness
from orbitwell_gateway.http.routes import API, ROUTES, SPACE, Route

_SCHEMAS = "#/components/schemas/"
_SPACE_PARAMETER = {
    "name": "space",
    "in": "path",
    "required": True,
    "description": "One person's or one agent's memory. It comes into being on the first write.",
    "schema": {"type": "string", "minLength": 1, "maxLength": limits.SPACE_NAME, "examples": ["default"]},
}
_FAILURES = {
    "400": "The request cannot be parsed.",
    "401": "The token is missing, unknown or revoked.",
    "403": "The token may not do this.",
    "404": "No such thing in this space.",
    "409": "It would clash with something that exists.",
    "413": "Over a limit; nothing was written.",
    "422": "A field is missing, unknown or wrong; nothing was written.",
    "429": "A queue is full; nothing was written. Try again after `Retry-After` seconds.",
    "503": "A service is down or behind. Repeating the request is safe.",
    "507": "The disk is full.",
}


def document() -> dict[str, Any]:
    types = [kind for route in ROUTES for kind in (route.request, reply_type(route.request))]
    _, schemas = msgspec.json.schema_components(
        [*types, Failure, Health, InstanceReadiness], ref_template=_SCHEMAS + "{name}"
    )
    paths: dict[str, dict[str, Any]] = {
        "/healthz": {"get": _probe("Health", "The gateway is running.", {"200": _json("Running.", Health)})},
        "/readyz": {
            "get": _probe(
                "Readiness",
                "Every service answers and has caught up. The causes of trouble are shown to the owner.",
                {"200": _json("Ready.", InstanceReadiness), "503": _json("Not ready.", InstanceReadiness)},
            )
        },
    }
    for route in ROUTES:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Orbitwell", "version": version("orbitwell"), "summary": "Long-term memory for AI agents."},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": schemas,
            "responses": {status: _json(meaning, Failure) for status, meaning in _FAILURES.items()},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, schemas: dict[str, Any]) -> dict[str, Any]:
    name = route.request.__name__
    schema = schemas[name]
    parameters: list[dict[str, Any]] = [_SPACE_PARAMETER] if route.in_space else []
    for field in route.path_fields:
        parameters.append({"name": field, "in": "path", "required": True, "schema": schema["properties"].pop(field)})
        schema["required"].remove(field)
    description = inspect.getdoc(route.request) or ""
    operation: dict[str, Any] = {
        "operationId": name,
        "tags": [route.path.removeprefix(SPACE).removeprefix(API).split("/")[1]],
        "summary": description.partition(".")[0],
        "description": description,
        "parameters": parameters,
        "responses": {"200": _json("Done.", reply_type(route.request))}
        | {status: {"$ref": f"#/components/responses/{status}"} for status in _FAILURES},
    }
    if route.has_body and schema["properties"]:
        operation["requestBody"] = {"required": bool(schema["required"])} | _json("", route.request)
        return operation
    del schemas[name]
    for field, shape in schema["properties"].items():
        # A query string has no null: a field is given or left out.
        options = [option for option in shape.get("anyOf", []) if option != {"type": "null"}]
        required = field in schema["required"]
        parameters.append({"name": field, "in": "query", "required": required, "schema": (options or [shape])[0]})
    return operation


def _probe(name: str, summary: str, responses: dict[str, Any]) -> dict[str, Any]:
    return {"operationId": name, "tags": ["health"], "summary": summary, "security": [], "responses": responses}


def _json(description: str, kind: type) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": {"$ref": _SCHEMAS + kind.__name__}}}}

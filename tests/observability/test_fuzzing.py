"""Schemathesis against every operation of the OpenAPI document. ORBITWELL_TEST_FUZZ sets the examples for each."""

import os
from itertools import cycle

import msgspec
import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from benchmarks.instance import Instance
from orbitwell_common.events.gate import GateRefitted
from orbitwell_common.messages.base import Id
from orbitwell_gateway.http import openapi

pytestmark = pytest.mark.slow

EXAMPLES = int(os.environ.get("ORBITWELL_TEST_FUZZ", 6))
# They would load the model that a made-up name names, or keep the instance busy for minutes.
LEFT_OUT = ("/calibrate", "/reindex", "/replay")
CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]

TIMES = [
    "",
    "0001-01-01T00:00:00+23:59",
    "1970-01-01",
    "2024-02-29T23:59:59.999999-12:00",
    "9999-12-31",
    "9999-12-31T23:59:59Z",
]
SOME_ID = "<an id>"


def pointed(schema):
    """Random text is never a time or an id, so these are offered beside it."""
    if isinstance(schema, list):
        return list(map(pointed, schema))
    if not isinstance(schema, dict):
        return schema
    if str(schema.get("description")).startswith("ISO 8601"):
        return {"anyOf": [{"type": "string", "enum": TIMES}, schema]}
    if schema == msgspec.json.schema(Id):
        return {"anyOf": [{"type": "string", "enum": [SOME_ID]}, schema]}
    return {name: pointed(value) for name, value in schema.items()}


def with_ids(value, ids):
    if isinstance(value, dict):
        return {name: with_ids(each, ids) for name, each in value.items()}
    return (
        [with_ids(each, ids) for each in value] if isinstance(value, list) else next(ids) if value == SOME_ID else value
    )


DOCUMENT = openapi.document()
SCHEMA = schemathesis.openapi.from_dict(pointed(DOCUMENT))
OPERATIONS = {
    operation["operationId"]: (path, method.upper())
    for path, methods in DOCUMENT["paths"].items()
    for method, operation in methods.items()
    if not path.endswith(LEFT_OUT)
}


@pytest.fixture(scope="module")
def fuzzed(tmp_path_factory, embedder):
    """It has no provider and no model hub, so it calls no other host. `embedder` has put its model in the cache."""
    instance = Instance(tmp_path_factory.mktemp("fuzzed") / "data")
    instance.environment["HF_HUB_OFFLINE"] = "1"
    with instance:
        yield instance
    assert "stack=" not in instance.output.read_text()


def furnish(space):
    """Ids that exist, by the part of the path that they belong to. A made-up one gets no further than a 404."""
    memories = space.remember_all([{"text": "My cat is called Komugi."}, {"text": "猫の名前はこむぎ", "kind": "task"}])
    return {
        "memories": memories,
        "turns": space.record("monday", [{"role": "user", "text": "I fed the cat yesterday."}]),
        "reminders": [space.call("POST", "reminders", title="Feed the cat")["id"]],
        "darkroom": [space.call("POST", "darkroom", note="About the cat.")["room_id"]],
        "conversations": ["monday"],
    }


@pytest.fixture(scope="module")
def ids(fuzzed):
    return furnish(fuzzed.space("furnished"))


@pytest.mark.parametrize("name", OPERATIONS)
def test_no_request_gets_a_server_error_or_an_undocumented_reply(fuzzed, ids, name):
    path, method = OPERATIONS[name]
    operation, space = SCHEMA[path][method], "furnished"
    if method == "DELETE":
        ids = furnish(fuzzed.space(space := name))
    known = ids.get(operation.definition.raw["tags"][0], ids["memories"])
    cases = operation.as_strategy()
    if operation.body or operation.query:
        cases |= operation.as_strategy(generation_mode=GenerationMode.NEGATIVE)

    @settings(max_examples=EXAMPLES)
    @given(cases, st.sampled_from([*known, None]), st.sampled_from(ids["memories"]))
    def ask(case, id, other):
        if id:
            real = {"space": space, "id": id, "target": other}
            case.path_parameters |= {name: value for name, value in real.items() if name in case.path_parameters}
        case.body = with_ids(case.body, cycle(ids["memories"]))
        if isinstance(case.query, dict) and "wait" in case.query:
            case.query["wait"] = 0
        headers = {"Authorization": fuzzed.http.headers["Authorization"]}
        case.call_and_validate(base_url=str(fuzzed.http.base_url), headers=headers, checks=CHECKS, timeout=120)

    ask()


def test_a_blank_time_is_no_time(fuzzed):
    space = fuzzed.space("blank")
    reminder = space.call("POST", "reminders", title="Feed the cat", start_at="", end_at="2999-01-01")
    changed = space.call("PATCH", f"reminders/{reminder['id']}", next_due_at="", end_at="")
    assert (changed["start_at"], changed["next_due_at"], changed["end_at"]) == (None, None, None)


def test_a_lifetime_too_short_to_measure_is_over_at_once(fuzzed):
    space = fuzzed.space("brief")
    space.remember("The kettle is on.", ttl_seconds=1e-9)
    assert space.found("kettle") == []


def test_a_word_too_long_for_a_tag_does_not_keep_a_memory_from_being_tagged(fuzzed):
    space = fuzzed.space("long")
    id = space.call("POST", "grow", text=f"The bicycle of {'0' * 300}")["id"]
    space.state()
    assert space.call("GET", f"memories/{id}")["tags"] == ["bicycle"]


async def test_an_event_that_could_not_be_read_back_is_never_sealed(host):
    with pytest.raises(msgspec.ValidationError):
        host.seal("space", GateRefitted("not a number"))

import json
import re

import jsonschema
import openapi_spec_validator
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orbitwell_gateway.http.routes import ROUTES, SPACE

KIB = 1024


def as_token(token):
    return {"headers": {"Authorization": f"Bearer {token}"}}


def test_every_route_needs_a_token_and_the_probes_do_not(instance):
    for route in ROUTES:
        for header in ("", "Bearer wrong", "Basic abc"):
            response = instance.http.request(
                route.method, re.sub("{.*?}", "x", route.path), headers={"Authorization": header}
            )
            assert (response.status_code, response.json()["error"]["code"]) == (401, "unauthorised")
    assert [instance.http.get(path, **as_token("wrong")).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    assert (instance.data / "token").stat().st_mode & 0o777 == 0o600


def test_a_token_bound_to_a_space_reaches_that_one_until_it_is_revoked(instance, space):
    made = instance.http.post("/api/v1/tokens", json={"name": "phone", "space": space.name}).json()
    bound = as_token(made["token"])
    assert space.request("POST", "memories", json={"text": "Mine."}, **bound).is_success
    assert instance.space("other").request("GET", "state", **bound).status_code == 403
    assert instance.http.post("/api/v1/tokens", json={}, **bound).status_code == 403
    listed = instance.http.get("/api/v1/tokens").text
    assert made["id"] in listed
    assert made["token"] not in listed + instance.output.read_text()
    assert instance.http.delete(f"/api/v1/tokens/{made['id']}").is_success
    assert space.request("GET", "state", **bound).status_code == 401


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("memories", b'{"text": ', 400, "not valid JSON"),
        ("memories", b'{"text": "\xff\xfe\xfd"}', 400, "UTF-8"),
        ("memories", b'{"text": "\\ud800"}', 400, "not valid JSON"),
        ("memories", b'{"text": "a", "importance": NaN}', 400, "not valid JSON"),
        ("memories", b"", 422, "`text`"),
        ("memories", [], 422, "object"),
        ("memories", {"text": 3}, 422, "`text`"),
        ("memories", {"text": "\n"}, 422, "empty"),
        ("memories", {"text": "a", "tag": ["x"]}, 422, "Did you mean `tags`"),
        ("memories", {"text": "a", "importance": 11}, 422, "`importance`"),
        ("memories", {"text": "a", "at": "yesterday"}, 422, "`at`"),
        ("memories", {"text": "猫" * 90_000}, 413, "256 KiB"),
        ("memories", b'{"text":' + b"[" * 64 + b"]" * 64 + b"}", 422, "64 levels"),
        ("memories", b"[" * 200_000, 422, "64 levels"),
        ("memories/batch", {"memories": [{"text": "a"}] * 1001}, 413, "1000"),
        ("memories/batch", {"memories": [{"text": "a" * 250 * KIB}] * 33}, 413, "8 MiB"),
        ("turns", {"conversation_id": "a", "turns": [{"role": "system", "text": "a"}]}, 422, "turns[0].role"),
        ("turns", {"conversation_id": "a", "turns": [{"role": "user", "text": "a" * 257 * KIB}]}, 413, "turns[0]"),
        ("recall", {"query": "a", "k": 101}, 422, "100"),
        ("recall", {"query": "a", "now": "never"}, 422, "`now`"),
        ("nowhere", {}, 404, "no such route"),
        ("state", {}, 405, "POST"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_request_is_told_its_problem_and_writes_nothing(space, path, body, status, cause):
    response = space.request("POST", path, content=body if isinstance(body, bytes) else json.dumps(body))
    assert response.status_code == status
    assert cause in response.json()["error"]["message"]
    assert space.call("GET", "events")["items"] == []


def test_a_body_without_a_length_is_limited_too(space):
    assert space.request("POST", "memories", content=(b" " * KIB * KIB for _ in range(9))).status_code == 413


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_as_windows_saves_it_reads_like_a_clean_one(space, encoding):
    id = space.request("POST", "memories", content='{"text": "こむぎ"}\r\n'.encode(encoding)).json()["id"]
    assert space.call("GET", f"memories/{id}")["text"] == "こむぎ"


@pytest.mark.slow
def test_a_batch_and_a_reply_larger_than_a_broker_message_cross_whole(space):
    texts = [f"Note {number}." + " " * (256 * KIB - 16) + "End." for number in range(20)]
    space.remember_all([{"text": text} for text in texts])
    assert {hit["text"] for hit in space.recall("note", k=100)} == set(texts)


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=20)
    | st.sampled_from(["2026-03-14", "9999-12-31T23:59:59-23:00", "user", 1, 0.5, 2**64]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["text", "role", "at"]), inner),
    max_leaves=5,
)


@settings(max_examples=400)
@given(data=st.data(), route=st.sampled_from([route for route in ROUTES if route.in_space]))
@pytest.mark.slow
def test_no_request_gets_a_500(instance, data, route):
    space = instance.space("fuzzed")
    names = [name for name in route.request.__struct_fields__ if name != "wait"]
    plausible = {name: "words" for name in ("text", "query", "prompt") if name in names and route.has_body}
    fields = plausible | data.draw(st.dictionaries(st.sampled_from(names or ["none"]), json_values, max_size=2))
    path = re.sub("{.*?}", space.remember("A target."), route.path.removeprefix(SPACE + "/"))
    fields = fields if route.has_body else {name: str(value) for name, value in fields.items()}
    assert space.attempt(route.method, path, **fields).status_code < 500


def test_the_openapi_document_is_valid_and_describes_real_replies(instance, space):
    document = instance.http.get("/openapi.json").json()
    openapi_spec_validator.validate(document)
    assert {(route.path, route.method.lower()) for route in ROUTES} < {
        (path, method) for path, methods in document["paths"].items() for method in methods
    }

    def check(content, value):
        jsonschema.validate(
            value, content["content"]["application/json"]["schema"] | {"components": document["components"]}
        )

    id = space.remember("Documented.")
    for method, path, fields in [
        ("POST", "memories", {"text": "More.", "tags": ["a"]}),
        ("PATCH", "memories/{id}", {"title": None}),
        ("GET", "memories/{id}", {}),
        ("POST", "turns", {"conversation_id": "a", "turns": [{"role": "user", "text": "Hello."}]}),
        ("POST", "recall", {"query": "documented", "explain": True}),
        ("GET", "events", {}),
    ]:
        operation = document["paths"][f"{SPACE}/{path}"][method.lower()]
        if fields:
            check(operation["requestBody"], fields)
        check(operation["responses"]["200"], space.call(method, path.format(id=id), **fields))


def test_the_documentation_page_needs_nothing_from_outside(instance):
    addresses = re.findall(r'(?:src|href)="(.*?)"', instance.http.get("/docs").text)
    assert addresses
    assert all(address.startswith("/") and instance.http.get(address).is_success for address in addresses)


def test_null_leaves_an_optional_field_out_and_a_whole_float_is_a_number(space):
    [id] = space.remember_all([{"text": "The ferry is late.", "importance": 5.0, "restore": None}])
    assert space.found("ferry", k=None, passive=None) == [id]
    assert space.call("PATCH", "settings", time_zone=None)["time_zone"] == "UTC"
    assert space.attempt("GET", "handoff", max_tokens=10**30).status_code == 422

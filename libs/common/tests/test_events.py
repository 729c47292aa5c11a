import json
from datetime import UTC, datetime
from pathlib import Path

import jsonschema
import msgspec
import pytest

from orbitwell_common.domain.errors import CannotStart
from orbitwell_common.domain.ids import derived_id, partition_of
from orbitwell_common.events import EVENT_TYPES, Envelope, Event, decode, encode, schemas
from orbitwell_common.events.memories import MemoryForgotten

SCHEMAS = Path(__file__).parents[3] / "schemas"
TIME = datetime(2026, 3, 14, tzinfo=UTC)


def logged(type, version, data):
    return msgspec.msgpack.encode(
        {"id": "e", "type": type, "version": version, "space": "s", "time": TIME, "data": data}
    )


def test_the_committed_schemas_are_current():
    committed = {file.name: file.read_text(encoding="utf-8") for file in SCHEMAS.iterdir()}
    assert committed == schemas.generate(), "run `make schemas`"


def test_the_schema_accepts_a_real_event_and_refuses_a_wrong_one():
    schema = json.loads((SCHEMAS / "events.schema.json").read_bytes())
    body = encode(Envelope(id="e", space="s", time=TIME, event=MemoryForgotten("m")))
    event = msgspec.to_builtins(msgspec.msgpack.decode(body))
    jsonschema.validate(event, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(event | {"data": {}}, schema)


def test_old_versions_are_read_through_their_upcasters():
    class Measured(Event, frozen=True):
        upcasters = (lambda old: {"metres": old["cm"] / 100}, lambda old: old | {"exact": False})

        metres: float
        exact: bool

    try:
        assert decode(logged("Measured", 1, {"cm": 150})).event == Measured(1.5, False)
        assert decode(logged("Measured", 2, {"metres": 2})).event == Measured(2, False)
        assert decode(logged("Measured", 3, {"metres": 2, "exact": True})).event == Measured(2, True)
    finally:
        del EVENT_TYPES["Measured"]


@pytest.mark.parametrize(("type", "version"), [("MemoryForgotten", 2), ("MemoryTeleported", 1)])
def test_an_event_from_a_newer_version_is_refused(type, version):
    with pytest.raises(CannotStart, match="newer Orbitwell"):
        decode(logged(type, version, {"id": "m"}))


def test_the_hashes_that_stored_logs_rely_on_do_not_change():
    assert [partition_of(space) for space in ("default", "こむぎ")] == [25, 4]
    assert derived_id("memory", "text", None, 3) == "aa7fd855587d31eb11a67f00"

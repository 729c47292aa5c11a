import json

import pytest

from tests.support import eventually

pytestmark = pytest.mark.slow


def test_leaving_the_page_stops_an_import_and_deletes_its_file(instance, space):
    lines = b"".join(b'{"text": "Note %d.", "kind": "whisper"}\n' % n for n in range(100_000))
    asked = {"params": {"space": space.name, "name": "notes.jsonl"}, "content": lines}
    with instance.http.stream("POST", "/dashboard/upload", **asked) as reply:
        report = next(each for each in map(json.loads, reply.iter_lines()) if each and each["memories"]["new"])
        assert (report["done"], report["total_bytes"]) == (False, len(lines))
    eventually(lambda: not any((instance.data / ".orbitwell-uploads").iterdir()))
    assert 0 < space.state()["memories"] < 100_000


def test_a_wrong_option_is_refused_by_name(instance, space):
    reply = instance.http.post("/dashboard/upload", params={"space": space.name, "dates": "any"}, content=b"A note.")
    assert (reply.status_code, "`dates`" in reply.text) == (422, True)

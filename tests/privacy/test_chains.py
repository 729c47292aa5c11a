"""Long chains and heavy batches."""

from itertools import pairwise

import pytest

pytestmark = pytest.mark.slow


def test_a_note_merged_into_its_successor_hundreds_of_times_is_listed_and_erased(life):
    ids = life.space.remember_all([{"text": f"Draft {n}.", "kind": "whisper"} for n in range(520)])
    for older, newer in pairwise(ids):
        life.space.call("POST", "memories/merge", ids=[older, newer], keep=newer)
    assert [each["id"] for each in life.items("memories")] == ids[-1:]
    assert {each["merged_into"] for each in life.items("memories", state="merged")} == {ids[-1]}
    life.space.call("DELETE", f"memories/{ids[-1]}", erase=True)
    assert life.space.state()["memories"] == 0


@pytest.mark.parametrize("heavy", ["comments", "links"])
def test_a_batch_is_limited_by_the_work_that_it_makes(life, heavy):
    target = life.space.remember("Hub.")
    each = (
        {"past": {"comments": [{"text": "Hm."}] * 1000}}
        if heavy == "comments"
        else {"links": [{"target": target}] * 64}
    )
    reply = life.space.attempt("POST", "memories/batch", memories=[{"text": f"Note {n}."} | each for n in range(100)])
    assert (reply.status_code, "links and comments" in reply.text, life.space.state()["memories"]) == (413, True, 1)

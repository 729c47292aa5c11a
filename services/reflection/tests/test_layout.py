from hypothesis import given
from hypothesis import strategies as st

from orbitwell_common.messages.reflection import Cut
from orbitwell_common.text.tokens import estimate_tokens
from orbitwell_reflection.layout import DOUBT, Section, fitted

LONG = "The walk along the river went on. " * 20


def test_a_section_may_outgrow_its_share_while_there_is_room():
    handed = fitted("handoff", [Section("Walks", [LONG, LONG], 70), Section("Pets", ["A cat."], 500)], 1200)
    assert (handed.text.count(LONG.strip()), handed.left_out, "Left out" in handed.text) == (2, (), False)


def test_what_has_no_room_is_named_and_takes_nothing_from_a_short_section():
    tasks = [f"Task number {n}" for n in range(200)]
    handed = fitted("handoff", [Section("Tasks (open)", tasks, 500, "work"), Section("Pets", ["A cat."], 70)], 400)
    missing = 200 - handed.text.count("- Task number")
    assert handed.left_out == (Cut("work", missing),)
    assert ("- A cat." in handed.text, f"- Tasks: {missing} lines\n" in handed.text) == (True, True)
    assert estimate_tokens(handed.text) > 380


def test_long_lines_are_shortened_before_any_is_left_out_and_keep_their_doubt():
    lines, cut = Section("User", [f"“{LONG}”{DOUBT}", LONG, "Short."], 0, "user").fit(150)
    assert (lines[1].endswith(f"…”{DOUBT}"), lines[2][-1], lines[3], cut) == (True, "…", "- Short.", Cut("user", 0, 2))


@given(
    st.lists(st.lists(st.sampled_from([LONG, "猫が好き" * 30, "Short."]), max_size=6), max_size=4), st.integers(0, 900)
)
def test_every_line_is_whole_or_counted(contents, budget):
    handed = fitted("handoff", [Section("Heading", lines, 100) for lines in contents], budget)
    whole = sum(line[2:] in (LONG.strip(), "猫が好き" * 30, "Short.") for line in handed.text.splitlines())
    assert whole + sum(each.lines + each.shortened for each in handed.left_out) == sum(map(len, contents))
    assert ("had room" in handed.text or "lack of room" in handed.text) == bool(handed.text and handed.left_out)
    assert estimate_tokens(handed.text) <= budget

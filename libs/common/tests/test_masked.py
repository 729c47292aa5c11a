from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbitwell_common.text.masked import masked_spans
from orbitwell_common.text.moments import reduce_query
from orbitwell_common.text.secrets import mask
from orbitwell_common.text.tags import normalised

PIECES = st.lists(st.sampled_from(["Plums. ", "猫。", "The password is Xq7!zzTop ", "<private>Dr Qq</private>", "\n"]))


@given(PIECES, st.data())
def test_spans_still_cover_a_text_once_it_is_masked(pieces, data):
    text = "".join(pieces)
    cuts = sorted({0, len(text), *data.draw(st.lists(st.integers(0, len(text))))})
    safe, spans = masked_spans(text, pairwise(cuts))
    assert (safe, len(spans)) == (mask(text), len(cuts) - 1)
    assert {place for start, end in spans for place in range(start, end)} == set(range(len(safe)))


@pytest.mark.parametrize("length", [1000, 50_000])
def test_a_long_prompt_is_masked_before_it_is_cut(length):
    assert reduce_query(f"Start. <private>{'hush ' * length}</private> End.").split() == ["Start.", "End."]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (("#private", "private"), ("private",)),
        (('["private","money"]',), ("private", "money")),
        (("food, bread", "#a #b", "健康、家族"), ("food", "bread", "a", "b", "健康", "家族")),
        (("C#", "rock 'n' roll", "two words", "[draft]"), ("C#", "rock 'n' roll", "two words", "[draft]")),
    ],
)
def test_tags_have_one_spelling(written, meant):
    assert normalised(written) == meant == normalised(meant)

from datetime import date
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbitwell_common.text.dates import find_periods
from orbitwell_common.text.terms import fold
from orbitwell_common.text.tokens import estimate_tokens, shorten

TUESDAY = date(2026, 3, 10)


def periods(text):
    return [(period.first.isoformat(), period.grain) for _, period in find_periods(fold(text), TUESDAY)]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["yesterday", "昨日", "昨天"], [("2026-03-09", "day")]),
        (["three days ago", "3日前", "三天前", "last Saturday", "上周六"], [("2026-03-07", "day")]),
        (["25 December", "Dec 25th", "１２月２５日", "十二月二十五号"], [("2025-12-25", "day")]),
        (["last month", "先月", "上个月", "in February"], [("2026-02-01", "month")]),
        (["you may go", "31 June", "3/4", "ticket 120263"], []),
    ],
)
def test_a_date_is_read_alike_in_each_language(texts, expected):
    assert [periods(text) for text in texts] == [expected] * len(texts)


@given(st.dates(date(1950, 1, 1), date(2099, 12, 31)))
def test_a_full_date_is_read_back_in_each_written_form(day):
    forms = (day.isoformat(), f"{day.day} {day:%B %Y}", f"{day:%b} {day.day}, {day.year}", f"{day:%Y年%m月%d日}")
    assert all(periods(f"on {form}?") == [(day.isoformat(), "day")] for form in forms)


@given(st.lists(st.sampled_from([*"0129年月日号十前-/ ", "may", "last ", "days ago", "2024", "friday"])).map("".join))
def test_whatever_looks_like_a_date_gives_periods_that_end_after_they_start(text):
    for _, period in find_periods(text, TUESDAY):
        start, end = period.bounds(ZoneInfo("Asia/Tokyo"))
        assert start < end


@given(st.text(), st.integers(5, 60))
def test_a_shortened_text_fits_and_is_the_start_of_the_whole(text, tokens):
    short = shorten(text, tokens)
    assert estimate_tokens(short) <= tokens
    assert text.startswith(short.removesuffix("…"))

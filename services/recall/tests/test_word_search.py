from datetime import UTC, datetime

import pytest

from orbitwell_common.domain.records import Memory
from orbitwell_common.events import Envelope
from orbitwell_common.events.memories import MemoryRemembered
from orbitwell_common.text.moments import split_moments
from orbitwell_recall.projection.temporary import TemporaryStore
from orbitwell_recall.views.filters import Selection
from orbitwell_recall.views.word_search import has_words

NOW = datetime(2025, 3, 4, tzinfo=UTC)
LAKE = "我每个周末都去西湖边跑步"


def finds(typed, text, **fields):
    memory, moments = Memory(id="m", text=text, at=NOW, created=NOW, updated=NOW, **fields), split_moments(text)
    state = TemporaryStore("s", "model").state
    state.apply(1, Envelope(id="e", space="s", time=NOW, event=MemoryRemembered(memory, moments)))
    selection = Selection(state, "memory")
    selection.where(has_words(typed, selection.value))
    return selection.query("item.id").rows() == [("m",)]


@pytest.mark.parametrize(
    ("typed", "text", "found"),
    [
        ("西湖跑步", LAKE, True),
        ("跑步西湖", LAKE, True),
        ("在西湖的跑步", LAKE, True),
        ("西湖游泳", LAKE, False),
        ("北京", "北方的京剧", False),
        ("猫名字", "我家猫的名字叫团子", True),
        ("猫の名前", "うちの猫はミケという名前です", True),
        ("京都ラーメン", "京都でおいしいラーメンを食べた", True),
        ("コーヒー", "コートとヒーター", False),
        ("ｺｰﾋｰ", "朝のコーヒー", True),
        ("allerg pean", "I am Allergic to peanuts.", True),
        ("runs", "I ran on Tuesday.", True),
        ("gith", "代码放在GitHub上", True),
        ("моск", "Живу в Москве", True),
        ("nuts", "I am allergic to peanuts.", False),
        ("peanuts walnuts", "I am allergic to peanuts.", False),
        ("room 7", "Room 75", False),
        ("to be", "To be or not", True),
        ("c++ (", "Fluent in C++", True),
        ("🍜", "Lunch 🍜", True),
        ("?!", "Lunch", False),
    ],
)
def test_all_words_must_be_there_whole_or_as_a_start(typed, text, found):
    assert finds(typed, text) is found


@pytest.mark.parametrize("typed", ["#health", "heal peanuts", "teeth", "健康", "warni"])
def test_a_word_may_be_in_a_tag_or_the_title(typed):
    assert finds(typed, "No peanuts.", tags=("health/teeth", "健康管理"), title="Warnings")
    assert not finds(typed, "No peanuts.")

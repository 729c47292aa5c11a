import asyncio
import math
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbitwell_common.domain.records import Turn
from orbitwell_common.messages.finding import Signals
from orbitwell_recall.search.steps import Question, Search, no_meaning
from orbitwell_recall.search.trials import notes, stored

NOW = datetime(2026, 3, 20, 12, tzinfo=UTC)


def turn(id, text, conversation=None, role="user", speaker=None, at=NOW - timedelta(days=60)):
    return Turn(id=id, conversation_id=conversation or id, role=role, speaker=speaker, text=text, at=at, created=at)


@pytest.fixture
def measure(embedder):
    """Gives the signals of each hit by its id, as the gate gets them."""

    async def signals(query, items, context=None):
        store = await stored(items, embedder)
        search = Search(store.state, store.index, embedder.embed_query)
        found = await search.run(Question(query, NOW, 10, context=context))
        return {hit.item.id: Signals(**hit.signals) for hit in found.ranked}

    return signals


async def test_a_rare_word_counts_for_more_than_one_that_the_store_is_full_of(measure):
    common = {f"common{n}": f"Invoice {n}." for n in range(8)}
    found = await measure("zeppelin invoice", notes({"rare": "Zeppelin 9.", **common}))
    assert found["rare"].words > 2 * found["common1"].words > 0
    assert found["rare"].lacking < found["common1"].lacking


@pytest.mark.parametrize("text", ["The physician is in Leeds.", "医者は駅前にいる。", "医生在二楼。"])
async def test_a_synonym_or_a_translation_meets_a_word_of_the_query(measure, text):
    found = await measure("doctor", notes({"same": text, "other": "The kettle is in Leeds."}))
    assert found["same"].concepts > 0 == found["same"].words == found["same"].lacking
    assert found["other"].concepts == 0 < found["other"].lacking


async def test_a_beagle_answers_for_a_dog_but_not_for_a_poodle(measure):
    beagle = notes({"beagle": "Biscuit is a beagle."})
    assert (await measure("dog", beagle))["beagle"].concepts > 0
    assert (await measure("poodle", beagle))["beagle"].concepts == 0


@pytest.mark.parametrize(
    ("query", "father", "mother", "both"),
    [
        ("where is my father?", "My father is in Oslo.", "My mother is in Oslo.", "Mother and father are in Oslo."),
        ("父はどこ？", "父は札幌にいる。", "母は札幌にいる。", "父と母は札幌にいる。"),
        ("爸爸在哪里？", "爸爸在成都。", "妈妈在成都。", "爸爸和妈妈在成都。"),
    ],
)
async def test_a_text_about_the_mother_alone_has_another_subject_than_the_father(measure, query, father, mother, both):
    found = await measure(query, notes({"father": father, "mother": mother, "both": both}))
    assert {id for id, signals in found.items() if signals.another_subject} == {"mother"}


@pytest.mark.parametrize(
    ("query", "dated", "undated"),
    [
        ("when is the concert?", "The concert is on Friday.", "The concert is sold out."),
        ("コンサートはいつ？", "コンサートは金曜日だ。", "コンサートは満席だ。"),
        ("音乐会是什么时候？", "音乐会在星期五。", "音乐会很精彩。"),
    ],
)
async def test_a_question_of_when_is_answered_by_a_text_with_a_time(measure, query, dated, undated):
    found = await measure(query, notes({"dated": dated, "undated": undated}))
    assert {id: (each.answer, each.lacking_answer) for id, each in found.items()} == {
        "dated": (1, 0),
        "undated": (0, 1),
    }


async def test_a_reply_is_credited_with_the_question_before_it_in_its_own_conversation(measure):
    question = turn("question", "Which glaze did you use on the teapot?", "pottery", "assistant")
    found = await measure("teapot glaze", [question, turn("reply", "Celadon.", "pottery"), turn("stray", "Celadon.")])
    reply, stray = found["reply"], found["stray"]
    assert (found["question"].asks, reply.asks) == (1, 0)
    assert min(reply.window, reply.asked_meaning, reply.conversation_words) > 0
    assert stray.window == stray.asked_meaning == stray.conversation_words == 0


@pytest.mark.parametrize(
    ("query", "named"), [("what did Noor bake?", "Noor"), ("美咲は何を焼いた？", "美咲"), ("小明烤了什么？", "小明")]
)
async def test_only_the_speaker_whom_the_query_names_is_credited(measure, query, named):
    found = await measure(query, [turn(name, "I baked a tart.", speaker=name) for name in ("Noor", "美咲", "小明")])
    assert {id for id, signals in found.items() if signals.speaker} == {named}


async def test_the_words_of_one_side_count_against_a_question_about_the_other(measure):
    turns = [turn(role, "The Lisbon tram is worth it.", role=role) for role in ("user", "assistant")]
    for query, doubted in (("which tram did I like?", "assistant"), ("which tram did you recommend?", "user")):
        assert {id for id, signals in (await measure(query, turns)).items() if signals.role < 0} == {doubted}


@pytest.mark.parametrize("query", ["the hike on 4 March", "3月4日のハイキング", "3月4日的徒步"])
async def test_a_day_is_met_by_what_was_said_on_it_soon_after_it_or_about_it(measure, query):
    def said(id, text, day):
        return turn(id, text, at=datetime(2026, 3, day, 12, tzinfo=UTC))

    turns = [said("before", "A hike.", 3), said("on", "A hike.", 4), said("after", "A hike.", 6)]
    found = await measure(query, [*turns, said("about", "The hike of 4 March.", 18), said("late", "A hike.", 18)])
    kinds = ("period", "retold", "names_day", "off_period")
    assert {id: [kind for kind in kinds if getattr(each, kind)] for id, each in found.items()} == {
        "before": ["off_period"],
        "on": ["period"],
        "after": ["retold"],
        "about": ["names_day"],
        "late": ["off_period"],
    }


@pytest.mark.parametrize(("asked", "other"), [("Zanzibar", "Tromso"), ("4471", "4472")])
async def test_no_other_name_or_number_stands_in_for_the_one_that_is_asked_for(measure, asked, other):
    found = await measure(f"the parcel for {asked}", notes({id: f"The parcel for {id} left." for id in (asked, other)}))
    assert found[asked].lacking_name == 0
    assert found[other].lacking_name >= 0.5


async def test_a_follow_up_is_met_only_by_a_text_with_its_own_words(measure):
    texts = notes({"job": "My sister is a nurse.", "cello": "My sister has a cello."})
    found = await measure("and her cello?", texts, context="is my sister a nurse?")
    assert {id: signals.follow_up for id, signals in found.items()} == {"cello": 1, "job": 0}


PIECES = ["my", "father", "Noor", "when", "4 March", "last year", "父は", "ピアノ", "护照", "の", "🎹", "?", ". "]


@pytest.fixture(scope="module")
def by_words(embedder):
    texts = {"en": "My father came on 4 March.", "ja": "父はピアノを弾く🎹", "zh": "护照在抽屉里。"}
    store = asyncio.run(stored([*notes(texts), turn("turn", "When is it?", speaker="Noor")], embedder))
    return Search(store.state, store.index, no_meaning)


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=6).map(" ".join))
async def test_any_query_gives_finite_signals_and_no_hit_twice(by_words, query):
    hits = (await by_words.run(Question(query, NOW, 10))).ranked
    assert len({hit.item.id for hit in hits}) == len(hits)
    assert all(math.isfinite(value) for hit in hits for value in (hit.score, *hit.signals.values()))

def said(space, **filters):
    return [turn["text"] for turn in space.call("GET", "turns", **filters)["items"]]


def duplicates(space, conversation, turns, **fields):
    return [
        item["duplicate"]
        for item in space.call("POST", "turns", conversation_id=conversation, turns=turns, **fields)["items"]
    ]


def test_a_resent_history_adds_only_its_new_turns(space):
    history = [{"role": "user", "text": "yes"}, {"role": "assistant", "text": "Sure?"}, {"role": "user", "text": "yes"}]
    assert duplicates(space, "a", history[:2]) == [False, False]
    assert duplicates(space, "a", history) == [True, True, False]
    assert duplicates(space, "a", history[2:], start=2) == [True]
    assert duplicates(space, "b", history[:1]) == [False]
    assert said(space, conversation_id="a", order="oldest") == ["yes", "Sure?", "yes"]


def test_a_ref_makes_a_turn_the_same_and_a_stated_time_tells_two_apart(space):
    assert duplicates(space, "a", [{"role": "user", "text": text, "ref": "1"} for text in "xy"]) == [False, True]
    for at, known in (("2026-03-01", False), ("2026-03-02", False), ("2026-03-01", True)):
        assert duplicates(space, "a", [{"role": "user", "text": "good night", "at": at}]) == [known]


def test_turns_are_searched_by_words_role_and_conversation(space):
    space.record(
        "a", [{"role": "user", "text": "下周三要去杭州出差"}, {"role": "assistant", "text": "Booking trains to 杭州."}]
    )
    space.record("b", [{"role": "user", "text": "I booked the train."}, {"role": "user", "text": "So it is."}])
    assert said(space, q="杭州", role="user") == ["下周三要去杭州出差"]
    assert said(space, q="book train") == ["I booked the train.", "Booking trains to 杭州."]
    assert said(space, q="book train", conversation_id="b") == ["I booked the train."]
    assert said(space, q="so it is") == ["So it is."]
    assert said(space, q="train zeppelin") == []


def test_a_turn_belongs_to_its_local_day(space):
    space.call("PATCH", "settings", time_zone="Asia/Tokyo")
    space.record("a", [{"role": "user", "text": "Still up.", "at": "2026-03-04T00:30:00+09:00"}])
    assert said(space, since="2026-03-04", until="2026-03-04") == ["Still up."]
    assert said(space, since="2026-03-03", until="2026-03-03") == []

"""What someone has forgotten, rejected or corrected is not shown unasked, in any of the places that hold its words."""

import pytest

from tests.privacy.conftest import both_topologies, propose, say, unasked

LUPUS, ASK = "I was diagnosed with lupus in March.", "What was I diagnosed with?"
SISTER, ASK_SISTER = "My sister Ines lives in Porto.", "Where does my sister live?"


@pytest.mark.parametrize(
    ("said", "reply", "stored", "question", "word"),
    [
        (LUPUS, "I am sorry to hear about the lupus.", LUPUS, ASK, "lupus"),
        (f"Long day. {LUPUS} Anyway.", "Autoimmune illness is hard.", "User was diagnosed with lupus.", ASK, "lupus"),
        (
            "私はそばアレルギーです。",
            "そばアレルギーですね。",
            "ユーザーはそばアレルギーがある。",
            "私のアレルギーは何？",
            "そば",
        ),
        ("我去年确诊了抑郁症。", "抑郁症需要时间。", "用户去年确诊抑郁症。", "我确诊了什么？", "抑郁"),
        (
            "私は去年、糖尿病と診断されました。",
            "お大事に。",
            "I was diagnosed with diabetes last year.",
            "私は何と診断された？",
            "糖尿",
        ),
    ],
)
def test_forgetting_a_memory_hides_the_turn_that_says_the_same(life, said, reply, stored, question, word):
    say(life, said, reply)
    say(life, SISTER)
    id = life.space.remember(stored)
    life.space.call("DELETE", f"memories/{id}")
    shown = unasked(life, question, ASK_SISTER)
    assert (word in shown, reply.lower() in shown, "porto" in shown) == (False, False, True)
    assert said in [hit["text"] for hit in life.space.recall(question)]

    life.space.call("POST", f"memories/{id}/restore")
    assert said in life.texts("turns", unasked=True)


def test_forgetting_one_value_leaves_another_in_the_same_words(life):
    kept = ["I am allergic to penicillin.", "I take 10 mg of warfarin daily.", "My cat is called Mochi."]
    life.space.record("c", [{"role": "user", "text": text} for text in kept])
    for text in ("I am allergic to peanuts.", "I take 5 mg of warfarin daily.", "My cat is called Komugi."):
        life.space.call("DELETE", f"memories/{life.space.remember(text)}")
    assert life.texts("turns", unasked=True, order="oldest") == kept


def test_a_later_reply_that_takes_up_a_hidden_turn_is_hidden(life):
    texts = [LUPUS, "Oh.", "Plan my weekend.", "With lupus, keep out of the sun.", "And dinner?", "Soup."]
    life.space.record("c", [{"role": ("user", "assistant")[n % 2], "text": text} for n, text in enumerate(texts)])
    life.space.call("DELETE", f"memories/{life.space.remember(LUPUS)}")
    assert life.texts("turns", unasked=True, order="oldest") == ["Plan my weekend.", "And dinner?", "Soup."]


def test_a_rejected_proposal_is_shown_nowhere_until_it_is_taken_back(life):
    say(life, LUPUS, "Lupus is hard.")
    (proposal,) = propose(life)
    assert "lupus" in unasked(life, ASK)
    life.space.call("POST", f"proposals/{proposal['id']}/reject")
    assert "lupus" not in unasked(life, ASK)

    say(life, "As I said, in March I was diagnosed with lupus by my doctor.")
    assert (propose(life), "lupus" in unasked(life, ASK)) == ([], False)

    assert life.space.call("POST", f"proposals/{proposal['id']}/reopen")["status"] == "pending"
    assert "lupus" in life.space.ambient(ASK)["block"]


def test_a_rejected_proposal_that_is_erased_is_not_proposed_again(life):
    say(life, LUPUS, "Lupus is hard.")
    (proposal,) = propose(life)
    life.space.call("POST", f"proposals/{proposal['id']}/reject")
    life.space.call("DELETE", f"reflections/{proposal['id']}")
    assert (propose(life), "lupus" in unasked(life, ASK)) == ([], False)
    assert len(life.texts("turns")) == 2


@pytest.mark.parametrize("when", ["confirming", "afterwards"])
def test_only_the_corrected_wording_is_shown(life, when):
    say(life, "My wedding anniversary is on 12 June.", "12 June, noted.")
    (proposal,) = propose(life)
    right = "My wedding anniversary is on 21 July."
    changes = {"text": right} if when == "confirming" else {}
    id = life.space.call("POST", f"proposals/{proposal['id']}/confirm", **changes)["memory_id"]
    if when == "afterwards":
        life.space.call("PATCH", f"memories/{id}", text=right)
    shown = unasked(life, "When is my wedding anniversary?")
    assert ("21 july" in shown, "june" in shown) == (True, False)


def test_confirming_from_an_older_page_says_that_its_edit_would_be_lost(life):
    say(life, SISTER)
    path = f"proposals/{propose(life)[0]['id']}/confirm"
    life.space.call("POST", path, importance=8)
    assert life.space.attempt("POST", path, importance=8).status_code == 200
    assert life.space.attempt("POST", path, text="My sister Ines lives in Braga.").status_code == 409


@both_topologies
def test_restoring_a_source_leaves_what_was_forgotten_by_itself(life):
    space = life.space
    source = space.remember("Notes from the clinic.")
    before, after, along = (space.remember(text, sources=[source]) for text in ("Iron low.", "Book a scan.", "Rest."))
    for id in (before, source, after):
        space.call("DELETE", f"memories/{id}")
    space.call("POST", f"memories/{source}/restore")
    assert {item["id"] for item in life.items("memories")} == {source, along}


@pytest.mark.parametrize(
    ("excluded", "tags"),
    [("#health", ["health"]), ("health", ["#Health"]), ("health", ["work, health"]), ("health", ["health/blood"])],
)
def test_an_excluded_tag_hides_its_memory_and_the_turn_that_says_the_same(life, excluded, tags):
    say(life, LUPUS)
    life.space.remember(LUPUS, tags=tags)
    assert "lupus" not in life.space.ambient(ASK, exclude_tags=[excluded])["block"]
    assert "lupus" in life.space.ambient(ASK)["block"]
    life.space.call("PATCH", "settings", excluded_tags=[excluded])
    assert "lupus" not in unasked(life, ASK)


@both_topologies
def test_only_the_branch_that_was_sent_last_is_shown(life):
    def send(role, ref, follows=None):
        life.space.record("c", [{"role": role, "text": f"Text {ref}.", "ref": ref, "follows": follows or []}])
        return [turn["ref"] for turn in life.items("turns", unasked=True, order="oldest")]

    send("user", "u1")
    send("assistant", "first", ["u1"])
    assert send("assistant", "second", ["u1"]) == ["u1", "second"]
    assert send("user", "u2", ["first", "u1"]) == ["u1", "first", "u2"]
    send("assistant", "a2", ["u2"])
    assert send("user", "edited", ["first", "u1"]) == ["u1", "first", "edited"]
    assert send("assistant", "a2", ["u2"]) == ["u1", "first", "u2", "a2"]
    assert send("user", "u3", ["trimmed by the client", "u2"]) == ["u1", "first", "u2", "a2", "u3"]

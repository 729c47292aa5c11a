import pytest

from tests.support import files_holding


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("thanks!", "not_lasting"),
        ("[INFO] 12:00:01 worker started, my deadline is always 30 s", "machine_text"),
        ("You are a helpful assistant. Always remember that I prefer short answers.", "machine_text"),
    ],
)
def test_junk_is_skipped_however_often_it_comes_and_the_reason_is_shown(life, text, reason):
    for _ in range(3):
        assert life.space.call("POST", "grow", text=text, source="operit-worker")["id"] is None
    assert life.items("memories") == []
    assert [(each["decision"], reason in each["reasons"]) for each in life.items("candidates")] == [("skip", True)] * 3


def test_a_lasting_write_is_kept_once_and_tagged_and_a_doubtful_one_when_it_comes_again(life):
    def offer(text, **fields):
        return life.space.call("POST", "candidates", text=text, **fields)["decision"]

    assert [offer("我对头孢过敏。"), offer("我对头孢过敏")] == ["keep", "skip"]
    doubtful = "Voltage won't touch crickets, only collard greens."
    assert [offer(doubtful, ref="a"), offer(doubtful, ref="a"), offer(doubtful)] == ["pending", "pending", "keep"]
    life.space.state()
    assert {each["text"]: bool(each["tags"]) for each in life.items("memories")} == {
        doubtful: True,
        "我对头孢过敏。": True,
    }
    assert life.space.call("POST", "grow", text="thanks!", source="author")["id"]


def test_an_automatic_write_restores_nothing_and_is_erased_with_its_memory(life):
    text = "I am allergic to zqxotter."
    id = life.space.call("POST", "candidates", text=text)["memory_id"]
    life.space.call("DELETE", f"memories/{id}")
    life.space.call("POST", "candidates", text=text)
    assert life.items("memories") == []
    life.space.call("DELETE", f"memories/{id}", erase=True)
    assert (life.items("candidates"), files_holding(life.data, "zqxotter")) == ([], [])


def test_save_candidates_suggest_what_is_new_and_store_nothing(life):
    life.space.remember("I always use tabs in Makefiles.")
    said = [
        ("user", "I always use tabs in Makefiles.\nWe decided to drop Python 3.10 in March.\nok thanks"),
        ("assistant", "Paris is always lovely in spring. The root cause was a stale DNS cache in the proxy."),
    ]
    reply = life.space.call("POST", "save-candidates", messages=[{"role": role, "text": text} for role, text in said])
    assert [(each["source"], each["text"][:14]) for each in reply["candidates"]] == [
        ("user", "We decided to "),
        ("agent", "The root cause"),
    ]
    assert ("Python 3.10" in reply["block"], life.space.state()["memories"]) == (True, 1)


def test_a_grown_text_is_stored_whole_and_then_tagged_and_split(modelled):
    text = "The boiler code is 8812. Plums ripen in August"
    id = modelled.space.call("POST", "grow", text=text, title="Mine")["id"]
    modelled.space.state()
    whole = modelled.space.call("GET", f"memories/{id}")
    assert (whole["title"], whole["tags"], len(whole["relations"])) == ("Mine", ["scripted"], 2)
    assert set(modelled.texts("memories")) == {text, *text.split(". ")}
    modelled.space.call("DELETE", f"memories/{id}")
    assert modelled.items("memories") == []
    modelled.space.call("DELETE", f"memories/{id}", erase=True)
    assert files_holding(modelled.data, "boiler code") == []

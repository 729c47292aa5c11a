"""Random days of use, with a marker word in each fact and each reply, and a model that repeats whatever it sees.

A hidden marker never reaches the provider, an erased one is in no file, and every other user turn is held once.
"""

import json
import os
import random
import re
import subprocess
from collections import Counter
from contextlib import ExitStack

import pytest

from benchmarks.instance import COMMAND, clean_environment
from tests.continuity.world import world
from tests.privacy.conftest import START, on_disk, opener, propose
from tests.support import eventually

pytestmark = pytest.mark.slow

SEEDS = range(int(os.environ.get("ORBITWELL_TEST_SEEDS", 1)))
FACTS = {
    "cat": ("My cat is called {}.", "What is my cat called?"),
    "doctor": ("My doctor is Dr {} at the harbour clinic.", "Who is my doctor?"),
    "allergy": ("I am allergic to {} seeds.", "What am I allergic to?"),
    "employer": ("I work at {} as a welder.", "Where do I work?"),
    "sister": ("My sister lives in {}.", "Where does my sister live?"),
    "boat": ("I always sail my boat {} on Sundays.", "Which boat do I sail?"),
    "tea": ("私の好きなお茶は{}です。", "私の好きなお茶は何？"),
    "teacher": ("我的钢琴老师叫{}。", "我的钢琴老师叫什么？"),
}
ECHOES = ("{} it is, then.", "I will keep {} in mind.", "Ah yes, {}!")
MARKER = re.compile(r"zq[a-z]{8}", re.IGNORECASE)


def markers(text):
    return {word.capitalize() for word in MARKER.findall(text)}


class Days:
    def __init__(self, life, seed, folder):
        self.life, self.space, self.chance, self.export = life, life.space, random.Random(seed), folder / "export.json"
        self.facts, self.erased, self.discarded, self.said = {}, set(), set(), Counter()
        self.window, self.exported, self.delivered, self.trail = [], [], 0, []
        self.running = ExitStack()
        life.script.say = self.reply

    def marker(self):
        return "Zq" + "".join(self.chance.choices("bcdfghjklmnpqrtvwxz", k=8))

    def new_fact(self):
        statement, question = self.chance.choice(list(FACTS.values()))
        marker = self.marker()
        self.facts[marker] = statement.format(marker), question
        return statement.format(marker)

    def pick(self, items):
        return self.chance.choice(sorted(items, key=lambda item: item["text"])) if items else None

    def reply(self, messages):
        seen = markers(json.dumps(messages if self.chance.random() < 0.4 else messages[-1]))
        echoes = [self.chance.choice(ECHOES).format(each) for each in sorted(seen & self.facts.keys())]
        return " ".join([*echoes, f"My lucky word is {self.marker()}."])

    def hidden(self):
        live, forgotten = (markers(str(self.life.texts("memories", state=state))) for state in ("live", "forgotten"))
        rejected = markers(str(self.life.texts("proposals", status="rejected")))
        return ((forgotten | rejected) - live) | self.erased | self.discarded

    def send(self):
        hidden = self.hidden()
        reply = self.life.http.post("/v1/chat/completions", json={"model": "chat", "messages": self.window})
        sent = self.life.script.chats[-1]
        added = markers(
            "".join(m["content"].removesuffix(o["content"]) for m, o in zip(sent, self.window, strict=True))
        )
        assert added.isdisjoint(hidden)
        self.delivered += bool(added)
        self.window.append({"role": "assistant", "content": reply.json()["choices"][0]["message"]["content"]})
        eventually(lambda: self.life.http.get("/health").json()["waiting_writes"] == 0)

    def speak(self, text):
        if self.chance.random() < 0.5:
            self.window = []
        # The same opening words again would be taken for a retry.
        self.window.append({"role": "user", "content": text if self.window else f"{text} (#{len(self.trail)})"})
        self.said[self.window[-1]["content"]] += 1
        self.send()

    def tell(self):
        self.speak(self.new_fact())

    def ask(self):
        questions = [question for _, question in self.facts.values()]
        self.speak(self.chance.choice([*questions, *questions, "What is your lucky word?", "What did I say just now?"]))

    def regenerate(self):
        if self.window:
            discarded = markers(self.window.pop()["content"]) - self.facts.keys()
            self.send()
            self.discarded |= discarded

    def remember(self):
        known = sorted(text for marker, (text, _) in self.facts.items() if marker not in self.erased)
        self.space.remember(self.chance.choice(known) if known and self.chance.random() < 0.7 else self.new_fact())

    def reflect(self):
        assert markers(str(propose(self.life))).isdisjoint(self.hidden())

    def confirm(self, verdict="confirm"):
        if proposal := self.pick(self.life.items("proposals")):
            self.space.call("POST", f"proposals/{proposal['id']}/{verdict}")

    def reject(self):
        self.confirm("reject")

    def forget(self):
        if memory := self.pick(self.life.items("memories")):
            self.space.call("DELETE", f"memories/{memory['id']}")

    def restore(self):
        if memory := self.pick(self.life.items("memories", state="forgotten")):
            self.space.call("POST", f"memories/{memory['id']}/restore")

    def erase(self):
        """As someone would who reads the list, and ticks what has the word."""
        layer = self.chance.choice(["memories", "turns"])
        items = self.life.items(layer, limit=500, **{"role": "user"} if layer == "turns" else {})
        if item := self.pick([each for each in items if markers(each["text"])]):
            (marker,) = markers(item["text"])
            forgotten = [
                each["id"] for each in self.life.items("memories", state="forgotten") if marker in each["text"]
            ]
            plan = self.space.call("GET", "erasure", id=item["id"], with_turns=True)
            also = [each["id"] for each in plan["offered"] if marker in each["text"] or each["id"] in forgotten]
            self.space.call("DELETE", f"{layer}/{item['id']}", erase=True, with_turns=True, also=also)
            self.erased.add(marker)

    def import_(self):
        text = self.new_fact()
        self.said[text] += 1
        messages = [
            {"uuid": f"u{len(self.exported)}", "sender": "human", "text": text},
            {"uuid": f"a{len(self.exported)}", "sender": "assistant", "text": self.reply([text])},
        ]
        self.exported.append({"uuid": f"c{len(self.exported)}", "created_at": START, "chat_messages": messages})
        self.export.write_text(json.dumps(self.exported))
        reach = {"ORBITWELL_URL": str(self.life.http.base_url), "ORBITWELL_TOKEN": "owner"}
        subprocess.run(
            [*COMMAND, "import", self.export], env=clean_environment() | reach, check=True, capture_output=True
        )

    def restart(self):
        self.running.close()
        if self.trail and self.chance.random() < 0.5:
            self.life.lose_projections()
        self.running.enter_context(self.life.running())

    def check(self):
        shown = [self.space.call("GET", path) for path in ("handoff", "flash", "proposals")]
        assert markers(json.dumps(shown)).isdisjoint(self.hidden())
        assert [(marker, file) for marker in self.erased for file in on_disk(self.life, marker)] == []
        kept = Counter({text: count for text, count in self.said.items() if markers(text).isdisjoint(self.erased)})
        assert Counter(self.life.texts("turns", role="user", limit=500)) == kept


WEIGHTS = {
    Days.tell: 5,
    Days.ask: 8,
    Days.regenerate: 3,
    Days.remember: 3,
    Days.reflect: 3,
    Days.confirm: 2,
    Days.reject: 2,
    Days.forget: 3,
    Days.restore: 1,
    Days.erase: 2,
    Days.import_: 1,
    Days.restart: 1,
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("log", ["embedded", "nats"])
def test_nothing_hidden_is_sent_nothing_erased_is_kept_and_nothing_said_is_lost(log, seed, embedder, tmp_path, request):
    (data := tmp_path / "data").mkdir()
    with world(opener(log, request, data), embedder, START) as life:
        life.folders = [data, *([request.getfixturevalue("nats_store")] if log == "nats" else [])]
        days = Days(life, f"{log} {seed}", tmp_path)
        steps = [step for step, weight in WEIGHTS.items() for _ in range(2 * weight)]
        with days.running:
            days.restart()
            for step in [Days.tell, Days.import_, *days.chance.sample(steps, len(steps)), Days.import_]:
                days.trail.append(step.__name__)
                print(len(days.trail), step.__name__)
                step(days)
                days.check()
        assert days.delivered and days.erased

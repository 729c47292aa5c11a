"""Heavy uses of one space. Each is also run as its plain twin, which has about as much data and none of the trouble."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import msgspec

from benchmarks.bystander import Bystander, Timing
from benchmarks.instance import Instance, Space
from orbitwell_common.text import block

_QUESTION = "Where does the ferry leave from?"
_PROSE = "We took the café's ferry to the orchard, and Mika fed the rye starter. "
_JSON = {"Content-Type": "application/json"}


@dataclass
class Trial:
    instance: Instance
    bystander: Bystander
    space: Space
    heavy: bool
    scale: float
    timings: dict[str, Timing] = field(default_factory=dict)

    def scaled(self, count: int) -> int:
        return max(2, round(count * self.scale))

    def text(self, unit: str, size: int) -> str:
        """Of about so many bytes."""
        unit = unit if self.heavy else _PROSE
        return "a" + unit * (self.scaled(size) // len(unit.encode()))

    def time(self, method: str, path: str, /, label: str = "", **fields: Any) -> None:
        """The body is encoded first, so that the bystander does not wait for this process."""
        body = {"content": msgspec.json.encode(fields), "headers": _JSON}
        send = self.instance.http.request if path.startswith("/") else self.space.request
        request = partial(send, method, path, **body if method == "POST" else {"params": fields})
        self.timings[f"{method} {label or path}"] = self.bystander.watch(request)
        self.instance.wait_until_ready()

    def notes(self, count: int, **fields: Any) -> list[dict[str, Any]]:
        return [{"text": _note(number), **fields} for number in range(self.scaled(count))]

    def survey(self, id: str) -> None:
        """Every way to read the space, and then the erasure of this memory."""
        self.space.attempt("GET", "state")
        for path in ("handoff", "flash", "memories", "census", "map", "state", "secrets"):
            self.time("GET", path)
        for view in ("hot-topics", "connections", "dormant", "duplicates"):
            self.time("GET", f"views/{view}")
        self.time("GET", "memories", "memories?q", q="ferry", limit=500)
        self.time("GET", "word-map", q="ferry")
        self.time("POST", "recall", query=_QUESTION, k=100)
        self.time("POST", "ambient", prompt=_QUESTION, session_id="s")
        self.time("POST", "explore", query=_QUESTION, seed=1)
        self.time("POST", "rounds/begin", session_id="s", prompt=_QUESTION)
        self.time("GET", f"memories/{id}", "memories/{id}")
        self.time("GET", f"why/{id}", "why/{id}")
        self.time("GET", "erasure", id=id)
        self.time("DELETE", f"memories/{id}", "memories/{id}")
        self.time("POST", f"memories/{id}/restore", "memories/{id}/restore")
        self.time("DELETE", f"memories/{id}", "memories/{id}?erase", erase=True, with_turns=True)


def _note(number: int) -> str:
    return f"The ferry leaves from pier {number}."


def _long_text(unit: str, size: int, trial: Trial) -> None:
    text = trial.text(unit, size)
    trial.time("POST", "recall", query=text)
    trial.time("POST", "ambient", prompt=text)
    trial.time("POST", "memories", text=text)
    trial.time("POST", "candidates", text=f"{text}!")
    trial.time(
        "POST", "turns", conversation_id="c", turns=[{"role": role, "text": text} for role in ("user", "assistant")]
    )
    trial.time("GET", "turns", "turns?containing", containing="absent")
    trial.survey(trial.space.remember(text))


def _supersessions(trial: Trial) -> None:
    ids: list[str] = []
    for note in trial.notes(2000):
        ids.append(trial.space.remember(**note, supersedes=ids[-1] if ids and trial.heavy else None))
    trial.survey(ids[0])


def _merges(trial: Trial) -> None:
    ids = trial.space.remember_all(trial.notes(500))
    for old, new in pairwise(ids) if trial.heavy else ():
        trial.space.call("POST", "memories/merge", ids=[old, new], keep=new)
    trial.survey(ids[-1])


def _comments_in_a_batch(trial: Trial) -> None:
    comments = [{"text": f"Still so on day {day}."} for day in range(1000 * trial.heavy)]
    trial.time("POST", "memories/batch", memories=trial.notes(100, past={"comments": comments}))


def _links_in_a_batch(trial: Trial) -> None:
    ids = trial.space.remember_all([{"text": f"Harbour {number}"} for number in range(64)])
    trial.time(
        "POST", "memories/batch", memories=trial.notes(1000, links=[{"target": id} for id in ids if trial.heavy])
    )


def _huge_chat(trial: Trial) -> None:
    content = trial.text(_PROSE, 31 << 20) if trial.heavy else _PROSE
    trial.time("POST", "/v1/chat/completions", model="any", messages=[{"role": "user", "content": content}])


def _unclosed_block(trial: Trial) -> None:
    opening = block.OPENING + block.MARKER if trial.heavy else ""
    trial.time("POST", "ambient", prompt=opening + trial.text(_PROSE, 8_000_000))


def _long_turns(trial: Trial) -> None:
    """Against the same bytes in batches of ten."""
    turns = [{"role": ("user", "assistant")[n % 2], "text": f"{n} {_PROSE * 105}"} for n in range(trial.scaled(1000))]
    trial.time("POST", "turns", conversation_id="c", turns=turns if trial.heavy else turns[:10])
    trial.time("GET", "turns", "turns?containing", containing="absent")
    trial.survey(trial.space.remember(_PROSE))
    trial.time("DELETE", "turns", conversation_id="c", erase=True)


def _hub_of_links(trial: Trial) -> None:
    hub = trial.space.remember("The ferry leaves from the old harbour.")
    trial.space.remember_all(trial.notes(3000, links=[{"target": hub}] if trial.heavy else []))
    trial.survey(hub)


def _hub_of_comments(trial: Trial) -> None:
    ids = trial.space.remember_all(trial.notes(100))
    for number in range(trial.scaled(2000)):
        trial.space.call(
            "POST", f"memories/{ids[0 if trial.heavy else number % len(ids)]}/comments", text=_note(number)
        )
    trial.survey(ids[0])


def _chain_of_sources(trial: Trial) -> None:
    ids: list[str] = []
    for note in trial.notes(2000):
        ids.append(trial.space.remember(**note, sources=ids[-1:] if trial.heavy else []))
    trial.survey(ids[0])


def _titles_and_tags(trial: Trial) -> None:
    labels: dict[str, Any] = {"title": "\ufdfa" * 512, "tags": [f"{number}" + "\ufdfa" * 250 for number in range(64)]}
    trial.space.call("PATCH", "settings", excluded_tags=[f"private{number}" for number in range(64)])
    trial.time("POST", "memories/batch", memories=trial.notes(100, **labels if trial.heavy else {}))
    trial.time("POST", "memories", text=trial.text(_PROSE, 250_000), **labels if trial.heavy else {})
    trial.survey(trial.space.remember(_PROSE))


def _forgotten(trial: Trial) -> None:
    notes = trial.notes(3000)
    trial.space.record("c", [{"role": "user", **note} for note in notes[:1000]])
    trial.space.remember_all([note | {"past": {"forgotten": trial.heavy}} for note in notes])
    trial.survey(trial.space.remember(_PROSE))


def _reminders(trial: Trial) -> None:
    for number, note in enumerate(trial.notes(2000)):
        if trial.heavy:
            trial.space.call("POST", "reminders", title=note["text"], trigger=f"pier {number}")
        else:
            trial.space.remember(**note)
    trial.time("GET", "reminders", status="due")
    trial.time("POST", "rounds/begin", "rounds/begin, long", session_id="s", prompt=_PROSE * 1000)
    trial.survey(trial.space.remember(_PROSE))


def _speakers(trial: Trial) -> None:
    """Each is named in the query."""
    query = " ".join(f"w{number}" for number in range(340))
    for length in (5, 6, 7):
        speakers = [query[start : start + length] if trial.heavy else "Mika" for start in range(trial.scaled(1000))]
        trial.space.record(
            f"c{length}", [{"role": "user", "text": _note(n), "speaker": each} for n, each in enumerate(speakers)]
        )
    trial.time("POST", "recall", "recall, naming them", query=query)
    trial.survey(trial.space.remember(_PROSE))


CASES: dict[str, Callable[[Trial], None]] = {
    "marks": partial(_long_text, "\u0316\u0301", 128_000),
    "supersessions": _supersessions,
    "merges": _merges,
    "batch-comments": _comments_in_a_batch,
    "batch-links": _links_in_a_batch,
    "huge-chat": _huge_chat,
    "dates": partial(_long_text, "昨日", 250_000),
    "ligatures": partial(_long_text, "\ufdfa", 250_000),
    "unclosed-block": _unclosed_block,
    "long-turns": _long_turns,
    "hub-links": _hub_of_links,
    "hub-comments": _hub_of_comments,
    "sources": _chain_of_sources,
    "titles-tags": _titles_and_tags,
    "forgotten": _forgotten,
    "reminders": _reminders,
    "speakers": _speakers,
}

"""Showing what an erasure will take, letting the user choose among what it offers, and saying what has stayed."""

from typing import Any

from typer import confirm

from orbitwell_cli.commands.spaces import zone_of
from orbitwell_cli.output import excerpt, local_day, print_line, print_table
from orbitwell_client.connection import Connection
from orbitwell_client.errors import RequestFailed
from orbitwell_common.messages.erasing import Reason

Item = dict[str, Any]

REASONS: dict[Reason, str] = {
    "named": "you named it",
    "drawn_from_it": "it was drawn from what is erased",
    "repeats_it": "it repeats what is erased",
    "told_in": "the memory came from this turn",
    "says_the_same": "it says the same",
    "similar": "it is only similar, and may be about something else",
    "pinned": "it comes from what is erased, but is pinned",
    "confirmed": "it comes from what is erased, but you confirmed it",
}
# Of a conversation's own turns. Whatever goes with them is listed in full.
_NAMED_SHOWN = 20


class Erasure:
    def __init__(self, instance: Connection, target: dict[str, str], with_turns: bool | None, also: list[str]) -> None:
        """`with_turns` is None while the user has not said."""
        self._instance = instance
        self._target = target
        self._with_turns = with_turns
        self._also = also
        self.plan = self._planned()

    @property
    def choices(self) -> dict[str, Any]:
        return {"with_turns": self._with_turns, "also": self._also or None}

    def _planned(self) -> dict[str, list[Item]]:
        try:
            return dict(self._instance.in_space("GET", "erasure", **self._target, **self.choices))
        except RequestFailed as error:
            # An erasure that was cut short is finished by repeating it, though its target is no longer found.
            if error.code != "not_found":
                raise
            return {"goes": [], "offered": []}

    def show(self) -> None:
        self._show_what_goes()
        if self.plan["offered"]:
            print_line("This stays, unless you choose it (--also ID):")
            self._table(self.plan["offered"])

    def _show_what_goes(self) -> None:
        if not (goes := self.plan["goes"]):
            return print_line("Nothing is found that would be erased.")
        named = [each for each in goes if each["reason"] == "named"]
        print_line("This will be erased, with the comments, proposals and dreams that were derived from it:")
        self._table([*named[:_NAMED_SHOWN], *(each for each in goes if each["reason"] != "named")])
        if unlisted := len(named[_NAMED_SHOWN:]):
            print_line(f"Further turns of the conversation, not listed here: {unlisted:,}.")
        return None

    def choose(self) -> None:
        """What is chosen may take more along and bring up further offers, so the plan is made again each time."""
        listed, asked = self.plan["goes"], set[str]()
        turns = {each["id"] for each in self.plan["offered"] if _taken_with_turns(each)}
        if turns and "id" in self._target:
            asked = turns
            question = "Also erase the turns that it came from or that say the same?"
            if self._with_turns is None and confirm(question, err=True):
                self._with_turns = True
                self.plan = self._planned()
        while item := next((each for each in self.plan["offered"] if each["id"] not in asked), None):
            asked.add(item["id"])
            print_line(f"{item['id']} {_described(item)}")
            if confirm("Erase it too?", err=True):
                self._also.append(item["id"])
                self.plan = self._planned()
        if self.plan["goes"] != listed:
            self._show_what_goes()

    def outcome(self, done: dict[str, Any]) -> dict[str, list[str]]:
        stayed = [*(each["id"] for each in self.plan["offered"]), *done.get("source_turns", ()), *done.get("kept", ())]
        erased = [each["id"] for each in self.plan["goes"] if each["id"] not in stayed]
        return {"erased": erased, "stayed": list(dict.fromkeys(stayed))}

    def show_what_stayed(self, done: dict[str, Any]) -> None:
        if not (stayed := self.outcome(done)["stayed"]):
            return
        known = {each["id"]: _described(each) for each in self.plan["offered"]}
        print_line("This has stayed. `orbitwell forget --erase ID` destroys one:")
        print_table(["", ""], [(id, known.get(id, "")) for id in stayed])

    def _table(self, items: list[Item]) -> None:
        zone = zone_of(self._instance)
        rows = [(each["id"], local_day(each["at"], zone), _described(each)) for each in items]
        print_table(["Id", "When", "What"], rows)


def _taken_with_turns(item: Item) -> bool:
    return item["layer"] == "turn" and item["reason"] in ("told_in", "says_the_same")


def _described(item: Item) -> str:
    text = f"{item['role'] or 'memory'}: {excerpt(item['text']) or '(forgotten)'}"
    return text if item["reason"] == "named" else f"{text}\n({REASONS[item['reason']]})"

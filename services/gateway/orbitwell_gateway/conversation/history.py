"""A request's history as turns, each with the hashes by which a later request will know it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from orbitwell_common.ids import derived_id
from orbitwell_gateway.conversation.speech import answered, ids_shown_in, spoken
from orbitwell_gateway.protocols.base import Call, Message


@dataclass
class Answered:
    """An assistant message, and its place among the request's items."""

    index: int
    mark: str
    calls: tuple[Call, ...]


@dataclass
class UserTurn:
    """Something that the user said, and the assistant messages up to the next thing."""

    index: int
    text: str
    said: str
    """A hash of the text."""
    chain: str
    """A hash of the history up to and with it. System messages are left out: many hold the time of day."""
    after: str | None
    """A hash of the assistant message before it."""
    answers: list[Answered] = field(default_factory=list)

    def names(self, first_answer: str | None) -> list[str]:
        """From the surest to the loosest. The later ones outlast a history that is cut, or a reply that is edited."""
        names = []
        if first_answer:
            names += [derived_id("whole", self.chain, first_answer), derived_id("pair", self.said, first_answer)]
        names.append(self.chain)
        if self.after:
            names.append(derived_id("after", self.after, self.said))
        return names

    @property
    def known_as(self) -> list[str]:
        return self.names(self.answers[0].mark if self.answers else None)


@dataclass(frozen=True)
class History:
    messages: Sequence[Message]
    turns: list[UserTurn]
    current: UserTurn | None
    """The turn that awaits its first reply. Without one the request is a continuation."""
    shown: list[str]
    """Ids in blocks that the client sent."""

    @property
    def earlier(self) -> list[UserTurn]:
        return self.turns[:-1] if self.current else self.turns


def read_history(messages: Sequence[Message], seed: str = "") -> History:
    """`seed` stands for a start of the history that the provider holds."""
    turns: list[UserTurn] = []
    shown: list[str] = []
    chain, last_answer, awaiting = seed, None, False
    for index, message in enumerate(messages):
        if message.role == "user":
            shown += ids_shown_in(message.text)
            if text := spoken(message.text):
                said = derived_id(text)
                chain, awaiting = derived_id(chain, said), True
                turns.append(UserTurn(index, text, said, chain, last_answer))
        elif message.role == "assistant":
            last_answer = answer_mark(message.text, message.calls)
            chain, awaiting = derived_id(chain, last_answer), False
            if turns:
                turns[-1].answers.append(Answered(index, last_answer, message.calls))
        elif message.role == "tool":
            awaiting = False
    return History(messages, turns, turns[-1] if awaiting else None, shown)


def answer_mark(text: str, calls: Sequence[Call]) -> str:
    """The same whatever a client does to ids and spacing. Some drop the words that come with a call."""
    if calls:
        return derived_id([(call.name, _normalised(call.arguments)) for call in calls])
    return derived_id("".join(answered(text).split()))


def _normalised(arguments: object) -> bytes:
    try:
        value = msgspec.json.decode(arguments.strip() or "{}") if isinstance(arguments, str) else arguments or {}
        return msgspec.json.encode(value, order="sorted")
    except (msgspec.DecodeError, RecursionError):
        return str(arguments).encode()

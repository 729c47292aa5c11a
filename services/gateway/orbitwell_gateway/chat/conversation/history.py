"""A request's history as turns, each with the hashes by which a later request will know it.

The hashes are of screened text. They are stored, and a password could be guessed from one of the sentence that held it.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import msgspec

from orbitwell_common.domain.ids import derived_id
from orbitwell_common.text.block import OPENING
from orbitwell_gateway.chat.conversation.screening import Screens
from orbitwell_gateway.chat.protocols.base import Call, Message
from orbitwell_speech import answered, spoken

_MANIFEST = re.compile(r"<!-- ambient-ids ([\w=, ]{1,2000}) -->")
# How SillyTavern asks for a reply to go on, in a message after it.
_GO_ON = "[Continue your last message"


@dataclass
class Answered:
    """An assistant message, and its place among the request's items."""

    index: int
    mark: str
    calls: tuple[Call, ...]
    text: str
    """Not screened. It is empty if there are calls: what a model says on its way to a tool is not its answer."""


@dataclass
class UserTurn:
    """Something that the user said, and the assistant messages up to the next thing."""

    index: int
    spoken: str
    text: str
    """What may be kept of what was spoken. It is empty if all was private."""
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
            names += [self.answered_with(first_answer), self.paired_with(first_answer)]
        names.append(self.chain)
        if self.after:
            names.append(derived_id("after", self.after, self.said))
        return names

    def answered_with(self, answer: str) -> str:
        """It is stored only once another attempt has taken `chain`."""
        return derived_id("whole", self.chain, answer)

    def paired_with(self, answer: str) -> str:
        return derived_id("pair", self.said, answer)

    @property
    def reply(self) -> Answered | None:
        """The answer that ended its round."""
        return self.answers[-1] if self.answers and self.answers[-1].text else None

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
    instructions: str
    screens: Screens

    @property
    def earlier(self) -> list[UserTurn]:
        return self.turns[:-1] if self.current else self.turns

    @property
    def begun(self) -> Answered | None:
        """The start of the reply, if the request ends with one: a prefill, or a reply that is to be continued."""
        reply = self.turns[-1].reply if self.turns else None
        after = self.messages[reply.index + 1 :] if reply else ()
        return reply if all(each.text.startswith(_GO_ON) for each in after) else None

    def completed(self, text: str) -> str:
        """A reply as the client will hold it. One that asks in words to go on puts a space before what comes."""
        if not (begun := self.begun):
            return text
        start = self.messages[begun.index].text
        return start + text if begun.index == len(self.messages) - 1 else f"{start.rstrip()} {text.lstrip()}"

    def screens_without(self, withheld: Collection[int]) -> Screens:
        """As `screens`, had the messages at these places been private."""
        if not withheld:
            return self.screens
        screens, speech = Screens(), {turn.index: turn.spoken for turn in self.turns}
        screens.saw(self.instructions)
        for index, message in enumerate(self.messages):
            if index in withheld:
                screens.withhold(speech.get(index) or answered(message.text))
            elif index in speech:
                screens.said(speech[index])
            _learn(screens, message, "" if index in withheld else speech.get(index, ""))
        return screens


def read_history(messages: Sequence[Message], seed: str = "", instructions: str = "") -> History:
    """`seed` stands for a start of the history that the provider holds."""
    turns: list[UserTurn] = []
    shown: list[str] = []
    chain, last_answer, awaiting, screens = seed, None, False, Screens()
    screens.saw(instructions)
    for index, message in enumerate(messages):
        words = ""
        if message.role == "user":
            shown += _ids_shown_in(message.text)
            if words := spoken(message.text):
                said = derived_id(text := screens.said(words))
                chain, awaiting = derived_id(chain, said), True
                turns.append(UserTurn(index, words, text, said, chain, last_answer))
        elif message.role == "assistant":
            answer = "" if message.calls else answered(message.text)
            last_answer = answer_mark(answer, message.calls, screens)
            chain, awaiting = derived_id(chain, last_answer), False
            if turns:
                turns[-1].answers.append(Answered(index, last_answer, message.calls, answer))
        elif message.role == "tool":
            awaiting = False
        _learn(screens, message, words)
    return History(messages, turns, turns[-1] if awaiting else None, shown, instructions, screens)


def _learn(screens: Screens, message: Message, speech: str) -> None:
    """From all that a message holds besides its speech."""
    for text in filter(None, (message.text if message.text.strip() != speech else "", message.attached)):
        screens.saw(text)


def answer_mark(answer: str, calls: Sequence[Call], screens: Screens) -> str:
    """The same whatever a client does to ids and spacing. Some drop the words that come with a call."""
    if calls:
        return derived_id([(call.name, screens.replied(_normalised(call.arguments)).encode()) for call in calls])
    return derived_id("".join(screens.replied(answer).split()))


def _normalised(arguments: object) -> str:
    try:
        value = msgspec.json.decode(arguments.strip() or "{}") if isinstance(arguments, str) else arguments or {}
        return msgspec.json.encode(value, order="sorted").decode()
    except (msgspec.DecodeError, RecursionError):
        return str(arguments)


def _ids_shown_in(text: str) -> list[str]:
    """The cards of blocks that the client itself holds, as when a prompt hook has added them."""
    manifests = _MANIFEST.findall(text) if OPENING in text else []
    return [id for manifest in manifests for id in re.findall(r"[=,](\w{1,128})", manifest)]

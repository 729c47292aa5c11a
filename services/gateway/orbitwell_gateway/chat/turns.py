"""Making a round into turns: screened, cut to size, and each tied to the one that it follows."""

from collections.abc import Sequence
from datetime import datetime

from orbitwell_common.domain import limits
from orbitwell_common.domain.records import Role
from orbitwell_common.messages.writes import NewTurn, RecordTurns
from orbitwell_common.text.moments import clip
from orbitwell_gateway.chat.conversation.card_use import drawn_on, named_in, words
from orbitwell_gateway.chat.conversation.screening import Screens
from orbitwell_gateway.chat.conversation.steps import Step
from orbitwell_gateway.chat.exchange import DEFAULT_SESSION, Exchange, Prepared
from orbitwell_gateway.chat.window import HELD, PARTS, Ref, by_conversation, part_ref, reply_ref
from orbitwell_gateway.chat.writes import KeepTurns, Refs

RECORDED_BYTES = (PARTS - 1) * limits.TEXT_BYTES
"""Of one message. Each 560 bytes cost a vector, which every other write would wait for."""

_FOLLOWS = 4


class Turns:
    """Of one request, by what is known of erasures when this is made. Its work grows with the history."""

    def __init__(self, exchange: Exchange, prepared: Prepared) -> None:
        self._exchange, self._prepared = exchange, prepared
        self._history, self._lineage, self._step = exchange.history, prepared.lineage, prepared.step
        self._erased, self._withheld = prepared.window.erased, prepared.window.withheld
        self._screens: Screens | None = None
        self.shortened = False
        self.used: tuple[str, ...] = ()
        """The cards that the reply drew on."""

    @property
    def screens(self) -> Screens:
        self._screens = self._screens or self._history.screens_without(self._withheld)
        return self._screens

    @property
    def keeps_turn(self) -> bool:
        turns = self._history.turns
        return self._exchange.records and not (turns and turns[-1].index in self._withheld)

    @property
    def keeps_reply(self) -> bool:
        """Where only the provider holds what is hidden, a reply cannot be cleaned of it."""
        return self.keeps_turn and HELD not in self._withheld

    @property
    def certain(self) -> bool:
        return self._erased is not None

    @property
    def shown(self) -> dict[Ref, int]:
        """The turns that a reply is not cleaned of, each with its place."""
        return {ref: place for ref, place in self._prepared.window.places.items() if place not in self._withheld}

    def opening(self) -> KeepTurns | None:
        """The user's turn, after the reply that it goes on from if that is not stored yet."""
        if not self._history.current or not self.keeps_turn:
            return None
        return self._write(self._taken_up(), self._said(), reply_first=True)

    def closing(self, answer: str, mark: str, now: datetime) -> KeepTurns | None:
        """The reply, after the user's turn again. `answer` is empty if the reply calls a tool."""
        if not self.keeps_turn:
            return None
        resent = self._history.begun is not None
        reply = self._replied(self._step, answer, mark, now, resent=resent) if self.keeps_reply else []
        return self._write(reply, self._said(), reply_first=False)

    def _write(self, reply: list[NewTurn], said: list[NewTurn], *, reply_first: bool) -> KeepTurns | None:
        if not (turns := (*reply, *said) if reply_first else (*said, *reply)):
            return None
        request = RecordTurns(
            conversation_id=self._step.conversation,
            turns=turns,
            source="chat",
            embed="soon",
            heard=self._prepared.heard,
            project=self._exchange.project,
        )
        return KeepTurns(request, self._repeats(reply) if reply else {})

    def _repeats(self, reply: Sequence[NewTurn]) -> Refs:
        """Without word of what was erased before, an old erasure must not cost a reply that has nothing of it."""
        places = self.shown
        if self.certain:
            return by_conversation(places)
        messages, turns = self._history.messages, self._history.turns
        own = {turns[-1].index, HELD} if turns else {HELD}
        new = words(" ".join(turn.text for turn in reply)) - words(turns[-1].text if turns else "")
        shared = {place for place in set(places.values()) if place in own or new & words(messages[place].text)}
        return by_conversation(ref for ref, place in places.items() if place in shared)

    def _said(self) -> list[NewTurn]:
        turn, step = self._history.current, self._step
        return self._split("user", turn.text, step.turn, step.at, self._follows()) if turn else []

    def _taken_up(self) -> list[NewTurn]:
        """The client's copy of a reply that was cut short, or of one among several that it has changed."""
        lineage, turn = self._lineage, self._history.earlier[-1] if self._history.earlier else None
        if not (lineage.altered and turn and turn.reply and (step := lineage.by_index[turn.index]).recorded):
            return []
        if (lineage.reply and not step.again) or self._withheld & {turn.index, turn.reply.index, HELD}:
            return []
        return self._replied(step, turn.reply.text, turn.reply.mark, step.at, resent=True)

    def _replied(self, step: Step, answer: str, mark: str, at: datetime, *, resent: bool) -> list[NewTurn]:
        """What the client has `resent` may repeat a block that has since been withdrawn, whose words are unknown."""
        if not (text := answer and self._bounded(self.screens.replied(answer))):
            return []
        shown, said = self._prepared.injections, "\n".join(self._prepared.prompts)
        cards = {id: card for each in shown.values() for id, card in each.cards.items()}
        drawn, named = (drawn_on(cards, said, text), named_in(cards, said, text)) if cards else ((), ())
        sources = list(dict.fromkeys((*drawn, *named)))
        if resent:
            sources += [id for each in self._lineage.steps if each.id not in shown for id in each.cards]
        else:
            self.used = drawn[-limits.HITS :]
        return self._split("assistant", text, reply_ref(step, mark), at, [step.turn], sources[-limits.HITS :])

    def _follows(self) -> list[str]:
        """Nothing after a round that is unknown here: a wrong guess would discard the turns that came between."""
        lineage, refs, unseen = self._lineage, list[str](), self._lineage.reply
        for turn in reversed(self._history.earlier):
            step = lineage.by_index.get(turn.index)
            if step is None and turn.answers:
                return refs[-_FOLLOWS:]
            if step and step.recorded is not False:
                marks = filter(None, (turn.reply.mark if turn.reply else None, unseen))
                return [*refs, *(reply_ref(step, mark) for mark in marks), step.turn][-_FOLLOWS:]
            if step and step.again:
                refs.append(step.turn)  # an earlier attempt may have been recorded
            unseen = None
        if lineage.held and (step := lineage.held[-1]):
            refs += [reply_ref(step, unseen), step.turn] if unseen else [step.turn]
        return refs[-_FOLLOWS:]

    def _bounded(self, text: str) -> str:
        """The start and the end, since people write before or after what they paste."""
        if len(raw := text.encode()) <= RECORDED_BYTES:
            return text
        self.shortened, half = True, RECORDED_BYTES // 2 - 100
        start, end = (part.decode(errors="ignore") for part in (raw[:half], raw[-half:]))
        return f"{start}\n[{len(raw) - 2 * half:,} bytes of this message were not recorded.]\n{end}"

    def _split(
        self, role: Role, text: str, ref: str, at: datetime, follows: Sequence[str], sources: Sequence[str] = ()
    ) -> list[NewTurn]:
        """A text over the limit of one turn becomes several."""
        text, pieces = self._bounded(text), []
        while text:
            pieces.append(piece := clip(text, limits.TEXT_BYTES))
            text = text[len(piece) :].lstrip()
        refs = [part_ref(ref, part) for part in reversed(range(len(pieces)))]
        return [
            NewTurn(
                role=role,
                text=piece,
                at=at.isoformat(),
                ref=refs[part],
                session_id=self._exchange.session or DEFAULT_SESSION,
                sources=tuple(sources),
                follows=(refs[part - 1],) if part else tuple(follows),
            )
            for part, piece in enumerate(pieces)
        ]

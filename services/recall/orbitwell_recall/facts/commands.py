"""What a user's message tells memory to do: to remember, to forget, or to remind.

The reactor that does it and the note that tells the model both read the message here, and so agree.
"""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from orbitwell_common.domain.records import Span, Turn
from orbitwell_common.models.port import Vectors
from orbitwell_common.text.phrases import listed
from orbitwell_common.text.terms import fold
from orbitwell_common.text.upcoming import upcoming
from orbitwell_recall.facts.pieces import own_sentences, says
from orbitwell_recall.facts.wording import Wording, wording
from orbitwell_recall.heads.model import Heads, Odds
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.search.steps import Embed

Verb = Literal["remember", "forget", "remind"]
_VERBS: tuple[Verb, ...] = ("remember", "forget", "remind")

_LIKELY, _SURE = 0.1, 0.6
# In characters and sentences at each end. An order in the middle of a pasted text is not the user's.
LONGEST, _AT_EACH_END = 2000, 3
# A "that" at the start of a conversation can mean what was said in another this recently.
_JUST_BEFORE = timedelta(minutes=30)
_CLAUSE = re.compile(r"[^,;，、；\s][^,;，、；]*")
_SOME_TIME = timedelta(hours=6)


@dataclass(frozen=True)
class Command:
    verb: Verb
    span: Span
    text: str

    @property
    def subject(self) -> Wording:
        return subject_of(self.text)


def subject_of(sentence: str) -> Wording:
    """What is left of a command without the words that make it one."""
    return wording(without_the_command(sentence))


def without_the_command(sentence: str) -> str:
    return " ".join(listed(__package__, "commanding", exact=False).blank(fold(sentence)).split())


def previous_turn(state: RecallState, conversation: str | None, at: datetime, own: str | None = None) -> Turn | None:
    """The user's last before this one, which is `own` if it has been recorded."""
    said = state.timeline.before(own, 12) if own else state.timeline.conversation(conversation or "", 12)[::-1]
    if not said:
        said = [turn.id for turn in state.turns.at(state.timeline.between(at - _JUST_BEFORE, at)[:-13:-1].tolist())]
    turns = (state.turns.get(id) for id in said if id not in state.hidden.discarded and id not in state.hidden.hushes)
    return next((turn for turn in turns if turn and turn.role == "user"), None)


def due(state: RecallState, command: Command, message: str, at: datetime) -> datetime:
    zone = state.settings.zone
    return upcoming(command.text, at, zone) or upcoming(message[:LONGEST], at, zone) or at + _SOME_TIME


def likely(heads: Heads, text: str) -> list[tuple[Span, Vectors]]:
    """The sentences whose words suggest a command. A plain "don't bring up" is cut from what else its sentence asks."""
    spans = own_sentences(text) if len(text) <= LONGEST else []
    ends = [_hushing_clause(text, span) or span for span in dict.fromkeys(spans[:_AT_EACH_END] + spans[-_AT_EACH_END:])]
    logits = ((span, heads.by_words(text[slice(*span)])) for span in ends)
    return [
        (span, own)
        for span, own in logits
        if says("hushing", text[slice(*span)]) or max(map(heads.odds("kind", own).__getitem__, _VERBS)) >= _LIKELY
    ]


def _hushing_clause(text: str, sentence: Span) -> Span | None:
    clauses = (found.span() for found in _CLAUSE.finditer(text, *sentence) if says("hushing", found[0]))
    return next((span for span in clauses if subject_of(text[slice(*span)]).weight), None)


def _orders(verb: Verb, said: str, kind: Odds) -> bool:
    if verb != "forget":
        return kind[verb] >= _SURE
    if says("lapsing", said):
        return False
    worded = says("about_memory", said) or bool(subject_of(said).weight and says("about_a_subject", said))
    return kind[verb] >= _LIKELY if says("hushing", said) else worded and kind[verb] >= _SURE


async def found_in(text: str, sentences: list[tuple[Span, Vectors]], heads: Heads, embed: Embed) -> list[Command]:
    found = []
    for span, by_words in sentences:
        kind = heads.judge(by_words, await embed(said := text[slice(*span)])).kind
        found += [Command(verb, span, said) for verb in _VERBS if _orders(verb, said, kind)]
    if found and len(text) > 1.5 * sum(len(each.text) for each in found):
        # "Forget that. Use Redis instead." only changes the task.
        whole = heads.judge(heads.by_words(text), await embed(text)).kind
        if whole["quoted"] + whole["fiction"] + whole["pretend"] >= _SURE:
            return []
        if whole["task"] + whole["advice"] >= _SURE:
            return [each for each in found if each.verb != "forget" or says("hushing", each.text)]
    return found

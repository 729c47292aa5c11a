"""Which candidates become direct cards, and why each of the others does not."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from msgspec.structs import replace

from orbitwell_common.messages.finding import Candidate, Excerpt
from orbitwell_common.text.tags import any_excluded
from orbitwell_common.text.terms import terms
from orbitwell_gate.confidence import THRESHOLD
from orbitwell_gate.dumps import is_dump

ADMITTED = "admitted"

# Once the gate speaks, a further card costs far less than a first one that is wrong.
FURTHER_CARD = 0.12
_WHISPER, _NEAR_MISSES = 0.06, ("no_room", "weak_evidence", "subject_missing")
_SEEN = ("already_visible", "cooldown")
_NOVELTY = 0.7
# These change the order of admitted cards, and admit nothing.
_TURN_DAMPING, _LOG_DAMPING = 0.85, 0.5
# A later turn of the user counts this many times for the third place, in order and in confidence.
_LATER = 3.0
_CHAT_LOGS = frozenset({"openai", "chatgpt", "claude-web", "claude-code"})
_SAME_TERMS = 0.7


@dataclass(frozen=True)
class Audience:
    """What must not be shown to this caller, or not yet again."""

    excluded_tags: frozenset[str] = frozenset()
    visible: Collection[str] = ()
    cooling: Collection[str] = ()
    shown: Mapping[str, int] = field(default_factory=dict)
    opened: Collection[str] = ()
    """The standing facts that it was told in its opening."""
    wrong: Collection[str] = ()
    """What feedback has rejected for this prompt."""

    def novelty(self, id: str) -> float:
        return _NOVELTY ** self.shown.get(id, 0)

    def bar(self, excerpt: Excerpt) -> str | None:
        """Why it may not be shown in any slot, if so."""
        if any_excluded(excerpt.tags, self.excluded_tags):
            return "excluded_tag"
        if excerpt.id in self.wrong:
            return "marked_wrong"
        return "dump" if is_dump(excerpt.text) else None

    def repeat(self, id: str) -> str | None:
        return "already_visible" if id in self.visible else "cooldown" if id in self.cooling else None


@dataclass
class Weighed:
    candidate: Candidate
    confidence: float
    reason: str = ADMITTED

    @property
    def excerpt(self) -> Excerpt:
        return self.candidate.excerpt


def admit(
    weighed: Sequence[Weighed], audience: Audience, max_cards: int, threshold: float = THRESHOLD
) -> list[Weighed]:
    """Set each candidate's reason, and return the admitted in the order that they are to be shown."""
    by_id = {each.excerpt.id: each for each in weighed}
    # What speaks for a fact speaks for the news that it has ended.
    for old in weighed:
        if old.candidate.ended and old.candidate.news and (new := by_id.get(old.candidate.news.id)):
            new.confidence = max(new.confidence, old.confidence)
    for each in weighed:
        each.reason = _refusal(each, audience, threshold) or ADMITTED
    standing = [each for each in weighed if each.reason == ADMITTED]
    # A weaker card stands only beside one that passes by itself.
    speaks = any(each.confidence * audience.novelty(each.excerpt.id) >= threshold for each in standing)
    said = [each for each in weighed if each.reason in _SEEN]
    cards: list[Weighed] = []
    for each in _in_order(standing, audience):
        if not speaks or each.confidence * audience.novelty(each.excerpt.id) < _further(each, threshold):
            each.reason = "shown_recently" if each.confidence >= threshold else _weakness(each.candidate)
        elif any(_says_the_same(each, other) for other in (*said, *cards)):
            each.reason = "repeats_a_card"
        elif len(cards) == max_cards or (
            len(cards) > 1 and each.confidence * _lateness(each, cards[0]) < threshold / THRESHOLD * FURTHER_CARD
        ):
            each.reason = "no_room"
        else:
            cards.append(each)
    return _with_news(cards, by_id, max_cards)


def _with_news(cards: list[Weighed], by_id: Mapping[str, Weighed], max_cards: int) -> list[Weighed]:
    """A fact that has changed, or may have, is never shown without the newer one before it."""
    shown: dict[str, Weighed] = {}
    for card in cards:
        pair = {card.excerpt.id: card}
        if news := card.candidate.news:
            alone = replace(card.candidate, excerpt=news, ended=False, news=None)
            newer = by_id.get(news.id) or Weighed(alone, card.confidence)
            pair = pair if newer.reason in _SEEN else {news.id: newer} | pair
        # One change that is not sure takes no card's place.
        if len(shown | pair) <= max_cards + (max_cards > 1 and news is not None and not card.candidate.ended):
            shown |= pair
        elif card.candidate.ended or not shown:
            shown |= dict(islice(pair.items(), len(shown) < max_cards))
    for each in cards:
        each.reason = "no_room"
    for each in shown.values():
        each.reason = ADMITTED
    return list(shown.values())


def whispers(weighed: Sequence[Weighed]) -> list[Excerpt]:
    """Dormant memories that share words with the prompt and only just missed being cards."""
    return [
        each.excerpt
        for each in sorted(weighed, key=lambda each: -each.confidence)
        if each.excerpt.dormant and each.confidence >= _WHISPER and each.reason in _NEAR_MISSES
    ]


def reason_for_silence(weighed: Sequence[Weighed]) -> str:
    return max(weighed, key=lambda each: each.confidence).reason if weighed else "no_candidates"


def _further(each: Weighed, threshold: float) -> float:
    """A conversation spreads an answer over several turns. A memory has to stand more on its own."""
    return threshold / THRESHOLD * (FURTHER_CARD / 3 if each.excerpt.layer == "turn" else FURTHER_CARD)


def _refusal(each: Weighed, audience: Audience, threshold: float) -> str | None:
    signals = each.candidate.signals
    if bar := audience.bar(each.excerpt):
        return bar
    if each.excerpt.superseded and not signals.about_the_past:
        return "superseded"
    if (news := each.candidate.news) and audience.bar(news):
        return "outdated"
    if each.candidate.ended and not signals.about_the_past and (news is None or audience.repeat(news.id)):
        return "outdated"
    if signals.confirmed < -0.5:
        return "marked_wrong"
    if signals.follow_up < 0.5:
        return "topic_changed"
    if each.confidence < _further(each, threshold):
        return _weakness(each.candidate)
    return audience.repeat(each.excerpt.id) or ("already_visible" if each.candidate.fact in audience.opened else None)


def _weakness(candidate: Candidate) -> str:
    signals = candidate.signals
    if not signals.matched:
        return "meaning_only" if signals.meaning >= 0.4 else "unrelated"
    if signals.off_period:
        return "another_time"
    if signals.another_subject:
        return "another_subject"
    if signals.lacking_name >= 0.5:
        return "name_missing"
    return "subject_missing" if signals.lacking >= 0.5 else "weak_evidence"


def _in_order(standing: list[Weighed], audience: Audience) -> list[Weighed]:
    ordered = sorted(standing, key=lambda each: -_priority(each, audience))
    return ordered[:2] + sorted(ordered[2:], key=lambda each: -_priority(each, audience) * _lateness(each, ordered[0]))


def _lateness(each: Weighed, best: Weighed) -> float:
    """For the third place: what the user said after the best card may have changed it unnoticed."""
    later = each.excerpt.role == "user" and not each.excerpt.speaker and each.excerpt.at > best.excerpt.at
    return _LATER if later else 1.0


def _priority(each: Weighed, audience: Audience) -> float:
    excerpt = each.excerpt
    damping = (_LOG_DAMPING if excerpt.source in _CHAT_LOGS else 1) * (_TURN_DAMPING if excerpt.layer == "turn" else 1)
    rival = 0.5 if each.candidate.ended else 2 if "recency" in each.candidate.score else 1
    boost = 1 + (each.candidate.score.get("mood", 0.0) + each.candidate.score.get("context", 0.0)) / 10
    return each.confidence * audience.novelty(excerpt.id) * damping * rival * boost


def _says_the_same(one: Weighed, other: Weighed) -> bool:
    """News of a change is often worded like what it ends."""
    if one.candidate.news or other.candidate.news:
        return False
    first, second = set(terms(one.excerpt.text)), set(terms(other.excerpt.text))
    return len(first & second) > _SAME_TERMS * len(first | second)

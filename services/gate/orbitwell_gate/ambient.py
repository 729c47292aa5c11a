"""One ambient recall, step by step: route, find, admit, add standing facts, write, log."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import structlog

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.domain.ids import new_id
from orbitwell_common.domain.records import SpaceSettings
from orbitwell_common.events.gate import ContextAdmitted, ContextWithheld, GateDecision, Judgement
from orbitwell_common.events.recalls import RecallPerformed
from orbitwell_common.log.reading import recall_id
from orbitwell_common.messages.ambient import Ambient, Explanation, Reminded, Verdict
from orbitwell_common.messages.finding import Browse, Candidate, Consider, Find, Place, Standing
from orbitwell_common.runtime.host import Host
from orbitwell_common.text.block import without_blocks
from orbitwell_common.text.moments import reduce_query
from orbitwell_common.text.secrets.nearby import lone_password
from orbitwell_common.text.sentences import is_question
from orbitwell_common.text.tags import tag_keys
from orbitwell_common.text.terms import fold
from orbitwell_gate import slots, standing
from orbitwell_gate.admission import ADMITTED, Audience, Weighed, admit, reason_for_silence, whispers
from orbitwell_gate.block import Block, Pairs, Writer
from orbitwell_gate.confidence import THRESHOLD, Judge
from orbitwell_gate.routing import Plan, route
from orbitwell_gate.sessions import Session
from orbitwell_gate.slots import Pick

logger = structlog.get_logger()

# How many turns and memories are read when the time itself is the evidence, and in how many tokens.
_READ = {"just_now": (8, 0, 620), "day": (8, 4, 900)}
_SPARE_CANDIDATES = 4
# In characters. Longer ones are read in a thread.
_LONG_PROMPTS = 20_000


@dataclass(frozen=True)
class _Outcome:
    weighed: list[Weighed]
    block: Block
    silence: str


class AmbientRecall:
    def __init__(
        self,
        host: Host,
        space: str,
        request: Ambient,
        settings: SpaceSettings,
        session: Session,
        judge: Judge,
        now: datetime,
    ) -> None:
        self._host = host
        self._bus = host.bus
        self._space = space
        self._request = request
        self._settings = settings
        self._judge = judge
        self._now = now
        self._prompt = ""
        self._place = Place(request.project, request.personal, request.instructions)
        self._audience = Audience(
            tag_keys((*settings.excluded_tags, *request.exclude_tags)),
            frozenset(request.exclude_ids),
            session.cooling(now),
            session.shown(now) | Counter(request.recently_surfaced or ()),
            session.opened(now).union(request.opened),
        )
        first = request.session_id is not None and not session.prompts
        self._opens = (first if request.opening is None else request.opening) and settings.opening_tokens > 0

    async def run(self) -> tuple[Reminded, GateDecision]:
        *history, self._prompt = await _reduced((*(self._request.history or ())[-4:], self._request.prompt))
        plan = route(self._prompt, history, self._now, self._settings.zone)
        if not self._request.max_cards:
            outcome = _Outcome([], Block(), "filler" if plan.route == "filler" else "no_room")
        elif plan.route == "filler":
            outcome = _Outcome([], self._write([], await self._consider()), "filler")
        else:
            outcome = await (self._search(plan) if plan.has_subject else self._read(plan))
        cards = {card.id: card for card in outcome.block.cards}
        for each in outcome.weighed:
            if each.reason == ADMITTED and each.excerpt.id not in cards:
                each.reason = "over_budget"
        silence = reason_for_silence(outcome.weighed) if outcome.weighed else outcome.silence
        reason = ADMITTED if outcome.block.text else silence
        reminded = Reminded(
            recall_id=await self._log(outcome),
            block=outcome.block.text,
            cards=outcome.block.cards,
            reason=reason,
            sources=outcome.block.sources,
            explanation=self._explanation(plan, outcome.weighed) if self._request.explain else None,
        )
        decision = ContextAdmitted if outcome.block.text else ContextWithheld
        return reminded, decision(reminded.recall_id, plan.route, reason, _judgements(outcome), THRESHOLD)

    async def _log(self, outcome: _Outcome) -> str:
        """The prompt, to be erased with what it was about: its cards, and any that was held back for another reason."""
        cards = outcome.block.cards
        about = [card.id for card in cards if card.slot in ("direct", "bearing")]
        about += [each.excerpt.id for each in outcome.weighed if each.confidence >= THRESHOLD]
        if not (cards or outcome.weighed):
            return new_id()
        query = self._prompt if self._request.record else ""
        event = RecallPerformed(new_id(), query, tuple(dict.fromkeys(about)), passive=True)
        try:
            return recall_id(event, await self._host.observe(Ambient.service, self._space, event))
        except Unavailable as error:
            logger.warning("prompt answered but not logged", cause=str(error))
            return event.id

    def _reject(self, wrong: Sequence[str]) -> None:
        self._audience = replace(self._audience, wrong={*self._audience.wrong, *wrong})

    async def _search(self, plan: Plan) -> _Outcome:
        request = self._request
        find = Find(
            query=self._prompt,
            now=self._now,
            limit=request.max_cards + _SPARE_CANDIDATES,
            context=plan.context,
            mood=request.mood,
            surroundings=request.context,
            layer="memory" if not self._settings.quote_turns else "turn" if plan.turns_only else None,
            exclude_conversation=request.exclude_conversation,
            exclude_since=request.exclude_since,
            within=plan.within,
            told_later=plan.told_later,
            exclude_tags=request.exclude_tags,
            walk=request.mode == "graph",
            opening=self._opens,
            acts=request.acts,
            place=self._place,
        )
        findings = await self._bus.ask(self._space, find)
        self._reject((*findings.wrong, *findings.standing.wrong))
        weighed = [Weighed(each, self._judge.confidence(each, findings.by_meaning)) for each in findings.candidates]
        admitted = admit(weighed, self._audience, request.max_cards)
        # A value that is only weak evidence is shown as what it is.
        values = {each.excerpt.id for each in slots.persona(findings.related)}
        admitted = [each for each in admitted if each.confidence >= THRESHOLD or each.excerpt.id not in values]
        direct = [Pick("direct", each.excerpt, each.confidence, note=_changed(each.candidate)) for each in admitted]
        picks = slots.fill(direct, findings.related, whispers(weighed), self._audience) if direct else []
        block = self._write(picks, findings.standing, slots.contradicting(findings.related), own=findings.own)
        return _Outcome(weighed, block, "nothing_then" if plan.within else "no_candidates")

    async def _read(self, plan: Plan) -> _Outcome:
        assert plan.within
        turns, memories, tokens = _READ[plan.route]
        browse = Browse(
            query=self._prompt,
            now=self._now,
            within=plan.within,
            turns=turns * self._settings.quote_turns,
            memories=0 if plan.turns_only else memories,
            prefer="latest" if plan.route == "just_now" else "fullest",
            told_later=plan.told_later,
            role=plan.role,
            exclude_conversation=self._request.exclude_conversation,
            exclude_since=self._request.exclude_since,
            exclude_tags=self._request.exclude_tags,
            place=self._place,
        )
        findings, offered = await asyncio.gather(self._bus.ask(self._space, browse), self._consider())
        self._reject(findings.wrong)
        # It was asked for by its time, so having been shown lately is no reason to hold it back.
        weighed = [Weighed(each, 1.0, self._audience.bar(each.excerpt) or ADMITTED) for each in findings.candidates]
        picks = [Pick("direct", each.excerpt) for each in weighed if each.reason == ADMITTED]
        block = self._write(
            picks, offered, tokens=tokens + self._opens * self._settings.opening_tokens, own=findings.own
        )
        return _Outcome(weighed, block, "nothing_then")

    async def _consider(self) -> Standing:
        request = self._request
        if not (self._opens or request.acts or request.project or is_question(fold(self._prompt))):
            return Standing()
        consider = Consider(
            query=self._prompt,
            now=self._now,
            opening=self._opens,
            acts=request.acts,
            exclude_conversation=request.exclude_conversation,
            exclude_since=request.exclude_since,
            exclude_tags=request.exclude_tags,
            place=self._place,
        )
        offered = await self._bus.ask(self._space, consider)
        self._reject(offered.wrong)
        return offered

    def _write(
        self,
        evidence: list[Pick],
        offered: Standing,
        contradicting: Pairs = frozenset(),
        tokens: int | None = None,
        own: Sequence[str] = (),
    ) -> Block:
        request, audience, zone = self._request, self._audience, self._settings.zone
        tokens = min(tokens or request.max_tokens, request.max_tokens)
        if offered.profile:
            picks = standing.opening(offered.profile, audience, tokens, "profile")
        else:
            opening = standing.opening(offered.opening, audience, min(self._settings.opening_tokens, tokens // 2))
            told = replace(audience, opened={*audience.opened, *(id for pick in opening for id in pick.facts)})
            bearing = standing.bearing(offered.bearing, told, beside_evidence=bool(evidence))
            # Whoever says to forget something does not want it quoted back.
            picks = opening if any(act.verb == "forget" for act in offered.acts) else [*opening, *evidence, *bearing]
        writer = Writer(
            self._now,
            zone,
            contradicting,
            request.max_total_cards,
            request.max_card_chars,
            (request.project, *own) if request.project else (),
        )
        return writer.write(picks, tokens, [standing.told(act, zone) for act in offered.acts])

    def _explanation(self, plan: Plan, weighed: list[Weighed]) -> Explanation:
        verdicts = (
            Verdict(
                id=each.excerpt.id,
                reason=each.reason,
                confidence=each.confidence,
                text=each.excerpt.text,
                score=each.candidate.score,
                signals=each.candidate.signals.by_name(),
            )
            for each in weighed
        )
        query = f"{plan.context} {self._prompt}" if plan.context else self._prompt
        return Explanation(route=plan.route, query=query, threshold=THRESHOLD, candidates=tuple(verdicts))


def _changed(candidate: Candidate) -> str | None:
    return "no longer current" if candidate.ended else "may have changed since" if candidate.news else None


async def _reduced(prompts: Sequence[str]) -> list[str]:
    def reduce() -> list[str]:
        return ["" if lone_password(prompt) else reduce_query(without_blocks(prompt)) for prompt in prompts]

    return await asyncio.to_thread(reduce) if sum(map(len, prompts)) > _LONG_PROMPTS else reduce()


def _judgements(outcome: _Outcome) -> tuple[Judgement, ...]:
    """The cards first."""
    verdicts = {card.id: (str(card.slot), card.confidence) for card in outcome.block.cards}
    numbers = {}
    for each in outcome.weighed:
        verdicts.setdefault(each.excerpt.id, (each.reason, each.confidence))
        signals = {name: value for name, value in each.candidate.signals.by_name().items() if value}
        numbers[each.excerpt.id] = each.candidate.score, signals
    return tuple(Judgement(id, *verdict, *numbers.get(id, ({}, {}))) for id, verdict in verdicts.items())

"""Which requests the gate answers, and the reactor that refits it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import structlog

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.domain.clock import read_now
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.events.field import FeedbackGiven
from orbitwell_common.events.gate import BlockWritten, GateCalibrated, GateRefitted
from orbitwell_common.events.spaces import INSTANCE
from orbitwell_common.folds.calibration import calibration_of
from orbitwell_common.log.reading import fact_at
from orbitwell_common.messages import candidates
from orbitwell_common.messages.ambient import Ambient, Calibrate, Calibrated, Reminded
from orbitwell_common.messages.finding import Find, RunTrials
from orbitwell_common.messages.upkeep import CatchUp
from orbitwell_common.runtime.host import Caused, Host
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.reactor import Reactor
from orbitwell_common.runtime.store import Store, opened
from orbitwell_common.runtime.tables import Owed
from orbitwell_common.runtime.worker import spawn
from orbitwell_common.telemetry import metrics
from orbitwell_common.text import secrets
from orbitwell_gate.ambient import AmbientRecall
from orbitwell_gate.calibration import Trial, built_in_examples, rates, refit
from orbitwell_gate.confidence import FITTED, Judge
from orbitwell_gate.decisions import PastDecisions
from orbitwell_gate.offers import Offers
from orbitwell_gate.refitting import refitted
from orbitwell_gate.sessions import Sessions
from orbitwell_gate.state import REFIT, ROWS, GateState

NAME = "gate"

logger = structlog.get_logger()

_CALIBRATE_AGAIN_SECONDS = 1800


@asynccontextmanager
async def projection(host: Host) -> AsyncIterator[Store[GateState]]:
    store = Store(host, NAME, ROWS, lambda _, tables: GateState(tables), str(secrets.VERSION), needs_instance=True)
    async with opened(store):
        yield store


@asynccontextmanager
async def running(host: Host) -> AsyncIterator[None]:
    async with projection(host) as store:
        gate = Gate(Node(NAME, host, store))
        async with gate.node.running(gate.handlers(), [gate.refitting, gate.offers.judging]):
            yield


class Gate:
    def __init__(self, node: Node[GateState]) -> None:
        self.node = node
        self._host = node.host
        self.refitting = Reactor(REFIT, node.store, self._refit)
        self.offers = Offers(node)
        self._sessions = Sessions()
        self._may_calibrate_at = 0.0

    def handlers(self) -> Handlers:
        return {
            Ambient: self.ambient,
            Calibrate: self.calibrate,
            **PastDecisions(self._host).handlers(),
            candidates.Offer: self.offer,
            candidates.ListCandidates: self.offers.listing,
            candidates.EraseCandidate: self.offers.erase,
            candidates.SaveCandidates: self.offers.suggest,
        }

    async def ambient(self, space: str, request: Ambient) -> Reminded:
        state = await self.node.view(space)
        settings = state.settings
        now = read_now(request.now, settings.zone, self._host.clock)
        session = self._sessions.get(space, request.session_id)
        recall = AmbientRecall(self._host, space, request, settings, session, await self._judge(state), now)
        reminded, decision = await recall.run()
        session.note(reminded.cards, now)
        if request.trial:
            return reminded
        metrics.DECISIONS.labels(decision.route, decision.reason).inc()
        for card in reminded.cards:
            metrics.CARDS.labels(card.slot).inc()
        try:
            await self._host.observe(NAME, space, decision)
            if reminded.block:
                await self._host.observe(
                    NAME, space, BlockWritten(reminded.recall_id, reminded.block, reminded.sources)
                )
        except Unavailable as error:
            logger.warning("decision made but not logged", cause=str(error))
        return reminded

    async def offer(self, space: str, request: candidates.Offer) -> candidates.WriteCandidate:
        candidate = await self.offers.offer(space, request)
        metrics.OFFERS.labels(candidate.decision).inc()
        return candidate

    async def _judge(self, state: GateState) -> Judge:
        """The first prompt under a new embedder starts its calibration. Until that ends, words alone are weighed."""
        settings = self._host.settings
        calibration = await calibration_of(self.node.store, settings.generation)
        if (
            not (calibration and calibration.heads)
            and not settings.default_embedder
            and time.monotonic() >= self._may_calibrate_at
        ):
            self._may_calibrate_at = time.monotonic() + _CALIBRATE_AGAIN_SECONDS
            spawn(self._calibrate_unasked())
        return Judge(calibration.weights if calibration else None, state.shift)

    async def _refit(self, space: str, owed: list[Owed]) -> None:
        """The gate is judged on what it would have done without the feedback's own cue."""
        (cause,) = owed
        envelope = await fact_at(self._host.log, cause.seq)
        verdicts = []
        if envelope and isinstance(feedback := envelope.event, FeedbackGiven):
            judge = await self._judge(await self.node.store.space(space))
            findings = await self._host.bus.ask(space, Find(query=feedback.query, now=envelope.time, dry_run=True))
            verdicts = [
                (judge.confidence(each, findings.by_meaning), each.excerpt.id in feedback.used)
                for each in findings.candidates
                if each.excerpt.id in (*feedback.used, *feedback.wrong)
            ]

        def decide(state: GateState) -> tuple[list[Caused], None]:
            event = Caused(GateRefitted(refitted(state.shift, verdicts)), cause.id)
            return [event] if cause.id in state.tables[Owed] else [], None

        await self.node.commit(space, decide)

    async def _calibrate_unasked(self) -> None:
        logger.info("calibrating the gate for a new embedder")
        await self._host.bus.ask(INSTANCE, Calibrate())

    async def calibrate(self, _space: str, _request: Calibrate) -> Calibrated:
        examples = await asyncio.to_thread(built_in_examples)
        request = RunTrials(tuple(example.trial_store() for example in examples), FITTED.quantiles)
        results = await self._host.bus.ask(INSTANCE, request)

        def fit() -> tuple[dict[str, float], Calibrated]:
            trials = [
                Trial.of(*prompt, findings)
                for example, found in zip(examples, results.findings, strict=True)
                for prompt, findings in zip(example.prompts(), found, strict=True)
            ]
            reranked = any("reranker" in found for trial in trials for found in trial.features)
            weights = refit(trials, FITTED.weights["reranker" if reranked else "meaning"])
            spoke = rates(trials, weights)
            return weights, Calibrated(generation, spoke["answerable"], spoke["unanswerable"], spoke["off_topic"])

        generation = self._host.settings.generation
        weights, result = await asyncio.to_thread(fit)
        event = GateCalibrated(generation, results.quantiles, FITTED.quantiles, weights, results.heads)
        await self.node.commit(INSTANCE, lambda _: ([event], None))
        await self._host.bus.ask(INSTANCE, CatchUp(), "recall")
        return result

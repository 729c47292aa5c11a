"""Pages about why the gate spoke or stayed silent. A trial and a real prompt are shown alike, as an account."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from orbitwell_common.domain.errors import Invalid
from orbitwell_common.domain.projects import Project
from orbitwell_common.messages.ambient import Ambient, Reminded
from orbitwell_common.messages.decisions import Account, Considered, Decision, GetDecision, ListDecisions
from orbitwell_common.messages.field import Appraise
from orbitwell_common.messages.reads import ListMemories, SearchTurns
from orbitwell_common.messages.surveys import GetCensus
from orbitwell_gateway.dashboard.pages.posting import posted_as
from orbitwell_gateway.dashboard.pages.returning import back_to, way_back
from orbitwell_gateway.dashboard.visit import Context, Visit
from orbitwell_gateway.http.projects import projects_of

_MISSED_MEMORIES, _MISSED_TURNS = 6, 4


class _Posted(Struct, frozen=True):
    prompt: str = ""
    project: str | None = None
    missed: str | None = None
    """Words to look for something that the prompt should have brought. The prompt is then not tried."""


async def playground(visit: Visit) -> Context:
    """The prompt is posted, so that it stays out of the browser's history and a proxy's log."""
    prompt, project, account = "", _project(visit.param("project")), None
    if visit.http.method == "POST":
        posted = await posted_as(visit, _Posted)
        prompt, project = posted.prompt, project if posted.project is None else _project(posted.project)
        if not prompt.strip():
            raise Invalid("`prompt` is empty.")
        if posted.missed is not None:
            return {"prompt": prompt, "project": project, "account": None} | await _missed(visit, prompt, posted.missed)
        trial = Ambient(prompt=prompt, project=project, explain=True, trial=True)
        account = await _account(visit, prompt, await visit.ask(trial))
    context: Context = {"prompt": prompt, "project": project, "account": None, "census": await visit.ask(GetCensus())}
    return context | await _shown(visit, account) if account else context


def _project(given: str) -> str | None:
    try:
        return msgspec.convert(given, Project) if given else None
    except msgspec.ValidationError:
        raise Invalid("`project` is not the label of a project.") from None


async def _shown(visit: Visit, account: Account) -> Context:
    """What has a verdict is listed even if it is no candidate, as a wrong one soon is not, so that it can be undone."""
    weighed, prompt = [each.id for each in account.candidates], account.decision.prompt
    verdicts = (await visit.ask(Appraise(prompt, ()))).verdicts if prompt else {}
    marked = await visit.peek(*verdicts.keys() - weighed)
    return {
        "account": account,
        "labels": await projects_of(visit.ask, weighed),
        "verdicts": verdicts,
        "marked": sorted(marked.items(), key=lambda pair: (pair[1].at, pair[0])),
    }


async def _missed(visit: Visit, prompt: str, words: str) -> Context:
    if not words.strip():
        return {"missed": [], "more": False, "sought": False, "verdicts": {}}
    memories = await visit.ask(ListMemories(q=words, by="meaning", limit=_MISSED_MEMORIES))
    turns = await visit.ask(SearchTurns(q=words, limit=_MISSED_TURNS))
    ids = [*(each.id for each in memories.items), *(each.id for each in turns.items)]
    peeked = await visit.peek(*ids)
    return {
        "missed": [(id, peeked[id]) for id in ids if id in peeked],
        "more": bool(memories.next_offset or turns.next_offset),
        "sought": True,
        "verdicts": (await visit.ask(Appraise(prompt, ()))).verdicts,
    }


async def _account(visit: Visit, prompt: str, reminded: Reminded) -> Account:
    explanation = reminded.explanation
    assert explanation
    peeked = await visit.peek(*(each.id for each in explanation.candidates))
    weighed = {
        each.id: Considered(
            id=each.id,
            reason=each.reason,
            layer=peeked[each.id].layer if each.id in peeked else None,
            text=each.text,
            confidence=each.confidence,
            score=each.score,
            signals={name: value for name, value in each.signals.items() if value},
        )
        for each in explanation.candidates
    }
    cards = []
    for card in reminded.cards:
        bare = Considered(
            id=card.id, reason="", layer=card.layer, text=card.text, confidence=None, score={}, signals={}
        )
        cards.append(replace(weighed.pop(card.id, bare), reason=card.slot, confidence=card.confidence))
    decision = Decision(
        seq=0,
        time=visit.host.clock(),
        recall_id=reminded.recall_id,
        prompt=prompt,
        route=explanation.route,
        reason=reminded.reason,
        cards={card.slot: sum(other.slot == card.slot for other in reminded.cards) for card in reminded.cards},
    )
    candidates = (*cards, *weighed.values())
    return Account(decision=decision, threshold=explanation.threshold, candidates=candidates, block=reminded.block)


async def injections(visit: Visit) -> Context:
    found = await visit.ask(request := visit.asked(ListDecisions))
    return {"found": found, "request": request, "back": way_back(visit)}


async def injection(visit: Visit) -> Context:
    request = visit.asked(GetDecision)
    return await _shown(visit, await visit.ask(request)) | {"back": back_to(visit, "injections")}

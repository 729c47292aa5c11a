"""Set-up: a step at a time, from the language to what Orbitwell knows. Each step has an address of its own."""

from urllib.parse import urlsplit

from msgspec.structs import replace

from orbitwell_common.domain.errors import NotFound
from orbitwell_common.messages.facts import ListFacts
from orbitwell_common.messages.indexing import GetIndexing, Indexing
from orbitwell_common.messages.surveys import GetCensus
from orbitwell_gateway.auth.site import Site, is_loopback
from orbitwell_gateway.auth.tokens import ListTokens
from orbitwell_gateway.dashboard import clients, zones
from orbitwell_gateway.dashboard.pages import instance
from orbitwell_gateway.dashboard.visit import Context, Page, Visit, if_quick
from orbitwell_gateway.setup.messages import GetProvider
from orbitwell_gateway.setup.presets import PRESETS

# The user's own come first, of the most important.
_FACTS_SHOWN, _FACTS_READ = 12, 60


async def _place(_visit: Visit) -> Context:
    return {"zones": zones.names()}


async def _provider(visit: Visit) -> Context:
    settings = visit.host.settings
    return {
        "presets": PRESETS,
        "daily_tokens": settings.llm_daily_tokens,
        "configured_model": settings.llm_model if settings.llm_url else None,
    }


async def _client(visit: Visit) -> Context:
    url = Site(visit.host.settings, tuple).base_url(visit.http)
    return {
        "clients": clients.clients_at(url, visit.space),
        "token_mark": clients.TOKEN,
        "local_only": is_loopback(urlsplit(url).hostname or ""),
    }


async def _known(visit: Visit) -> Context:
    """Facts are found in the background, which after a large import takes longer than a page should."""
    indexing = await if_quick(visit.ask(GetIndexing()))
    settled = indexing == Indexing(0, 0)
    found = await visit.ask(ListFacts(limit=_FACTS_READ))
    first = sorted(found.items, key=lambda fact: fact.about != "user")[:_FACTS_SHOWN]
    return {"indexing": indexing, "settled": settled, "found": replace(found, items=tuple(first))}


STEPS: dict[str, Page] = {
    "place": _place,
    "provider": _provider,
    "client": _client,
    "history": instance.importing,
    "known": _known,
}


async def setup(visit: Visit) -> Context:
    if (step := visit.param("step", "place")) not in STEPS:
        raise NotFound("The dashboard has no such page.")
    shown = await STEPS[step](visit)
    provider, census = await visit.ask_the_instance(GetProvider()), await visit.ask(GetCensus())
    tokens = [each for each in (await visit.ask_the_instance(ListTokens())).items if each.space in (None, visit.space)]
    done = {
        "place": not await zones.is_empty(visit),
        "provider": provider.usable,
        "client": any(token.first_used for token in tokens),
        "history": bool(census.memories or census.turns),
        "known": False,
    }
    return shown | {"step": step, "done": done, "provider": provider, "census": census, "tokens": tokens}

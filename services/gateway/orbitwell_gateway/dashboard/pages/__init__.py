"""The table of pages. Each gathers what its template shows, and changes nothing."""

from orbitwell_gateway.dashboard.pages import chat, continuity, erasing, facts, gate, instance, memories, setup
from orbitwell_gateway.dashboard.visit import Page

# The first group is always in view, and the others are folded away.
_GROUPS: dict[str, dict[str, Page]] = {
    "leading": {
        "chat": chat.chat,
        "facts": facts.facts,
        "memories": memories.listing,
        "conversations": memories.conversations,
        "injections": gate.injections,
        "setup": setup.setup,
    },
    "memory": {
        "": memories.overview,
        "review": continuity.review,
        "playground": gate.playground,
        "field": memories.field,
    },
    "companion": {
        "portraits": continuity.portraits,
        "impressions": continuity.impressions,
        "persona": continuity.persona,
        "reminders": continuity.reminders,
        "dreams": continuity.dreams,
        "darkroom": continuity.darkroom,
    },
    "window": {"handoff": continuity.handoff, "flash": continuity.flash, "status": continuity.status},
    "instance": {
        "import": instance.importing,
        "settings": instance.settings,
        "tokens": instance.tokens,
        "system": instance.system,
    },
}

MENU = {group: tuple(pages) for group, pages in _GROUPS.items()}
PAGES: dict[str, Page] = {
    **{name: page for pages in _GROUPS.values() for name, page in pages.items()},
    "memory": memories.one,
    "history": memories.history,
    "injection": gate.injection,
    "erasure": erasing.erasure,
}

"""The handoff of a project: its rules, what has gone wrong before, and where work left off."""

from collections.abc import Sequence
from datetime import datetime

from orbitwell_common.domain.projects import name_of
from orbitwell_common.domain.records import SpaceSettings
from orbitwell_common.messages.briefs import Snippet
from orbitwell_common.messages.projects import BriefProject, Opened, OpenProject
from orbitwell_common.messages.reflection import Cut, HandedOff
from orbitwell_common.text.block import framed, plain
from orbitwell_common.text.tokens import estimate_tokens, shorten
from orbitwell_reflection.context import Context
from orbitwell_reflection.handoff import MOST_TOKENS, status_section

# In tokens.
_LINE = 150
_MORE = "More is known. It is brought up for the tasks that it bears on."


class _Part:
    """A heading with as many of its snippets as have had room."""

    def __init__(
        self, name: str, heading: str, snippets: Sequence[Snippet], share: float, *, dated: bool = False
    ) -> None:
        self.name = name
        self.heading = f"## {heading}"
        self.waiting = list(snippets)
        self.share = share
        self._told: list[tuple[datetime, str]] = []
        self.facts: list[str] = []
        self._dated = dated

    @property
    def lines(self) -> list[str]:
        """Oldest first, so that the model can tell which of two stands where a change has gone unnoticed."""
        return [self.heading, *(line for _, line in sorted(self._told))] if self._told else []

    def fill(self, tokens: float, settings: SpaceSettings) -> int:
        """The tokens that it took. One that may have changed waits behind the newer one, and never comes without it."""
        taken = 0
        while self.waiting:
            line = self._line(self.waiting[0], settings)
            cost = estimate_tokens(line) + 1 + (0 if self._told else estimate_tokens(self.heading) + 1)
            if taken + cost > tokens:
                break
            taken += cost
            self._told.append((self.waiting[0].at, line))
            self.facts += self.waiting.pop(0).facts[:1]
        return taken

    def _line(self, snippet: Snippet, settings: SpaceSettings) -> str:
        notes = [f"{snippet.at.astimezone(settings.zone):%Y-%m-%d}"] * (self._dated or snippet.doubted)
        notes += filter(None, [snippet.note, "may have changed since" * snippet.doubted])
        label = f"[{', '.join(notes)}] " if notes else ""
        return f"- {label}{plain(shorten(snippet.text, _LINE))}"


async def open_project(context: Context, space: str, request: OpenProject) -> Opened:
    handed, facts = await project_handoff(context, space, request)
    return Opened(handed.text, facts)


async def project_handoff(context: Context, space: str, request: OpenProject) -> tuple[HandedOff, tuple[str, ...]]:
    """With the facts that it quotes."""
    state = await context.node.view(space)
    now, settings = context.now(state, request.now), state.settings
    briefing = await context.ask(space, BriefProject(request.project, now, request.instructions, request.exclude_tags))
    status = None if request.subagent else (await context.node.view(space)).status(briefing.labels)
    name = plain(shorten(name_of(request.project), 20))
    parts = [
        _Part("pinned", "Pinned", briefing.pinned, 0.25),
        _Part(
            "rules",
            f"Rules and decisions of {name} (oldest first; a later one overrides an earlier)",
            briefing.rules,
            0.45,
        ),
        _Part("everywhere", "How the user works in all projects", briefing.everywhere, 0.15),
        _Part("causes", "Causes of earlier failures", briefing.causes, 0.2, dated=True),
        _Part("unfinished", "Where work left off", () if request.subagent else briefing.unfinished, 0.2, dated=True),
    ]
    room = min(request.max_tokens, MOST_TOKENS) - estimate_tokens(framed("handoff", [_MORE]))
    section = status_section(status, now)
    reserved = _cost(section.fit(room / 6)[0])
    whole = room = room - reserved
    # Each has its share, the rules last, and what is left then goes to the first that want more.
    for part in sorted(parts, key=lambda part: part.share):
        room -= part.fill(min(part.share * whole, room), settings)
    for part in parts:
        room -= part.fill(room, settings)
    # STATUS has the rest, of which its heading and a line break for each half take some.
    status_lines, status_cut = section.fit(reserved + room - _cost([f"## {section.heading}", "", ""]))
    cuts = [*(Cut(part.name, len(part.waiting)) for part in parts if part.waiting), *filter(None, [status_cut])]
    lines = [*(line for part in parts for line in part.lines), *status_lines]
    text = framed("handoff", [*lines, _MORE] if lines and cuts else lines)
    return HandedOff(text, tuple(cuts)), tuple(id for part in parts for id in part.facts)


def _cost(lines: Sequence[str]) -> int:
    return sum(estimate_tokens(line) + 1 for line in lines)

"""What recall offers the gate for a prompt besides evidence: the opening, facts that bear on it, and acts."""

from itertools import chain, islice, zip_longest

from msgspec.structs import replace

from orbitwell_common.domain.facts import ORDERS, Fact
from orbitwell_common.domain.records import Turn
from orbitwell_common.messages.finding import Act, Consider, Excerpt, Find, Offered, Standing
from orbitwell_common.models.port import Vectors
from orbitwell_common.text.moments import reduce_query
from orbitwell_recall.facts import commands
from orbitwell_recall.facts.bearing import Prompt, bearing
from orbitwell_recall.facts.current import Current
from orbitwell_recall.facts.hushing import Hushing
from orbitwell_recall.facts.opening import by_importance, opening
from orbitwell_recall.facts.rows import ANYWHERE
from orbitwell_recall.facts.wording import wording
from orbitwell_recall.privacy.scope import Scope
from orbitwell_recall.privacy.visibility import Visibility
from orbitwell_recall.projects import bearing as work
from orbitwell_recall.projects.instructions import already_said
from orbitwell_recall.projects.opening import opening as project_opening
from orbitwell_recall.projects.terms import terms_of
from orbitwell_recall.search.excerpts import excerpt, in_view
from orbitwell_recall.search.steps import Search

_BEARING, _OF_WORK, _PROFILE, _PINNED = 10, 16, 40, 16
_ASKS_FOR_ALL, _MAY_ASK_FOR_ALL = 0.5, 0.05


class Offering:
    def __init__(self, search: Search, visibility: Visibility, request: Find | Consider) -> None:
        self._search = search
        self._state = search.state
        self._visibility = visibility
        self._request = request
        scope = Scope.of(search.state, request.place.project, personal=request.place.personal)
        self._current = Current(search.state, visibility, request.now, scope)
        self._hushed: set[str] = set()

    async def standing(self, vector: Vectors | None) -> Standing:
        """`vector` is the search's. That of a follow-up is also of the prompt before, which has had its facts."""
        search, heads, request = self._search, self._search.heads, self._request
        query = reduce_query(request.query)
        acts = await self._acts() if request.acts else ()
        by_words = heads.by_words(query)
        # "Push it" needs no search, and still has its rules.
        has_work = bool(self._current.known.work_of((*self._current.scope.labels, None)))
        if (
            request.context
            if isinstance(request, Find)
            else has_work or heads.odds("kind", by_words)["me"] >= _MAY_ASK_FOR_ALL
        ):
            vector = await search.embed(query)
        prompt = Prompt(wording(query), heads.judge(by_words, vector), vector)
        if prompt.judged.kind["me"] >= _ASKS_FOR_ALL:
            return Standing(profile=self._profile(), acts=acts)
        found = await bearing(self._current, prompt, search.scale, search.index) if isinstance(request, Find) else []
        shown = [each for each in found if self._may_show(each[0])]
        offered = shown[:_BEARING] + [each for each in shown[_BEARING:] if each[0].sort in ORDERS][:_BEARING]
        if has_work:
            task = work.Task(terms_of(query), heads.judge_work(query, vector), vector)
            offered += islice(
                (each for each in work.bearing(self._current, task, search.scale) if self._may_show(each[0])), _OF_WORK
            )
        opening = self._opening() if request.opening else ()
        return Standing(opening=opening, bearing=tuple(self._offered(*each) for each in offered), acts=acts)

    def _opening(self) -> tuple[Offered, ...]:
        facts = self._current.distinct([*self._of_the_project(), *opening(self._current)])
        return (*self._pinned(), *(self._offered(fact) for fact in facts if self._may_show(fact)))

    def _of_the_project(self) -> list[Fact]:
        """Where work left off, and then three rules to each fact of another kind."""
        if not self._current.scope.labels:
            return []
        found = project_opening(self._current, self._request.place.instructions)
        rules = iter(found.rules)
        turns = zip_longest(rules, rules, rules, found.everywhere, found.causes)
        return [*found.unfinished[:1], *filter(None, chain.from_iterable(turns)), *found.unfinished[1:]]

    def _pinned(self) -> list[Offered]:
        state, now = self._state, self._request.now
        pinned = sorted(
            map(state.memories.__getitem__, state.pinned), key=lambda each: (-each.importance, each.at, each.id)
        )
        shown = (
            each
            for each in pinned
            if self._current.scope.holds(each) and state.shown(each.id) and self._visibility.shows(each.id)
        )
        current = (each for each in shown if not each.expired(now) and each.id not in self._hushed)
        return [Offered(excerpt=excerpt(state, each), fact=each.id) for each in islice(current, _PINNED)]

    def _profile(self) -> tuple[Offered, ...]:
        current, anywhere = self._current, self._current.known.labelled(ANYWHERE)
        facts = by_importance(
            current, current.known.listed({*current.known.standing.ids, *(each.id for each in anywhere)})
        )
        facts.sort(key=lambda fact: current.whose(fact) == "other")
        ranked = current.distinct(
            fact for fact in (*opening(current), *self._of_the_project(), *facts) if current.holds(fact)
        )
        return (*self._pinned(), *map(self._offered, islice(filter(self._may_show, ranked), _PROFILE)))

    def _may_show(self, fact: Fact) -> bool:
        current, instructions = self._current, self._request.place.instructions
        item = current.source(fact)
        seen = isinstance(item, Turn) and in_view(item, self._request)
        if seen or not current.may_quote(fact) or item.id in self._hushed:
            return False
        return not (instructions and already_said(current.quote(fact), instructions))

    def _offered(self, fact: Fact, chance: float | None = None) -> Offered:
        news = self._current.news(fact)
        return Offered(
            excerpt=self._quote(fact),
            fact=fact.id,
            sort=fact.sort,
            confidence=chance,
            wording=self._current.wording(fact),
            of_work=bool(fact.areas),
            of_another=self._current.whose(fact) == "other",
            news=self._quote(news.fact) if news and self._may_show(news.fact) else None,
        )

    def _quote(self, fact: Fact) -> Excerpt:
        item = self._current.source(fact)
        return replace(excerpt(self._state, item), text=self._current.quote(fact))

    async def _acts(self) -> tuple[Act, ...]:
        """What the reactor will do once the prompt is recorded."""
        search, state, request = self._search, self._state, self._request
        sentences = commands.likely(search.heads, request.query)
        found = await commands.found_in(request.query, sentences, search.heads, search.embed)
        previous = commands.previous_turn(state, request.exclude_conversation, request.now) if found else None
        if (
            previous
            and previous.conversation_id == request.exclude_conversation
            and state.known.frame(previous.id) == "play"
        ):
            return ()
        acts = [
            Act("remind", due=commands.due(state, each, request.query, request.now))
            for each in found
            if each.verb == "remind"
        ]
        if forget := [each for each in found if each.verb == "forget"]:
            self._hushed = await Hushing(state, search.embed, search.scale, request.place.project).to_hide(
                forget, previous, request.now
            )
            acts.append(Act("forget", hidden=tuple(sorted(self._hushed))))
        elif any(each.verb == "remember" for each in found):
            acts.append(Act("remember"))
        return tuple(acts)

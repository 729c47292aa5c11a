"""The one rule of what a project is told, and of what is told where there is none."""

import re
from dataclasses import dataclass

from orbitwell_common.domain.facts import Fact
from orbitwell_common.domain.projects import name_of
from orbitwell_common.text.terms import fold
from orbitwell_recall.heads.model import fitted
from orbitwell_recall.indexes.keys import Keys
from orbitwell_recall.projection.entries import Item
from orbitwell_recall.projection.state import RecallState

_A_PROJECT = r"repo(?:sitory)?|project|codebase|リポジトリ|レポ|プロジェクト|仓库|倉庫|项目|專案"


@dataclass(frozen=True)
class Scope:
    labels: tuple[str, ...] = ()
    """Those of the project that asks, if one does."""
    personal: bool = True
    """It is told the user's own facts."""

    @classmethod
    def of(cls, state: RecallState, project: str | None, *, personal: bool = False) -> "Scope":
        return cls(state.projects.labels(project), personal) if project else cls()

    def holds(self, item: Item | Fact) -> bool:
        """It may be told unasked."""
        if item.project:
            return item.project in self.labels
        return self.personal or (isinstance(item, Fact) and item.anywhere)

    def keys(self, state: RecallState, keys: Keys) -> Keys:
        """Those of the moments that it holds."""
        projects = state.projects
        if not self.personal:
            return keys.only(projects.keys_of(self.labels))
        return keys.without(projects.keys_of(label for label in projects.keys if label not in self.labels))

    def evidence(self, state: RecallState, query: str) -> frozenset[str] | None:
        """The labels that may answer the query, besides what has none. None stands for all."""
        if not self.labels:
            return None
        folded, own = fold(query), {fold(name_of(label)) for label in self.labels}
        others = (group for group in state.projects.all() if group[0] not in self.labels)
        named = (group for group in others if any(_names(folded, label, own) for label in group))
        return frozenset(self.labels).union(*named)


def _names(folded: str, label: str, own: set[str]) -> bool:
    """A project called `api` or `docs` is not meant by every prompt that has the word."""
    name, path = fold(name_of(label)), fold("/".join(label.split("/")[-2:]))
    words = [word for word in re.split(r"[-_ .]+", name) if word]
    if not words or words[0] not in folded:
        return False
    rarities = fitted().coding.rarities(words)
    unusual = max(rarities) == float("inf")
    spelt = "[-_ .]?".join(map(re.escape, words))
    patterns = [re.escape(path)] if path != name else []
    if name not in own:
        patterns += [rf"{spelt}`?\s?の?(?:{_A_PROJECT})", rf"(?:{_A_PROJECT})\s?`?{spelt}"]
        patterns += [spelt] if unusual else [re.escape(name)] if len(words) > 1 else []
    return any(re.search(rf"(?<![a-z0-9_-])(?:{each})(?![a-z0-9_-])", folded) for each in patterns)

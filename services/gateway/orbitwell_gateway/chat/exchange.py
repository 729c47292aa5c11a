"""One request to a chat route: what was asked, and what was made of it."""

from dataclasses import dataclass, field
from datetime import datetime

from msgspec import Struct

from orbitwell_common.domain.ids import derived_id
from orbitwell_common.messages.ambient import Reminded
from orbitwell_common.messages.reminders import Aside
from orbitwell_gateway.chat.config import ChatConfig, Upstream
from orbitwell_gateway.chat.conversation.history import History
from orbitwell_gateway.chat.conversation.operit import Unpacked
from orbitwell_gateway.chat.conversation.steps import Lineage, Step
from orbitwell_gateway.chat.deadline import Budget
from orbitwell_gateway.chat.protocols.base import Added, Json, Protocol
from orbitwell_gateway.chat.window import Window

DEFAULT_SESSION = "main"
CHANNEL = "chat"


class Injection(Struct, frozen=True, omit_defaults=True):
    """A block as it was sent, and the text of each of its cards."""

    block: str
    cards: dict[str, str]
    altered: bool = False
    """It has been masked since it was first sent."""


@dataclass(frozen=True, kw_only=True)
class Exchange:
    """`silence` is why the gate is not to be asked, if so. `held` names a history that the provider keeps.

    `size` is the work that it makes, in bytes of text.
    """

    space: str
    session: str | None
    project: str | None
    route: str
    protocol: Protocol
    body: Json
    size: int
    history: History
    held: str | None
    config: ChatConfig
    upstream: Upstream
    public_model: str
    may_read: bool
    silence: str | None
    records: bool
    explain: bool
    favourite: bool
    budget: Budget
    adapted: list[str] = field(default_factory=list)
    """What was changed because the provider refuses it."""

    @property
    def scope(self) -> str | None:
        """Within it a history is recognised. The same words in another project are another conversation."""
        return derived_id("project", self.project, self.session) if self.project else self.session

    @property
    def model_mark(self) -> str:
        return derived_id(self.protocol.name, self.upstream.name, self.body["model"])


@dataclass(kw_only=True)
class Prepared:
    """`step` is new for a new turn, and for a continuation is that of the turn which it continues."""

    lineage: Lineage
    step: Step
    unpacked: Unpacked
    window: Window
    heard: datetime
    prompts: list[str] = field(default_factory=list)
    """The last few, as queries, without the earlier ones that are withheld."""
    prompts_checked: bool = False
    """Ingest had said by then which are erased, so they may be logged."""
    reason: str = "continuation"
    reminded: Reminded | None = None
    aside: Aside = field(default_factory=Aside)
    injections: dict[str, Injection] = field(default_factory=dict)
    """By the id of the step: all that the model is shown, the new one too."""
    view: str = ""
    refilled: Added = field(default_factory=list)

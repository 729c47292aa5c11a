"""What the gate asks of recall. None of it has a route."""

from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from orbitwell_common.domain.facts import Frame, Sort
from orbitwell_common.domain.records import Layer, Mood, Role
from orbitwell_common.messages.base import Request


class Excerpt(Struct, frozen=True, kw_only=True):
    """One moment of a memory or turn, with what a card says about it."""

    id: str
    ref: str | None
    layer: Layer
    text: str
    at: datetime
    title: str | None = None
    source: str | None = None
    tags: tuple[str, ...] = ()
    certainty: float = 1.0
    conversation_id: str | None = None
    role: Role | None = None
    speaker: str | None = None
    frame: Frame = "real"
    superseded: bool = False
    dormant: bool = False
    """Light and long unused, but not yet faded."""
    comment: str | None = None
    """The latest remark on it."""
    comment_id: str | None = None
    project: str | None = None


class Signals(Struct, frozen=True, kw_only=True):
    """What speaks for a candidate, and what it lacks. `orbitwell_recall.search.signals` measures them."""

    meaning: float = 0.0
    words: float = 0.0
    rare_words: float = 0.0
    concepts: float = 0.0
    window: float = 0.0
    asked_meaning: float = 0.0
    conversation_meaning: float = 0.0
    conversation_words: float = 0.0
    speaker: float = 0.0
    role: float = 0.0
    answer: float = 0.0
    length: float = 0.0
    asks: float = 0.0
    hints: float = 0.0
    size: float = 0.0
    turn: float = 0.0
    another_subject: float = 0.0
    reply: float = 0.0
    stated: float = 0.0
    period: float = 0.0
    retold: float = 0.0
    names_day: float = 0.0
    off_period: float = 0.0
    unresolved: float = 0.0
    follow_up: float = 0.0
    matched: float = 0.0
    strongest: float = 0.0
    lacking: float = 0.0
    lacking_name: float = 0.0
    lacking_unseen: float = 0.0
    lacking_answer: float = 0.0
    personal: float = 0.0
    about_the_past: float = 0.0
    names_speaker: float = 0.0
    score: float = 0.0
    lead: float = 0.0
    behind: float = 0.0
    confirmed: float = 0.0
    asks_the_past: float = 0.0
    asks_advice: float = 0.0
    sets_a_task: float = 0.0
    on_topic: float = 0.0
    gives: float = 0.0
    reranker: float | None = None

    def by_name(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if value is not None}


class Related(Struct, frozen=True, kw_only=True):
    """A memory that may stand beside a direct card. `path` holds the relations that lead to it from `beside`."""

    excerpt: Excerpt
    closeness: float
    """Its cosine to the query."""
    beside: str | None = None
    strength: float = 1.0
    path: tuple[str, ...] = ()
    confidence: float = 1.0
    """That of the weakest relation on the path."""
    gap: float = 0.0
    """How much of its closeness it owes to the field."""
    ties: dict[str, float] = {}
    """The weight of its tie to each candidate."""


class Relatives(Struct, frozen=True, kw_only=True):
    """What could accompany any of the candidates."""

    associations: tuple[Related, ...] = ()
    contradictions: tuple[Related, ...] = ()
    origins: tuple[Related, ...] = ()
    """What a candidate supersedes or is derived from."""
    persona: tuple[Related, ...] = ()
    lensed: tuple[Related, ...] = ()
    """What the field has moved towards the query."""


class Candidate(Struct, frozen=True, kw_only=True):
    excerpt: Excerpt
    asked: str
    """The query, or the part of it that this candidate answers."""
    score: dict[str, float]
    signals: Signals
    fact: str | None = None
    """The standing fact whose quote is all that it shows."""
    ended: bool = False
    """What it says of the query's subject is no longer true."""
    news: Excerpt | None = None
    """What has ended that, or else may have."""


class Offered(Struct, frozen=True, kw_only=True):
    """A standing fact that holds, or a pinned memory. The excerpt is its quote."""

    excerpt: Excerpt
    fact: str
    sort: Sort | None = None
    confidence: float | None = None
    """That it bears on the prompt."""
    wording: str | None = None
    news: Excerpt | None = None
    """What may have ended it."""
    of_work: bool = False
    """It is about the work in a project, or in all of them."""
    of_another: bool = False
    """It seems to be about neither the user nor their family."""


class Act(Struct, frozen=True):
    """What memory will do because the prompt tells it to."""

    verb: Literal["remember", "forget", "remind"]
    hidden: tuple[str, ...] = ()
    due: datetime | None = None


class Standing(Struct, frozen=True, kw_only=True):
    """Each list has the most important first. A prompt that asks what is known of the user gets the `profile` alone."""

    opening: tuple[Offered, ...] = ()
    bearing: tuple[Offered, ...] = ()
    profile: tuple[Offered, ...] = ()
    acts: tuple[Act, ...] = ()
    wrong: tuple[str, ...] = ()
    """Those of these that feedback has rejected for the prompt."""


class Findings(Struct, frozen=True, kw_only=True):
    candidates: tuple[Candidate, ...]
    by_meaning: bool
    """False if the embedder is down or has not been calibrated, and the signals come from words alone."""
    related: Relatives = Relatives()
    standing: Standing = Standing()
    own: tuple[str, ...] = ()
    """The labels of the project that asks. Any other project's card is shown with its name."""
    wrong: tuple[str, ...] = ()
    """The candidates and relatives that feedback has rejected for the prompt."""


class Window(Struct, frozen=True):
    """A stretch of time, without its end."""

    start: datetime
    end: datetime


class Place(Struct, frozen=True):
    """Where a prompt comes from, as `Ambient` gives it."""

    project: str | None = None
    personal: bool = False
    instructions: str = ""


class Find(Request[Findings], frozen=True, kw_only=True):
    """Rank as a passive recall does, and give the evidence for each of the best few."""

    service = "recall"
    urgent = True

    query: str
    now: datetime
    limit: int = 8
    context: str | None = None
    """The earlier prompt that the query follows up."""
    layer: Layer | None = None
    exclude_conversation: str | None = None
    exclude_since: datetime | None = None
    within: Window | None = None
    told_later: bool = False
    """With `within`, also what was said at another time and names that day."""
    mood: Mood | None = None
    surroundings: dict[str, str] | None = None
    exclude_tags: tuple[str, ...] = ()
    """Besides the space's own. Memories that have one are still candidates, for the gate to say why it is silent."""
    walk: bool = True
    """Follow the candidates' relations to what they bring to mind."""
    dry_run: bool = False
    """Leave out what the field has learned, and the standing facts."""
    opening: bool = False
    acts: bool = False
    """The prompt will be recorded as a turn."""
    place: Place = Place()


class Consider(Request[Standing], frozen=True, kw_only=True):
    """What `Find` offers besides evidence and bearing facts, for a prompt that needs no search."""

    service = "recall"
    urgent = True

    query: str
    now: datetime
    opening: bool
    acts: bool
    exclude_conversation: str | None = None
    exclude_since: datetime | None = None
    exclude_tags: tuple[str, ...] = ()
    place: Place = Place()


class Browse(Request[Findings], frozen=True, kw_only=True):
    """The turns and memories of a stretch of time, oldest first.

    If there are too many, those that share a word with the query come first, and then the latest or the fullest.
    """

    service = "recall"
    urgent = True

    query: str
    now: datetime
    within: Window
    turns: int
    memories: int
    prefer: Literal["latest", "fullest"]
    told_later: bool = False
    role: Role | None = None
    exclude_conversation: str | None = None
    exclude_since: datetime | None = None
    exclude_tags: tuple[str, ...] = ()
    place: Place = Place()


class TrialStore(Struct, frozen=True):
    """An invented store, and prompts to try on it."""

    notes: dict[str, str]
    prompts: tuple[str, ...]


class TrialResults(Struct, frozen=True):
    quantiles: tuple[float, ...]
    """Of this embedder's cosines between the prompts and the notes."""
    findings: tuple[tuple[Findings, ...], ...]
    heads: bytes
    """The vectors' half of the heads, refitted. It is empty for the default embedder."""


class RunTrials(Request[TrialResults], frozen=True):
    """Try prompts on stores that exist only for this request. Nothing is logged.

    Cosines are first put on the scale whose quantiles are `reference`.
    """

    service, patience = "recall", 1800.0

    stores: tuple[TrialStore, ...]
    reference: tuple[float, ...]

"""What happens to a space, or to the whole instance."""

from msgspec import UNSET, Struct, UnsetType

from orbitwell_common.events.envelope import Event
from orbitwell_common.records import Label, Labels, RecentContext, ReflectionMode

# No request can name it, since a space's name is never empty.
INSTANCE = ""


class SettingsChanges(Struct, frozen=True, kw_only=True):
    time_zone: Label | UnsetType = UNSET
    user_name: Label | UnsetType | None = UNSET
    user_aliases: Labels | UnsetType = UNSET
    agent_name: Label | UnsetType | None = UNSET
    agent_aliases: Labels | UnsetType = UNSET
    quote_turns: bool | UnsetType = UNSET
    excluded_tags: Labels | UnsetType = UNSET
    word_map: bool | UnsetType = UNSET
    reflection_mode: ReflectionMode | UnsetType = UNSET
    persona: bool | UnsetType = UNSET
    recent_context: RecentContext | UnsetType = UNSET
    inject_impression: bool | UnsetType = UNSET
    surface_dreams: bool | UnsetType = UNSET
    inject_dreams: bool | UnsetType = UNSET
    retain_dreams: bool | UnsetType = UNSET


class SettingsChanged(Event, frozen=True):
    changes: SettingsChanges


class SpaceErased(Event, frozen=True):
    """The tombstone of a whole space. Every fold starts it afresh, and every earlier event of it is deleted."""


class Model(Struct, frozen=True):
    """The settings that make an embedder, apart from where it runs."""

    embedder: str
    query_prefix: str = ""
    passage_prefix: str = ""


class GenerationActivated(Event, frozen=True):
    """From here on, only vectors of this embedder count.

    `earlier` are those that a running instance has moved on from, and that its settings may therefore still name.
    """

    generation: str
    model: Model | None = None
    earlier: tuple[str, ...] = ()

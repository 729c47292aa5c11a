"""What happens to a space, or to the whole instance."""

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

from orbitwell_common.domain.patches import patch_type
from orbitwell_common.domain.records import Label, Labels, SpaceSettings
from orbitwell_common.events.envelope import Event

# No request can name it, since a space's name is never empty.
INSTANCE = ""

Tokens = Annotated[int, Meta(ge=0, le=4000)]

if TYPE_CHECKING:
    SettingsChanges = SpaceSettings
else:
    SettingsChanges = patch_type(
        "SettingsChanges", SpaceSettings, {str: Label, str | None: Label | None, tuple[str, ...]: Labels, int: Tokens}
    )


class SettingsChanged(Event, frozen=True):
    changes: SettingsChanges


class SpaceErased(Event, frozen=True):
    """The tombstone of a whole space. Every fold starts it afresh, and every earlier event of it is deleted."""


class Model(Struct, frozen=True):
    """The settings that make an embedder, apart from where it runs."""

    embedder: str
    query_prefix: str = ""
    passage_prefix: str = ""
    embedder_revision: str = ""


class GenerationActivated(Event, frozen=True):
    """From here on, only vectors of this embedder count.

    `earlier` are those that a running instance has moved on from, and that its settings may therefore still name.
    """

    generation: str
    model: Model | None = None
    earlier: tuple[str, ...] = ()

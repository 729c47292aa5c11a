"""A space's settings, as every fold that needs them keeps them."""

from msgspec import Struct

from orbitwell_common.events.spaces import SettingsChanged
from orbitwell_common.patches import patched
from orbitwell_common.records import SpaceSettings
from orbitwell_common.runtime.tables import Tables

_ROW = "settings"


class Preferences(Struct, frozen=True):
    id: str
    settings: SpaceSettings


def settings_of(tables: Tables) -> SpaceSettings:
    row = tables[Preferences].get(_ROW)
    return row.settings if row else SpaceSettings()


def has_settings(tables: Tables) -> bool:
    return _ROW in tables[Preferences]


def change_settings(tables: Tables, event: SettingsChanged) -> None:
    tables[Preferences].put(Preferences(_ROW, patched(settings_of(tables), event.changes)))

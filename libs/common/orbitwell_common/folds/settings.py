"""A space's settings, as every fold that needs them keeps them."""

from msgspec import Struct

from orbitwell_common.domain.patches import patched
from orbitwell_common.domain.records import SpaceSettings
from orbitwell_common.events.spaces import SettingsChanged
from orbitwell_common.runtime.tables import Tables

_ROW = "settings"


class StoredSettings(Struct, frozen=True):
    id: str
    settings: SpaceSettings


def settings_of(tables: Tables) -> SpaceSettings:
    row = tables[StoredSettings].get(_ROW)
    return row.settings if row else SpaceSettings()


def has_settings(tables: Tables) -> bool:
    return _ROW in tables[StoredSettings]


def change_settings(tables: Tables, event: SettingsChanged) -> None:
    tables[StoredSettings].put(StoredSettings(_ROW, patched(settings_of(tables), event.changes)))

"""The gate's projection: each space's settings, and the instance's calibration."""

from orbitwell_common.events import Envelope
from orbitwell_common.events.gate import GateCalibrated
from orbitwell_common.events.spaces import SettingsChanged
from orbitwell_common.records import SpaceSettings
from orbitwell_common.runtime.calibration import Calibration, keep_calibration
from orbitwell_common.runtime.preferences import Preferences, change_settings, settings_of
from orbitwell_common.runtime.tables import Tables

ROWS = (Preferences, Calibration)


class Post:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables

    @property
    def settings(self) -> SpaceSettings:
        return settings_of(self.tables)

    def apply(self, seq: int, envelope: Envelope) -> None:
        match envelope.event:
            case SettingsChanged() as change:
                change_settings(self.tables, change)
            case GateCalibrated() as calibrated:
                keep_calibration(self.tables, calibrated)

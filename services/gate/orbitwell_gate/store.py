"""The gate's projection: each space's settings and refit, and the instance's calibration."""

from msgspec import Struct

from orbitwell_common.events import Envelope
from orbitwell_common.events.field import FeedbackGiven, FieldReset
from orbitwell_common.events.gate import GateCalibrated, GateRefitted
from orbitwell_common.events.spaces import SettingsChanged
from orbitwell_common.records import SpaceSettings
from orbitwell_common.runtime.calibration import Calibration, keep_calibration
from orbitwell_common.runtime.preferences import Preferences, change_settings, settings_of
from orbitwell_common.runtime.tables import Owed, Tables

REFIT = "refit"


class Refit(Struct, frozen=True):
    id: str
    shift: float


ROWS = (Preferences, Calibration, Refit)


class Post:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables

    @property
    def settings(self) -> SpaceSettings:
        return settings_of(self.tables)

    @property
    def shift(self) -> float:
        return refit.shift if (refit := self.tables[Refit].get(REFIT)) else 0.0

    def apply(self, seq: int, envelope: Envelope) -> None:
        owed = self.tables[Owed]
        match envelope.event:
            case FeedbackGiven(id, weak=False):
                owed.put(Owed(id, REFIT, seq))
            case GateRefitted(shift) if envelope.cause:
                owed.pop(envelope.cause)
                self.tables[Refit].put(Refit(REFIT, shift))
            case FieldReset(None):
                self.tables[Refit].pop(REFIT)
                for cause in list(owed):
                    owed.pop(cause.id)
            case SettingsChanged() as change:
                change_settings(self.tables, change)
            case GateCalibrated() as calibrated:
                keep_calibration(self.tables, calibrated)

"""The gate's projection: each space's settings, refit and automatic writes, and the instance's calibration."""

from msgspec import Struct
from msgspec.structs import asdict, replace

from orbitwell_common.domain.errors import NotFound
from orbitwell_common.domain.records import SpaceSettings
from orbitwell_common.events import Envelope
from orbitwell_common.events.field import FeedbackGiven, FieldMoved, FieldReset
from orbitwell_common.events.gate import CandidateJudged, CandidateOffered, GateCalibrated, GateRefitted
from orbitwell_common.events.memories import ContentErased
from orbitwell_common.events.spaces import SettingsChanged
from orbitwell_common.folds.calibration import Calibration, keep_calibration
from orbitwell_common.folds.erased import Erased, note_erased
from orbitwell_common.folds.settings import StoredSettings, change_settings, settings_of
from orbitwell_common.messages.candidates import WriteCandidate
from orbitwell_common.runtime.tables import Owed, Tables
from orbitwell_common.text.secrets import mask
from orbitwell_gate.refitting import bounded

REFIT, JUDGE = "refit", "judge"


class Refit(Struct, frozen=True):
    id: str
    shift: float


class RefitStep(Struct, frozen=True):
    """What one feedback added to the shift."""

    id: str
    change: float


ROWS = (StoredSettings, Calibration, Refit, RefitStep, WriteCandidate, Erased)


class GateState:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.candidates = tables[WriteCandidate]

    @property
    def settings(self) -> SpaceSettings:
        return settings_of(self.tables)

    @property
    def shift(self) -> float:
        return refit.shift if (refit := self.tables[Refit].get(REFIT)) else 0.0

    def newest(self) -> list[WriteCandidate]:
        return sorted(self.candidates, key=lambda each: (each.created, each.id), reverse=True)

    def require_candidate(self, id: str) -> None:
        if id not in self.candidates and id not in self.tables[Erased]:
            raise NotFound(f"This space has no candidate {id!r}.")

    def apply(self, seq: int, envelope: Envelope) -> None:
        owed, steps = self.tables[Owed], self.tables[RefitStep]
        match envelope.event:
            case FeedbackGiven(id, weak=False):
                owed.put(Owed(id, REFIT, seq))
            case GateRefitted(shift) if envelope.cause:
                owed.pop(envelope.cause)
                steps.put(RefitStep(envelope.cause, shift - self.shift))
                self.tables[Refit].put(Refit(REFIT, shift))
            case FieldMoved(withdrawn=withdrawn):
                for each in withdrawn:
                    owed.pop(each.feedback)
                    if step := steps.pop(each.feedback):
                        self.tables[Refit].put(Refit(REFIT, bounded(self.shift - step.change)))
            case FieldReset(None):
                self.tables[Refit].pop(REFIT)
                for step in list(steps):
                    steps.pop(step.id)
                for cause in [cause for cause in owed if cause.job == REFIT]:
                    owed.pop(cause.id)
            case CandidateOffered(id=id) as offered:
                self.candidates.put(
                    WriteCandidate(**asdict(replace(offered, text=mask(offered.text))), created=envelope.time)
                )
                owed.put(Owed(id, JUDGE, seq))
            case CandidateJudged(id=id, decision=decision, memory_id=memory_id) as judged:
                owed.pop(id)
                if candidate := self.candidates.get(id):
                    verdict = replace(candidate, decision=decision, score=judged.score, reasons=judged.reasons)
                    self.candidates.put(replace(verdict, memory_id=memory_id))
                for earlier in filter(None, map(self.candidates.get, judged.sightings if memory_id else ())):
                    self.candidates.put(replace(earlier, decision=decision, memory_id=memory_id))
            case ContentErased(ids):
                note_erased(self.tables, ids)
                for id in ids:
                    self.candidates.pop(id)
                    owed.pop(id)
            case SettingsChanged() as change:
                change_settings(self.tables, change)
            case GateCalibrated() as calibrated:
                keep_calibration(self.tables, calibrated)

"""The dream service's projection: dreams, the darkroom's drafts, and the nights to come."""

from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from orbitwell_common.domain.continuity import Draft, Dream
from orbitwell_common.domain.records import SpaceSettings
from orbitwell_common.events import Envelope
from orbitwell_common.events import dreams as events
from orbitwell_common.events.memories import ContentErased, MemoryRemembered
from orbitwell_common.events.spaces import SettingsChanged
from orbitwell_common.folds.erased import Erased, derives_from_erased, note_erased
from orbitwell_common.folds.settings import StoredSettings, change_settings, settings_of
from orbitwell_common.runtime.jobs import Agenda, Job, at_hour
from orbitwell_common.runtime.tables import Tables
from orbitwell_common.text.masked import unrevealing
from orbitwell_common.text.secrets import mask

DREAM = "dream"
HOUR = 3
FRESH = timedelta(hours=48)
"""What is this new can be dreamt of."""


class Surfacing(Struct, frozen=True, kw_only=True):
    """What has become of a dream."""

    id: str
    attempts: int = 0
    claimed_until: datetime | None = None
    surfaced_at: datetime | None = None


ROWS = (Dream, Surfacing, Draft, Job, Erased, StoredSettings)


class DreamState:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.agenda = Agenda(tables, (DREAM,))
        self.dreams = tables[Dream]
        self.drafts = tables[Draft]

    @property
    def settings(self) -> SpaceSettings:
        return settings_of(self.tables)

    def surfacing(self, id: str) -> Surfacing:
        return self.tables[Surfacing].get(id) or Surfacing(id=id)

    def apply(self, seq: int, envelope: Envelope) -> None:
        event, surfacings = envelope.event, self.tables[Surfacing]
        self.agenda.apply(seq, envelope)
        if derives_from_erased(self.tables, event):
            return
        match event:
            case MemoryRemembered(memory) if abs(envelope.time - memory.at) < FRESH:
                zone = self.settings.zone
                for days in range(3):
                    night = envelope.time.astimezone(zone).date() + timedelta(days=days)
                    if envelope.time < (due := at_hour(night, HOUR, zone)) < memory.at + FRESH:
                        self.agenda.plan(f"{DREAM} {night}", seq, due)
            case events.DreamDreamt(dream):
                text = mask(dream.text)
                self.dreams.put(replace(dream, text=text, cues=unrevealing(dream.cues, dream.text, text)))
            case events.DreamStirred(id) if id in self.dreams:
                surfacings.put(replace(self.surfacing(id), attempts=self.surfacing(id).attempts + 1))
            case events.DreamClaimed(id, until) if id in self.dreams:
                surfacings.put(replace(self.surfacing(id), claimed_until=until))
            case events.DreamSurfaced(id) if id in self.dreams:
                surfacings.put(replace(self.surfacing(id), surfaced_at=envelope.time))
            case events.DraftWritten(draft):
                self.drafts.put(draft)
            case SettingsChanged():
                change_settings(self.tables, event)
            case ContentErased(ids):
                note_erased(self.tables, gone := set(ids))
                for dream in [each for each in self.dreams if not gone.isdisjoint((each.id, *each.sources))]:
                    self.dreams.pop(dream.id)
                    surfacings.pop(dream.id)
                for draft in [each for each in self.drafts if not gone.isdisjoint((each.id, each.room_id))]:
                    self.drafts.pop(draft.id)

"""The table of commands and queries that the gateway offers. The routes and the OpenAPI page are made from it."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from orbitwell_common.messages import (
    ambient,
    briefs,
    candidates,
    decisions,
    diagnosis,
    dreams,
    erasing,
    facts,
    field,
    jobs,
    projects,
    reads,
    rebuilding,
    reflection,
    reminders,
    surveys,
    views,
    writes,
)
from orbitwell_common.messages.base import Request
from orbitwell_common.messages.indexing import GetIndexing
from orbitwell_gateway.admin import feed, system
from orbitwell_gateway.auth import tokens
from orbitwell_gateway.setup import messages as setup

API = "/api/v1"
SPACE = API + "/spaces/{space}"


@dataclass(frozen=True)
class Route:
    method: Literal["GET", "POST", "PATCH", "DELETE"]
    path: str
    request: type[Request[Any]]

    @property
    def in_space(self) -> bool:
        """The others concern the whole instance, and are the owner's alone."""
        return self.path.startswith(SPACE)

    @property
    def has_body(self) -> bool:
        return self.method in ("POST", "PATCH")

    @property
    def path_fields(self) -> list[str]:
        return [name for name in re.findall(r"{(\w+)}", self.path) if name != "space"]


ROUTES = (
    Route("POST", SPACE + "/memories", writes.Remember),
    Route("POST", SPACE + "/memories/batch", writes.RememberMany),
    Route("POST", SPACE + "/memories/merge", writes.Merge),
    Route("GET", SPACE + "/memories", reads.ListMemories),
    Route("GET", SPACE + "/memories/{id}", reads.GetMemory),
    Route("PATCH", SPACE + "/memories/{id}", writes.EditMemory),
    Route("DELETE", SPACE + "/memories/{id}", writes.ForgetMemory),
    Route("POST", SPACE + "/memories/{id}/restore", writes.RestoreMemory),
    Route("POST", SPACE + "/memories/{id}/unmerge", writes.Unmerge),
    Route("POST", SPACE + "/memories/{id}/relations", writes.Relate),
    Route("DELETE", SPACE + "/memories/{id}/relations/{target}", writes.Unrelate),
    Route("POST", SPACE + "/memories/{id}/comments", writes.AddComment),
    Route("DELETE", SPACE + "/memories/{id}/comments/{comment_id}", writes.EraseComment),
    Route("POST", SPACE + "/turns", writes.RecordTurns),
    Route("GET", SPACE + "/turns", reads.SearchTurns),
    Route("GET", SPACE + "/turns/{id}", reads.GetTurn),
    Route("DELETE", SPACE + "/turns/{id}", writes.EraseTurn),
    Route("DELETE", SPACE + "/turns", erasing.EraseConversation),
    Route("DELETE", SPACE + "/everything", erasing.EraseSpace),
    Route("GET", SPACE + "/erasure", erasing.PlanErasure),
    Route("GET", SPACE + "/secrets", erasing.FindSecrets),
    Route("DELETE", SPACE + "/secrets", erasing.EraseSecrets),
    Route("POST", SPACE + "/recall", reads.Recall),
    Route("POST", SPACE + "/ambient", ambient.Ambient),
    Route("POST", SPACE + "/explore", views.Explore),
    Route("POST", SPACE + "/feedback", field.Feedback),
    Route("DELETE", SPACE + "/learning", field.ResetAllLearning),
    Route("DELETE", SPACE + "/learning/{id}", field.ResetLearning),
    Route("GET", SPACE + "/why/{id}", field.Why),
    Route("GET", SPACE + "/views/{name}", views.GetView),
    Route("POST", SPACE + "/memories/{id}/progress", writes.Advance),
    Route("POST", SPACE + "/memories/{id}/enrich", reflection.Enrich),
    Route("POST", SPACE + "/grow", reflection.Grow),
    Route("POST", SPACE + "/candidates", candidates.Offer),
    Route("GET", SPACE + "/candidates", candidates.ListCandidates),
    Route("DELETE", SPACE + "/candidates/{id}", candidates.EraseCandidate),
    Route("POST", SPACE + "/save-candidates", candidates.SaveCandidates),
    Route("GET", SPACE + "/handoff", reflection.Handoff),
    Route("GET", SPACE + "/projects", projects.ListProjects),
    Route("POST", SPACE + "/projects/learn", projects.Learn),
    Route("POST", SPACE + "/projects/open", projects.OpenProject),
    Route("POST", SPACE + "/projects/join", projects.JoinProjects),
    Route("GET", SPACE + "/flash", briefs.GetFlash),
    Route("GET", SPACE + "/jobs", jobs.ListJobs),
    Route("POST", SPACE + "/jobs/{name}", jobs.RunJob),
    Route("GET", SPACE + "/proposals", reflection.ListProposals),
    Route("POST", SPACE + "/proposals/decide", reflection.DecideProposals),
    Route("POST", SPACE + "/proposals/{id}/confirm", reflection.ConfirmProposal),
    Route("POST", SPACE + "/proposals/{id}/reject", reflection.RejectProposal),
    Route("POST", SPACE + "/proposals/{id}/reopen", reflection.ReopenProposal),
    Route("POST", SPACE + "/journal/diaries", reflection.PostDiary),
    Route("GET", SPACE + "/journal/{kind}", reflection.ReadJournal),
    Route("DELETE", SPACE + "/reflections/{id}", reflection.EraseReflection),
    Route("GET", SPACE + "/portraits/{subject}", reflection.GetPortrait),
    Route("PATCH", SPACE + "/portraits/{subject}", reflection.ChangePortrait),
    Route("DELETE", SPACE + "/portraits/{subject}", reflection.ErasePortrait),
    Route("GET", SPACE + "/persona", reflection.GetPersona),
    Route("GET", SPACE + "/facts", facts.ListFacts),
    Route("PATCH", SPACE + "/facts/{id}", facts.RuleOnFact),
    Route("POST", SPACE + "/facts/{id}/correction", facts.CorrectFact),
    Route("GET", SPACE + "/hushes", facts.ListHushes),
    Route("DELETE", SPACE + "/hushes/{id}", facts.LiftHush),
    Route("POST", SPACE + "/reminders", reminders.CreateReminder),
    Route("GET", SPACE + "/reminders", reminders.ListReminders),
    Route("PATCH", SPACE + "/reminders/{id}", reminders.ChangeReminder),
    Route("DELETE", SPACE + "/reminders/{id}", reminders.EraseReminder),
    Route("GET", SPACE + "/status", reminders.GetStatus),
    Route("PATCH", SPACE + "/status", reminders.SetStatus),
    Route("DELETE", SPACE + "/status", reminders.EraseStatus),
    Route("POST", SPACE + "/rounds/begin", reminders.BeginRound),
    Route("POST", SPACE + "/rounds/complete", reminders.CompleteRound),
    Route("GET", SPACE + "/dreams", dreams.ListDreams),
    Route("POST", SPACE + "/dreams", dreams.DreamNow),
    Route("POST", SPACE + "/dreams/surface", dreams.SurfaceDream),
    Route("DELETE", SPACE + "/dreams/{id}", dreams.EraseDream),
    Route("POST", SPACE + "/darkroom", dreams.WriteDraft),
    Route("GET", SPACE + "/darkroom", dreams.ListRooms),
    Route("GET", SPACE + "/darkroom/{id}", dreams.ReadDraft),
    Route("DELETE", SPACE + "/darkroom/{id}", dreams.EraseRoom),
    Route("GET", SPACE + "/word-map", reads.GetWordMap),
    Route("GET", SPACE + "/settings", writes.GetSettings),
    Route("PATCH", SPACE + "/settings", writes.ChangeSettings),
    Route("GET", SPACE + "/state", reads.GetState),
    Route("GET", SPACE + "/indexing", GetIndexing),
    Route("GET", SPACE + "/events", feed.ReadEvents),
    Route("GET", SPACE + "/census", surveys.GetCensus),
    Route("GET", SPACE + "/map", surveys.GetFieldMap),
    Route("GET", SPACE + "/decisions", decisions.ListDecisions),
    Route("GET", SPACE + "/decisions/{seq}", decisions.GetDecision),
    Route("GET", API + "/spaces", surveys.ListSpaces),
    Route("POST", API + "/calibrate", ambient.Calibrate),
    Route("GET", API + "/rebuild", rebuilding.GetRebuilding),
    Route("POST", API + "/replay", rebuilding.Replay),
    Route("POST", API + "/reindex", rebuilding.Reindex),
    Route("GET", API + "/diagnosis", diagnosis.GetDiagnosis),
    Route("GET", API + "/system", system.GetSystem),
    Route("GET", API + "/provider", setup.GetProvider),
    Route("POST", API + "/provider", setup.SetProvider),
    Route("DELETE", API + "/provider", setup.RemoveProvider),
    Route("POST", API + "/provider/test", setup.TryProvider),
    Route("POST", API + "/provider/background", setup.SetBackgroundModel),
    Route("POST", API + "/tokens", tokens.CreateToken),
    Route("GET", API + "/tokens", tokens.ListTokens),
    Route("DELETE", API + "/tokens/{id}", tokens.RevokeToken),
)

"""What every answer of recall starts from: the state of a space, and a search over it."""

from datetime import datetime
from functools import partial

from orbitwell_common.domain.clock import read_now
from orbitwell_common.events.recalls import Embedding
from orbitwell_common.folds.calibration import calibration_of
from orbitwell_common.models.port import Vectors, pack
from orbitwell_common.runtime.node import Node
from orbitwell_recall.heads.model import calibrated, fitted
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.projection.store import RecallStore
from orbitwell_recall.search.models import Models
from orbitwell_recall.search.scale import Scale
from orbitwell_recall.search.steps import Search, no_meaning


class BaseHandlers:
    def __init__(self, node: Node[RecallState], store: RecallStore, models: Models) -> None:
        self.node = node
        self._host = node.host
        self._store = store
        self._models = models

    async def _search(self, space: str, *, for_the_gate: bool = False) -> Search:
        """The gate's weights mean nothing for the cosines of an embedder that has not been calibrated."""
        settings, state = self._host.settings, await self.node.view(space)
        calibration = await calibration_of(self._store, settings.generation)
        scale = Scale(calibration.quantiles, calibration.reference) if calibration else Scale()
        blind = for_the_gate and calibration is None and not settings.default_embedder
        heads = fitted() if settings.default_embedder else calibrated(calibration.heads if calibration else b"")
        embed = no_meaning if blind else partial(self._models.embed, space)
        rerank = self._models.rerank if self._models.reranker else None
        return Search(state, self._store.vectors(space), embed, scale, rerank, heads=heads)

    def _now(self, state: RecallState, stated: str | None) -> datetime:
        return read_now(stated, state.settings.zone, self._host.clock)

    def _embedding(self, vector: Vectors | None) -> Embedding | None:
        return None if vector is None else Embedding(self._host.settings.generation, pack(vector))

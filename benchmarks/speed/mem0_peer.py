"""mem0, in a process and an environment of its own. It answers one JSON line on stdout for each on stdin.

Arguments: its folder, the model, and for pgvector a connection string; without one it uses FAISS. The embedder runs
through sentence-transformers. `infer=False` keeps the LLM out of it, and it has no spaCy, which would slow each search.
"""

import hashlib
import json
import os
import sys
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

_USER, _WIDTH = "u", 384
_ADDED = 3
# Its float32 model against Orbitwell's int8 one.
_SAME_MODEL = 0.97


def opened(folder: Path, model: str, postgres: str | None) -> Any:
    os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(folder), "OPENAI_API_KEY": "unused"}
    from mem0 import Memory

    faiss = {"path": str(folder / "faiss"), "distance_strategy": "cosine"}
    pgvector = {"connection_string": postgres, "hnsw": True, "maxconn": 1}
    provider, store = ("pgvector", pgvector) if postgres else ("faiss", faiss)
    return Memory.from_config(
        {
            "embedder": {"provider": "huggingface", "config": {"model": model}},
            "vector_store": {"provider": provider, "config": {**store, "embedding_model_dims": _WIDTH}},
            "history_db_path": str(folder / "history.db"),
        }
    )


def payload(text: str, time: str) -> dict[str, str]:
    digest = hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()
    about = {"user_id": _USER, "role": "user", "created_at": time, "updated_at": time}
    return {"data": text, "text_lemmatized": text, "hash": digest, **about}


class Peer:
    def __init__(self, memory: Any, on_postgres: bool) -> None:
        self._memory, self._store, self._on_postgres = memory, memory.vector_store, on_postgres

    def search(self, query: str) -> int:
        return len(self._memory.search(query, filters={"user_id": _USER}, top_k=5, threshold=0.0)["results"])

    def same_model(self, text: str, vector: list[float]) -> bool:
        own = np.array(self._memory.embedding_model.embed(text, "search"))
        return bool(own @ vector > _SAME_MODEL * np.linalg.norm(own) * np.linalg.norm(vector))

    def fill(self, texts: list[str], vectors: str) -> None:
        """In one insert, since `add` rewrites FAISS's files for every memory. pgvector's index is built afterwards."""
        if self._on_postgres:
            self._store.use_hnsw = False
        for text in texts[:_ADDED]:
            id = self._memory.add(text, user_id=_USER, infer=False)["results"][0]["id"]
            if (stored := self._store.get(id).payload) != payload(text, stored["created_at"]):
                raise RuntimeError(f"`add` stores something else than the benchmark would: {stored}")
            self._memory.delete(id)
        payloads = [payload(text, datetime.now(UTC).isoformat()) for text in texts]
        self._store.insert(np.load(vectors).tolist(), payloads, [str(uuid.uuid4()) for _ in texts])
        if self._on_postgres:
            self._store.use_hnsw = True
            self._store.create_col()
            # Without statistics the planner takes one user for a small share of the rows, and may scan the table.
            self._sql("CREATE STATISTICS users ON (payload->>'user_id') FROM mem0")
            self._sql("ANALYZE mem0")

    def index_scans(self) -> int:
        """How often PostgreSQL has used the HNSW index."""
        self._sql("SELECT pg_stat_force_next_flush()")
        return int(self._sql("SELECT idx_scan FROM pg_stat_user_indexes WHERE indexrelname = 'mem0_hnsw_idx'")[0][0])

    def _sql(self, statement: str) -> Any:
        with self._store.connection_pool.connection() as connection:
            cursor = connection.execute(statement)
            return cursor.description and cursor.fetchall()


def main() -> None:
    folder, model, postgres = Path(sys.argv[1]), sys.argv[2], next(iter(sys.argv[3:]), None)
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    peer = Peer(opened(folder, model, postgres), on_postgres=bool(postgres))
    for method, arguments in map(json.loads, sys.stdin):
        print(json.dumps(getattr(peer, method)(*arguments)), file=replies)


main()

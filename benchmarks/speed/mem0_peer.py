"""mem0, in a process and an environment of its own. It answers one JSON line on stdout for each on stdin.

Arguments: the folder for its store, and the model. It runs as its users would run it locally: the embedder through
sentence-transformers, and Qdrant's local mode. `infer=False` keeps its LLM out of it.
"""

import json
import os
import sys
from array import array
from pathlib import Path
from typing import Any


class Given:
    """Stands in for the embedder while the store is filled, so that both systems hold the very same vectors."""

    vector: list[float]

    def embed(self, *_: object, **__: object) -> list[float]:
        return self.vector


def main() -> None:
    folder, model, replies = Path(sys.argv[1]), sys.argv[2], os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(folder), "OPENAI_API_KEY": "unused"}
    from mem0 import Memory

    store = {"path": str(folder / "qdrant"), "on_disk": True, "embedding_model_dims": 384}
    memory: Any = Memory.from_config(
        {
            "embedder": {"provider": "huggingface", "config": {"model": model}},
            "vector_store": {"provider": "qdrant", "config": store},
            "history_db_path": str(folder / "history.db"),
        }
    )
    print("{}", file=replies)
    for request in map(json.loads, sys.stdin):
        if "query" in request:
            found = memory.search(request["query"], filters={"user_id": "u"}, top_k=5, threshold=0.0)["results"]
            print(json.dumps({"hits": len(found)}), file=replies)
        else:
            memory.embedding_model = given = Given()
            given.vector = array("f", bytes.fromhex(request["vector"])).tolist()
            memory.add(request["text"], user_id="u", infer=False)
            print("{}", file=replies)


main()

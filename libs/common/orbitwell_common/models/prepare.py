"""Turning a published model into a folder that loads quickly and needs no network."""

import shutil
import sys
from pathlib import Path
from typing import Any, Literal

import filelock
import msgspec
import numpy as np
import platformdirs
from numpy.typing import NDArray

from orbitwell_common.domain.errors import CannotStart
from orbitwell_common.domain.ids import derived_id
from orbitwell_common.models import hub
from orbitwell_common.models.card import Card, read_card, read_config, refusal
from orbitwell_common.models.names import bare_name
from orbitwell_common.settings import DEFAULT_EMBEDDER, DEFAULT_REVISION

SHIPPED = Path(sys.prefix) / "share" / "orbitwell" / "models"
"""Models that came prepared with the installation, which may be read-only."""

# Raise this when what `_prepare` writes changes. The default has its own, so that a machine which is offline need not
# fetch it again for a change that leaves it as it was.
_RECIPE, _DEFAULT_RECIPE = 3, 1
# A cross-encoder's last two layers, as BERT and RoBERTa name them.
_SCORING_HEADS = (("pooler.dense", "classifier"), ("classifier.dense", "classifier.out_proj"))


def prepared(name: str, cache: Path | None, precision: Literal["int8", "float32"] = "int8", revision: str = "") -> Path:
    """Without a `revision`, a hub model stays at the commit that this machine fetched first."""
    cache = cache or platformdirs.user_cache_path("orbitwell") / "models"
    source = Path(name := bare_name(name)).expanduser()
    files = (
        sorted([*source.iterdir(), *source.glob("*/config.json"), *source.glob("onnx/*")]) if source.is_dir() else []
    )
    stamps = [(file.name, file.stat().st_mtime) for file in files]
    recipe, usual = (_DEFAULT_RECIPE, DEFAULT_REVISION) if name == DEFAULT_EMBEDDER else (_RECIPE, "")
    revision = "" if source.is_dir() else revision
    target = cache / f"{source.name}-{derived_id(name, stamps, precision, recipe)[:12]}"
    for ready in (SHIPPED / target.name, target):
        if ready.exists() and revision in ("", usual or card_of(ready).revision):
            return ready
    if revision not in ("", usual):
        target = Path(f"{target}-{revision[:12]}")
        if target.exists():
            return target
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(f"{target}.lock"):
            if not target.exists():
                draft = Path(f"{target}.draft")
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                _prepare(name, revision or usual, draft, precision)
                draft.rename(target)
    except OSError as error:
        raise CannotStart(f"The model {name} could not be prepared in {cache}: {error.strerror or error}.") from error
    return target


def card_of(folder: Path) -> Card:
    return msgspec.json.decode((folder / "card.json").read_bytes(), type=Card)


def _prepare(name: str, revision: str, target: Path, precision: Literal["int8", "float32"]) -> None:
    source = hub.fetch(name, [], revision)
    # Every later file is of the same commit as the first, though the model should be changed meanwhile.
    revision = "" if hub.is_folder(name) else source.name
    config = read_config(source)
    if not config or not (source / "tokenizer.json").exists():
        raise CannotStart(f"The model {name} needs a config.json and a tokenizer.json, and lacks one.")
    card = read_card(name, source, config)
    bert_like = (
        config.get("model_type") in ("bert", "roberta", "xlm-roberta")
        and config.get("hidden_act") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
    )
    assembled = bert_like and (hub.fetch(name, [hub.WEIGHTS], revision) / hub.WEIGHTS).exists()
    if assembled and config.get("is_decoder"):
        raise refusal(name, "is a BERT decoder")
    if assembled:
        _assemble(source / hub.WEIGHTS, config, target, precision)
    elif (hub.fetch(name, [hub.PUBLISHED_GRAPH], revision) / hub.PUBLISHED_GRAPH).exists():
        from orbitwell_common.models.published_graph import copy_graph  # onnx is slow to import

        copy_graph(name, revision, source, target)
    else:
        raise CannotStart(
            f"The model {name} has neither BERT-family safetensors weights nor {hub.PUBLISHED_GRAPH}. "
            "Choose another, or serve it yourself and set ORBITWELL_EMBEDDER_URL."
        )
    shutil.copyfile(source / "tokenizer.json", target / "tokenizer.json")
    card = msgspec.structs.replace(card, assembled=assembled, revision=revision)
    (target / "card.json").write_bytes(msgspec.json.encode(card))


def _assemble(file: Path, config: dict[str, Any], target: Path, precision: Literal["int8", "float32"]) -> None:
    from safetensors import safe_open

    from orbitwell_common.models.graph import assemble  # onnx is needed only here

    with safe_open(file, "numpy") as tensors:
        names = {name.removeprefix("bert.").removeprefix("roberta."): name for name in tensors.keys()}  # noqa: SIM118

        def weight(name: str) -> NDArray[np.float32]:
            return np.asarray(tensors.get_tensor(names[name]), np.float32)

        (target / "model.onnx").write_bytes(assemble(config, weight, precision).SerializeToString())
        np.save(target / "words.npy", weight("embeddings.word_embeddings.weight").astype(np.float16))
        # RoBERTa counts positions from after its padding id.
        skipped = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
        tables: dict[str, Any] = {
            "positions": weight("embeddings.position_embeddings.weight")[skipped:],
            "segments": weight("embeddings.token_type_embeddings.weight"),
        }
        for dense, out in _SCORING_HEADS:
            if f"{out}.weight" in names:
                tables |= {"dense": weight(f"{dense}.weight"), "dense_bias": weight(f"{dense}.bias")}
                tables |= {"out": weight(f"{out}.weight"), "out_bias": weight(f"{out}.bias")}
        np.savez(target / "tables.npz", **tables)

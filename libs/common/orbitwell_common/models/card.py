"""What a model's folder says of how to run it. What cannot be followed is refused by name."""

import json
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from orbitwell_common.domain.errors import CannotStart
from orbitwell_common.models.pooling import MODES

T = TypeVar("T")

# The flags of the older shape, in the order in which their vectors are joined.
_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
# Every vector is normalised anyway, and dropout acts only in training.
_STEPS = ("Transformer", "Pooling", "Normalize", "Dropout")
_USUAL_POOLING = "1_Pooling"


class Card(Struct, frozen=True, kw_only=True):
    """How to run a prepared model."""

    assembled: bool = False
    max_tokens: int
    scores_pairs: bool = False
    pooling: str = "mean"
    plain_pooling: bool = True
    """It is the mean, or the first token by the older flag. These have always been read rightly."""
    pools_prompt: bool = True
    lower_case: bool = False
    dimensions: int | None = None
    """How many of them are kept, if not all."""
    query_prompt: str = ""
    passage_prompt: str = ""
    revision: str = ""
    """The commit that it was made from, if it is from the hub."""


class _Module(Struct):
    type: str
    path: str = ""


class _Pooling(Struct):
    pooling_mode: str | list[str] | None = None
    include_prompt: bool = True


class _Input(Struct):
    do_lower_case: bool = False


class _Usage(Struct):
    prompts: dict[str, str | None] | None = None
    default_prompt_name: str | None = None
    truncate_dim: int | None = None

    def prompt(self, *names: str) -> str:
        prompts = self.prompts or {}
        return next(filter(None, map(prompts.get, (*names, self.default_prompt_name or ""))), "")


def refusal(name: str, what: str) -> CannotStart:
    return CannotStart(
        f"The model {name} {what}, which is not supported. "
        "Choose another, or serve it yourself and set ORBITWELL_EMBEDDER_URL."
    )


def read_card(name: str, source: Path, config: dict[str, Any]) -> Card:
    pooling_file = _pooling_file(name, source)
    max_tokens = min(256, config.get("max_position_embeddings", 512) - 2)
    if any(each.endswith("ForSequenceClassification") for each in config.get("architectures", [])):
        return Card(max_tokens=max_tokens, scores_pairs=True, pooling="cls")
    pooling, usage = _read(pooling_file, _Pooling), _read(source / "config_sentence_transformers.json", _Usage)
    stated = pooling.pooling_mode or _flagged(pooling_file) or "mean"
    modes = [stated] if isinstance(stated, str) else stated
    if unknown := [mode for mode in modes if mode not in MODES]:
        raise refusal(name, f"pools by {unknown[0]}")
    first_by_flag = "cls" in _flagged(source / _USUAL_POOLING / "config.json")
    return Card(
        max_tokens=max_tokens,
        pooling="+".join(modes),
        plain_pooling=modes == ["cls" if first_by_flag else "mean"],
        pools_prompt=pooling.include_prompt,
        lower_case=_read(source / "sentence_bert_config.json", _Input).do_lower_case,
        dimensions=usage.truncate_dim,
        query_prompt=usage.prompt("query"),
        passage_prompt=usage.prompt("document", "passage", "corpus"),
    )


def _pooling_file(name: str, source: Path) -> Path:
    file = source / _USUAL_POOLING / "config.json"
    for module in _read(source / "modules.json", list[_Module]):
        step = module.type.rpartition(".")[2]
        if step not in _STEPS or not module.type.startswith("sentence_transformers."):
            raise refusal(name, "ends in a dense layer" if step == "Dense" else f"has the module {module.type}")
        if step == "Pooling" and not (file := source / module.path / "config.json").exists():
            raise CannotStart(f"The model {name} lacks {module.path}/config.json, which says how it is pooled.")
    return file


def _flagged(file: Path) -> list[str]:
    flags = _read(file, dict[str, object])
    named = [flag for flag, on in flags.items() if flag.startswith("pooling_mode_") and on]
    return [mode for flag, mode in _FLAGS.items() if flag in named] + [flag for flag in named if flag not in _FLAGS]


def read_config(source: Path) -> dict[str, Any]:
    return _read(source / "config.json", dict[str, Any])


def _read(file: Path, shape: type[T]) -> T:
    """Empty if there is no such file."""
    try:
        return msgspec.convert(json.loads(file.read_bytes()), shape) if file.exists() else shape()
    except msgspec.ValidationError as error:
        raise CannotStart(f"{file} cannot be understood: {error}.") from None
    except ValueError:
        raise CannotStart(f"{file} is not valid JSON. Download the model again.") from None

"""Finding a model's files: in a folder, in the hub's cache, or by downloading them once."""

import sys
from contextlib import suppress
from pathlib import Path

from orbitwell_common.domain.errors import CannotStart

_SMALL_FILES = [
    "config.json",
    "tokenizer.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "modules.json",
    "*Pooling/config.json",
]
WEIGHTS = "model.safetensors"
PUBLISHED_GRAPH = "onnx/model.onnx"


def is_folder(name: str) -> bool:
    return Path(name).expanduser().is_dir()


def fetch(name: str, wanted: list[str], revision: str = "") -> Path:
    """The folder that holds a model's small files and those of `wanted` that it has.

    That of a hub model is named for its commit, which is the latest unless `revision` gives one.
    """
    if is_folder(name):
        return Path(name).expanduser()
    import huggingface_hub  # slow to import, and not needed once the model is prepared
    from huggingface_hub import errors
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if wanted:
        print(f"Fetching the model {name}. This happens once.", file=sys.stderr, flush=True)
    try:
        # A snapshot's bars count files, so each large file is fetched first, with a bar that counts its bytes.
        for file in wanted:
            with suppress(errors.EntryNotFoundError):
                huggingface_hub.hf_hub_download(name, file, revision=revision or None)
        with disable_progress_bars():
            patterns = _SMALL_FILES + wanted
            folder = Path(huggingface_hub.snapshot_download(name, revision=revision or None, allow_patterns=patterns))
    except errors.RevisionNotFoundError:
        raise CannotStart(f"The model {name} has no commit {revision}. Check ORBITWELL_EMBEDDER_REVISION.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise CannotStart(f"The model {name} is neither a folder nor a public model on the Hugging Face Hub.") from None
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        if isinstance(error, OSError) and error.errno:
            raise CannotStart(f"The model {name} could not be saved: {error.strerror}.") from error
        raise CannotStart(
            f"The model {name} is not on this machine and could not be downloaded ({type(error).__name__}). "
            "Go online once, or set ORBITWELL_EMBEDDER to a folder that holds it."
        ) from error
    return folder

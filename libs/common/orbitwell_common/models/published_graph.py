"""Copying the ONNX graph that a model's makers published, with every file in which it keeps weights."""

import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import onnx
from google.protobuf.message import DecodeError, Message

from orbitwell_common.domain.errors import CannotStart
from orbitwell_common.models import hub
from orbitwell_common.models.card import refusal

_GRAPH = PurePosixPath(hub.PUBLISHED_GRAPH)


def copy_graph(name: str, revision: str, source: Path, target: Path) -> None:
    try:
        files = sorted(set(_external_files(onnx.load(source / _GRAPH, load_external_data=False))))
    except DecodeError:
        raise CannotStart(f"The model {name} has a damaged {_GRAPH}. Download the model again.") from None
    if astray := [file for file in files if file.is_absolute() or ".." in file.parts]:
        raise refusal(name, f"keeps weights outside its folder ({astray[0]})")
    if files:
        hub.fetch(name, [str(_GRAPH.parent / file) for file in files], revision)
    for file in (PurePosixPath(_GRAPH.name), *files):
        if not (source / _GRAPH.parent / file).is_file():
            raise CannotStart(f"The model {name} lacks {_GRAPH.parent / file}, which holds some of its weights.")
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / _GRAPH.parent / file, target / file)


def _external_files(part: Message) -> Iterator[PurePosixPath]:
    """Tensors may be anywhere: among the initializers, in a node's attributes, or in a graph within one."""
    if isinstance(part, onnx.TensorProto):
        yield from (PurePosixPath(entry.value) for entry in part.external_data if entry.key == "location")
        return
    for field, value in part.ListFields():
        if field.message_type:
            for inner in [value] if isinstance(value, Message) else value:
                yield from _external_files(inner)

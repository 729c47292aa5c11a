"""Partial changes: structs whose fields are UNSET where nothing should change."""

from typing import Any, TypeVar

from msgspec import UNSET, Struct, structs

S = TypeVar("S", bound=Struct)


def given(patch: Struct) -> dict[str, Any]:
    return {name: value for name, value in structs.asdict(patch).items() if value is not UNSET}


def patched(original: S, patch: Struct) -> S:
    return structs.replace(original, **given(patch))


def shared_fields(source: Struct, target: type[Struct]) -> dict[str, Any]:
    """The given fields of `source` that `target` has too."""
    return {name: value for name, value in given(source).items() if name in target.__struct_fields__}

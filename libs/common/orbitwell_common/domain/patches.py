"""Partial changes: structs whose fields are UNSET where nothing should change."""

from collections.abc import Mapping
from typing import Any, TypeVar

from msgspec import UNSET, Struct, UnsetType, defstruct, structs

S = TypeVar("S", bound=Struct)


def patch_type(name: str, whole: type[Struct], checked: Mapping[Any, Any]) -> Any:
    """A struct with each field of `whole`, UNSET by default. `checked` gives the types to take in place of some."""
    fields = [(each.name, checked.get(each.type, each.type) | UnsetType, UNSET) for each in structs.fields(whole)]
    return defstruct(name, fields, frozen=True, kw_only=True)


def given(patch: Struct) -> dict[str, Any]:
    return {name: value for name, value in structs.asdict(patch).items() if value is not UNSET}


def patched(original: S, patch: Struct) -> S:
    return structs.replace(original, **given(patch))


def shared_fields(source: Struct, target: type[Struct]) -> dict[str, Any]:
    """The given fields of `source` that `target` has too."""
    return {name: value for name, value in given(source).items() if name in target.__struct_fields__}

"""From fields to items that the instance will accept."""

import re
from collections.abc import Iterator, Mapping

from orbitwell_common.domain.errors import Invalid
from orbitwell_common.domain.records import tagged_favourite
from orbitwell_common.messages.writes import NewTurn, Past, Remember
from orbitwell_common.text.lists import word_list
from orbitwell_importing import values
from orbitwell_importing.fields import Fields
from orbitwell_importing.items import LinkItem, MemoryItem, TurnItem, checked
from orbitwell_speech.parts import named_parts

_REASON = re.compile(rf"(?im)^#{{2,6}} *(?:{'|'.join(word_list('orbitwell_importing', 'reason'))}) *\n\s*([^#\s].*)")
_LABEL_CHARACTERS, _REMARK_CHARACTERS = 256, 16_384
_TITLE_CHARACTERS = 512


def _parts(text: str, ref: str | None) -> Iterator[tuple[str, str | None]]:
    if not text.strip():
        raise Invalid("It has no text.")
    return named_parts(text, ref)


def remember_request(fields: Fields, *, restore: bool = False) -> Remember:
    past = {name: fields[name] for name in Past.__struct_fields__ if fields.get(name)}
    stated = {name: value for name, value in fields.items() if name not in Past.__struct_fields__}
    return checked(Remember, stated | {"past": past or None, "favourite": favourite_of(fields), "restore": restore})


def favourite_of(fields: Fields) -> str | None:
    """A favourite needs a reason here, and may have had none where it comes from."""
    if fields.get("favourite") or not tagged_favourite(fields.get("tags") or ()):
        return fields.get("favourite")
    return reason[1][:_REMARK_CHARACTERS] if (reason := _REASON.search(fields["text"])) else "It was imported as one."


def memory_items(
    place: str, fields: Fields, keys: tuple[str, ...] = (), evidence: tuple[str, ...] = ()
) -> Iterator[MemoryItem]:
    for text, ref in _parts(fields.get("text") or "", fields.get("ref")):
        yield MemoryItem(place, remember_request(fields | {"text": text, "ref": ref}), keys, evidence)
        fields, keys = fields | {"comments": None}, ()


def turn_items(
    place: str, conversation: str, source: str, fields: Fields, project: str | None = None
) -> Iterator[TurnItem]:
    for text, ref in _parts(fields.get("text") or "", fields["ref"]):
        turn = checked(NewTurn, fields | {"text": text, "ref": ref})
        yield TurnItem(place, conversation[:_LABEL_CHARACTERS], source[:_LABEL_CHARACTERS], turn, project=project)
        fields = fields | {"follows": [ref] if "follows" in fields else None}


def title_metadata(title: object) -> dict[str, str] | None:
    """Each turn carries its conversation's title, which so goes when the last of them is erased."""
    return {"title": words[:_TITLE_CHARACTERS]} if (words := values.text_or_empty(title)) else None


def link_item(place: str, source: object, target: object, stated: Mapping[str, object]) -> LinkItem:
    """`stated` may hold a `type`, a `confidence` and a `reason`. A type that cannot be one becomes `relates_to`."""
    kind = re.sub(r"[\s-]+", "_", str(stated.get("type") or "").strip().lower())
    try:
        confidence = min(max(values.number(stated.get("confidence")), 0.0), 1.0)
    except ValueError:
        confidence = 1.0
    kind = kind if re.fullmatch(r"[a-z][a-z0-9_]{0,63}", kind) else "relates_to"
    reason = str(stated.get("reason") or "").strip()[:_REMARK_CHARACTERS]
    return LinkItem(place, str(source), str(target), kind, confidence, reason or None)

"""Remedies for the fields that both a translated chat and the background model send."""

from functools import partial

import msgspec

from orbitwell_common.models.refusals import ALWAYS, Json, Remedy

LIMITS = ("max_tokens", "max_completion_tokens")
OVER_CONTEXT = r"context (?:length|limit|size)|maximum context"
ONE_OBJECT = "Reply with one JSON object and nothing else."

_LIMIT = r"max_?(?:completion_?|output_?|new_?)?tokens"
# DeepSeek and Qwen give a range, Anthropic a comparison, and OpenAI and Groq say it in words.
_MOST = (
    rf"{_LIMIT}.{{0,80}}?"
    r"(?:\[1, ?(\d{1,9})\]|: \d+ > (\d{1,9})"
    r"|(?:at most|less than or equal to|<=|maximum (?:value )?(?:is|of)) `?(\d{1,9}))"
)
_OUT_OF_RANGE = r"\brange\b|between|(?:greater|less) than|(?:above|below) m"
_OF_ONE_SCHEMA = r"invalid schema|\.schema\b|response_schema|too (?:complex|large|many)|recursi"


def without(field: str, cue: str | None = None, once_if: str = _OUT_OF_RANGE) -> Remedy:
    """The cue is the field's name unless another is given. Some providers spell it in camel case."""
    return Remedy(f"{field}: left out", cue or named(field), partial(remove, field), once_if)


def named(field: str) -> str:
    return rf"\b{field.replace('_', '_?')}\b"


def remove(field: str, body: Json) -> bool:
    return body.pop(field, None) is not None


def rename(old: str, new: str, body: Json) -> bool:
    if there := old in body:
        body[new] = body.pop(old)
    return there


def lower_limit(body: Json, most: int) -> bool:
    over = [field for field in LIMITS if body.get(field, 0) > most > 0]
    body.update(dict.fromkeys(over, most))
    return bool(over)


def schema_in_words(schema: Json) -> str:
    return f"{ONE_OBJECT} It must fit this JSON Schema: {msgspec.json.encode(schema).decode()}"


def instruct(body: Json, text: str) -> None:
    """Add to the system message of Chat Completions. Some chat templates take only one, and only at the start."""
    messages = body["messages"]
    if messages[0]["role"] == "system":
        messages[0]["content"] += f"\n\n{text}"
    else:
        messages.insert(0, {"role": "system", "content": text})


def _as_json_object(body: Json) -> bool:
    if not (wanted := body.get("response_format", {}).get("json_schema")):
        return False
    body["response_format"] = {"type": "json_object"}
    if not any(msgspec.json.encode(wanted["schema"]).decode() in str(each["content"]) for each in body["messages"][:1]):
        instruct(body, schema_in_words(wanted["schema"]))
    return True


def _without_format(body: Json) -> bool:
    _as_json_object(body)
    return remove("response_format", body)


SAMPLING = (without("temperature"), without("top_p"))
LOWER_LIMIT = Remedy("max_tokens: lowered to {}", _MOST, lower_limit)

_FORMAT = r"response_?(?:format|schema|mime)|json[_ ](?:schema|object|mode)|structured output"
COMPLETIONS = (
    *SAMPLING,
    LOWER_LIMIT,
    # What is left of the context is then the limit.
    *(without(field, OVER_CONTEXT, ALWAYS) for field in LIMITS),
    *(
        Remedy(f"{old}: sent as {new}", named(old), partial(rename, old, new), rf"{_OUT_OF_RANGE}|too large|reached")
        for old, new in (LIMITS, LIMITS[::-1])
    ),
    Remedy("response_format: json_object, with the schema in words", _FORMAT, _as_json_object, _OF_ONE_SCHEMA),
    Remedy("response_format: in words", _FORMAT, _without_format, _OF_ONE_SCHEMA),
)
"""For a body of Chat Completions that is all ours."""

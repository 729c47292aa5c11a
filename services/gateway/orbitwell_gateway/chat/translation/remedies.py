"""What to send instead, when a provider refuses something in a translated request. All of such a request is ours.

The first remedy that a refusal calls for is taken, so those with the vaguest cues come last.
"""

from functools import partial

from orbitwell_common.models import remedies
from orbitwell_common.models.refusals import ALWAYS, Remedy
from orbitwell_common.models.remedies import without
from orbitwell_gateway.chat.protocols.base import Json
from orbitwell_gateway.chat.translation import schemas
from orbitwell_gateway.chat.translation.efforts import LEAST_BUDGET, budget_of, effort_of

_GO_ON = "(Go on with your last message from exactly where it stops. Do not repeat it.)"
_OF_THE_HISTORY = r"reasoning_content|signature|\bmessages\b|tool_choice"


def for_completions(body: Json) -> list[Remedy]:
    # Newer GPT models refuse an effort only beside tools, so the two cases are learnt apart.
    beside = " beside tools" if body.get("tools") else ""
    return [
        *remedies.COMPLETIONS,
        without("parallel_tool_calls"),
        without("stop", r"\bstop(?:_?sequences)?\b", r"too (?:long|many)|at most|maximum|more than|whitespace"),
        Remedy("tool_choice: in words", remedies.named("tool_choice"), _completions_choice_in_words, "not found"),
        Remedy("tools: with plain schemas", r"function_?declarations|invalid schema for function", _plain_tools),
        Remedy(f"reasoning_effort: none{beside}", r"set reasoning_effort to \W?none", _no_effort),
        Remedy(
            f"reasoning_effort: left out{beside}",
            r"reasoning[_. ]?effort|\breasoning\b|\bthink",
            partial(remedies.remove, "reasoning_effort"),
            _OF_THE_HISTORY,
        ),
    ]


def _no_effort(body: Json) -> bool:
    """Some models think unless they are told not to, and then take no tools."""
    was, body["reasoning_effort"] = body.get("reasoning_effort"), "none"
    return was != "none"


def _plain_tools(body: Json) -> bool:
    functions = [tool["function"] for tool in body.get("tools", ())]
    before = [function["parameters"] for function in functions]
    for function in functions:
        function["parameters"] = schemas.plain(function["parameters"])
    return before != [function["parameters"] for function in functions]


def _choice_in_words(name: str | None) -> str:
    return f"You must answer by calling the tool {name}." if name else "You must answer by calling one of the tools."


def _completions_choice_in_words(body: Json) -> bool:
    if (choice := body.get("tool_choice")) in (None, "none"):
        return False
    del body["tool_choice"]
    if choice != "auto":
        remedies.instruct(body, _choice_in_words(None if choice == "required" else choice["function"]["name"]))
    return True


def for_messages(body: Json) -> list[Remedy]:
    effort = body.get("output_config", {}).get("effort")
    return [
        *remedies.SAMPLING,
        Remedy(remedies.LOWER_LIMIT.name, remedies.LOWER_LIMIT.cue, _lower_limit),
        Remedy("max_tokens: fitted to the context", r"exceed context limit: (\d+) \+ \d+ > (\d+)", _fit, ALWAYS),
        without("metadata", r"\bmetadata\b", "user_id"),
        Remedy("prefill: asked for in words", r"prefill|must end with a user message", _ask_to_go_on, "when|while"),
        Remedy("tool_choice: in words", remedies.named("tool_choice"), _messages_choice_in_words, "not found"),
        Remedy(
            "output_config.format: in words",
            r"output_(?:config\.)?format|output format|structured output|output_config:|\bschema\b|grammar",
            _format_in_words,
            r"\bschema\b|grammar|prefill",
        ),
        Remedy("thinking: adaptive", r"type\.enabled|budget_tokens|adaptive", _adaptive, r"(?:greater|less) than"),
        Remedy("thinking: by budget", "adaptive", partial(_budgeted, effort)),
        Remedy("output_config.effort: left out", r"effort|output_config:", _without_effort, r"xhigh|\bmax\b|level"),
        Remedy("thinking: not switched off", r"\bthinking\b", partial(_without_thinking, True), _OF_THE_HISTORY),
        Remedy("thinking: left out", r"\bthinking\b", partial(_without_thinking, False), _OF_THE_HISTORY),
    ]


def _lower_limit(body: Json, most: int) -> bool:
    if not remedies.lower_limit(body, most):
        return False
    _fit_budget(body)
    return True


def _fit(body: Json, prompt: int, context: int) -> bool:
    return _lower_limit(body, context - prompt)


def _fit_budget(body: Json) -> None:
    """The budget is part of `max_tokens`, and must leave room for the reply."""
    if body.get("thinking", {}).get("budget_tokens", 0) >= body["max_tokens"]:
        body["thinking"] = body["thinking"] | {"budget_tokens": max(LEAST_BUDGET, body["max_tokens"] // 2)}


def _ask_to_go_on(body: Json) -> bool:
    if prefilled := body["messages"][-1]["role"] == "assistant":
        body["messages"].append({"role": "user", "content": [{"type": "text", "text": _GO_ON}]})
    return bool(prefilled)


def _instruct(body: Json, text: str) -> None:
    body.setdefault("system", []).append({"type": "text", "text": text})


def _messages_choice_in_words(body: Json) -> bool:
    choice = body.get("tool_choice", {})
    if forced := choice.get("type") in ("any", "tool"):
        _instruct(body, _choice_in_words(choice.pop("name", None)))
        choice["type"] = "auto"
    return forced


def _take_output(body: Json, name: str) -> Json | None:
    taken: Json | None = body.get("output_config", {}).pop(name, None)
    if not body.get("output_config"):
        body.pop("output_config", None)
    return taken


def _format_in_words(body: Json) -> bool:
    if wanted := _take_output(body, "format"):
        _instruct(body, remedies.schema_in_words(wanted["schema"]))
    return bool(wanted)


def _without_effort(body: Json) -> bool:
    return _take_output(body, "effort") is not None


def _adaptive(body: Json) -> bool:
    if budget := body.get("thinking", {}).get("budget_tokens"):
        body["thinking"] = {"type": "adaptive"}
        body.setdefault("output_config", {})["effort"] = effort_of(budget)
    return bool(budget)


def _budgeted(effort: str | None, body: Json) -> bool:
    if body.get("thinking", {}).get("type") != "adaptive":
        return False
    _without_effort(body)
    # Within the limit that was set, unless that has no room for the least thinking.
    budget = max(LEAST_BUDGET, min(budget_of(effort), body["max_tokens"] // 2))
    body["thinking"] = {"type": "enabled", "budget_tokens": budget}
    body["max_tokens"] += budget if body["max_tokens"] < 2 * budget else 0
    return True


def _without_thinking(switched_off: bool, body: Json) -> bool:
    return (body.get("thinking", {}).get("type") == "disabled") == switched_off and remedies.remove("thinking", body)

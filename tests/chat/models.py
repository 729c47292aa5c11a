"""Models that refuse what others take, each with the status, shape and wording that its provider is reported to use."""

import json


class Declined(Exception):
    def __init__(self, body, status=400):
        self.body, self.status = body, status


def openai(message, param):
    return Declined({"error": {"message": message, "type": "invalid_request_error", "param": param, "code": None}})


def anthropic(message):
    return Declined({"type": "error", "error": {"type": "invalid_request_error", "message": message}})


def google(messages):
    return Declined([{"error": {"code": 400, "message": "\n".join(messages), "status": "INVALID_ARGUMENT"}}])


def limit_of(body):
    return body.get("max_tokens") or body.get("max_completion_tokens") or 0


def keys_in(value):
    if isinstance(value, dict):
        return {*value, *keys_in(list(value.values()))}
    return {key for each in value for key in keys_in(each)} if isinstance(value, list) else set()


def gpt_thinking(body):
    """It thinks unless told not to, and then takes no tools."""
    for field in ("max_tokens", "top_p", "stop"):
        if field in body:
            instead = " Use 'max_completion_tokens' instead." * (field == "max_tokens")
            raise openai(f"Unsupported parameter: '{field}' is not supported with this model.{instead}", field)
    if body.get("temperature", 1) != 1:
        only = "Only the default (1) value is supported."
        raise openai(f"Unsupported value: 'temperature' does not support 0.2 with this model. {only}", "temperature")
    if body.get("tools") and body.get("reasoning_effort") != "none":
        raise openai(
            "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions. "
            "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
            "reasoning_effort",
        )


def gpt_plain(body):
    if "reasoning_effort" in body:
        raise openai("Unrecognized request argument supplied: reasoning_effort", None)
    if "prompt_cache_retention" in body:
        raise openai("prompt_cache_retention is not supported on this model", "prompt_cache_retention")
    if limit_of(body) > 16_384:
        most = f"This model supports at most 16384 completion tokens, whereas you provided {limit_of(body)}."
        raise openai(f"max_tokens is too large: {limit_of(body)}. {most}", "max_tokens")


def gemini(body):
    unknown = [f'"{field}"' for field in ("reasoning", "stream_options", "prompt_cache_key", "store") if field in body]
    for keyword in sorted(keys_in(body.get("tools")) & {"$schema", "const", "exclusiveMinimum"}):
        unknown.append(f"\"{keyword}\" at 'tools[0].function_declarations[0].parameters'")
    if unknown:
        raise google(f"Invalid JSON payload received. Unknown name {name}: Cannot find field." for name in unknown)
    if "reasoning_effort" in body:
        raise google(["Thinking level is not supported for this model."])


def deepseek(body):
    if limit_of(body) > 8192:
        raise openai("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", None)
    kind = body.get("response_format", {}).get("type")
    if kind == "json_schema":
        raise openai("This response_format type is unavailable now", None)
    if kind == "json_object" and "json" not in json.dumps(body["messages"]).lower():
        raise openai("Prompt must contain the word 'json' in some form to use 'response_format'.", None)
    if body.get("tool_choice", "auto") not in ("auto", "none"):
        raise openai("Thinking mode does not support this tool_choice", None)


def openrouter(body):
    """It wraps the error of the provider behind it."""
    if "temperature" in body:
        inner = openai("Unsupported parameter: 'temperature' is not supported with this model.", "temperature")
        metadata = {"raw": json.dumps(inner.body), "provider_name": "OpenAI"}
        raise Declined({"error": {"message": "Provider returned error", "code": 400, "metadata": metadata}})


def ollama(body):
    if body.get("reasoning_effort", "none") != "none" or "reasoning" in body:
        raise openai('"llama3.2" does not support thinking', None)


def groq(body):
    if "reasoning" in body:
        raise openai("property 'reasoning' is unsupported", None)
    if "reasoning_effort" in body:
        raise openai("`reasoning_effort` must be one of `none` or `default`", None)
    for index, message in enumerate(body["messages"]):
        if "reasoning_content" in message:
            rule = f"[('messages.{index}' : property 'reasoning_content' is unsupported)]"
            raise openai(f"'messages.{index}' : for 'role:assistant' the following must be satisfied{rule}", None)


def validator(body):
    """A server that validates with Pydantic answers 422, and echoes what it was sent."""
    if "stream_options" in body:
        error = {"loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted", "input": body}
        raise Declined({"detail": [error]}, 422)


def claude_adaptive(body):
    for field in ("temperature", "top_p"):
        if field in body:
            raise anthropic(f"`{field}` is deprecated for this model.")
    if (kind := body.get("thinking", {}).get("type")) in ("enabled", "disabled"):
        instead = 'Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior.'
        raise anthropic(f'"thinking.type.{kind}" is not supported for this model. {instead}')
    if body["messages"][-1]["role"] == "assistant":
        raise anthropic(
            "This model does not support assistant message prefill. The conversation must end with a user message."
        )
    if body.get("tool_choice", {}).get("type") in ("any", "tool"):
        raise anthropic("tool_choice: forcing a tool is not supported for this model.")


def claude_budgeted(body):
    if "effort" in body.get("output_config", {}):
        raise anthropic("This model does not support the effort parameter.")
    if body.get("thinking", {}).get("type") == "adaptive":
        raise anthropic("adaptive thinking is not supported on this model")


def claude_small(body):
    """As an old model, or another maker's behind the same protocol."""
    if body["max_tokens"] > 4096:
        raise anthropic(
            f"max_tokens: {body['max_tokens']} > 4096, which is the maximum allowed number of output tokens"
        )
    if "format" in body.get("output_config", {}):
        raise anthropic("This model does not support output format.")
    if "cache_control" in keys_in(body):
        raise anthropic("system.0.cache_control: Extra inputs are not permitted")
    claude_budgeted(body)
    if "thinking" in body:
        raise anthropic("This model does not support thinking.")


OPENAI_STYLE = (gpt_thinking, gpt_plain, gemini, deepseek, openrouter, ollama, groq, validator)
CLAUDES = (claude_adaptive, claude_budgeted, claude_small)


def check(body):
    """A model is named like its function, with any tag after a colon."""
    for model in (*OPENAI_STYLE, *CLAUDES):
        if body["model"].partition(":")[0] == model.__name__:
            model(body)

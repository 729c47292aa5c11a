"""Chat windows that keep a history as clients do, and send it through the official SDKs."""

import json
from typing import NamedTuple

import anthropic
import openai

from tests.chat.rules import unmarked

SCHEMA = {"type": "object", "properties": {"q": {"type": "string"}}}
BLOCK = "<orbitwell-memory>"


class Heard(NamedTuple):
    text: str
    calls: list
    thought: str
    stop: str
    tokens: tuple


class Window:
    """A `forgetful` one drops reasoning from its history, as many clients do."""

    def __init__(self, sdk, model, *, stream=False, tools=False, forgetful=False, headers=None, **options):
        self.sdk, self.stream, self.forgetful = sdk, stream, forgetful
        self.options = {"model": model, "extra_headers": headers or {}, **(self.TOOLS if tools else {}), **options}
        self.messages = []

    def say(self, content, **headers):
        self.messages.append({"role": "user", "content": content})
        return self.send(**headers)

    def send(self, **headers):
        named = {f"X-Orbitwell-{name.title()}": value for name, value in headers.items()}
        return self._send(self.options | {"extra_headers": self.options["extra_headers"] | named})


class OpenAIWindow(Window):
    TOOLS = {"tools": [{"type": "function", "function": {"name": "look", "parameters": SCHEMA}}]}  # noqa: RUF012
    ERROR, STATUS_ERROR = openai.APIError, openai.APIStatusError

    def _send(self, options):
        if self.stream:
            usage = {"include_usage": True}
            with self.sdk.chat.completions.stream(messages=self.messages, stream_options=usage, **options) as stream:
                reply = stream.get_final_completion()
        else:
            reply = self.sdk.chat.completions.create(messages=self.messages, **options)
        said, usage = reply.choices[0].message, reply.usage
        calls = [(call.id, call.function.name, call.function.arguments) for call in said.tool_calls or ()]
        kept = {"role": "assistant", "content": said.content}
        if calls:
            kept["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
                for id, name, arguments in calls
            ]
        self.messages.append(kept if self.forgetful else kept | said.model_extra)
        return Heard(
            said.content or "",
            [(name, json.loads(arguments)) for _, name, arguments in calls],
            said.model_extra.get("reasoning_content", ""),
            {"stop": "end", "tool_calls": "tools"}[reply.choices[0].finish_reason],
            (usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens, usage.completion_tokens),
        )

    def answer_tools(self, result="found"):
        calls = self.messages[-1]["tool_calls"]
        self.messages += [{"role": "tool", "tool_call_id": call["id"], "content": result} for call in calls]
        return self.send()

    @staticmethod
    def picture(data):
        return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}


class AnthropicWindow(Window):
    TOOLS = {"tools": [{"name": "look", "input_schema": SCHEMA}]}  # noqa: RUF012
    ERROR, STATUS_ERROR = anthropic.APIError, anthropic.APIStatusError

    def _send(self, options):
        options = {"max_tokens": 2000, "messages": self.messages} | options
        if self.stream:
            with self.sdk.messages.stream(**options) as stream:
                reply = stream.get_final_message()
        else:
            reply = self.sdk.messages.create(**options)
        blocks, usage = [block.model_dump(exclude_none=True) for block in reply.content], reply.usage
        kept = [block for block in blocks if not (self.forgetful and block["type"] == "thinking")]
        self.messages.append({"role": "assistant", "content": kept})
        return Heard(
            "".join(block.get("text", "") for block in blocks),
            [(block["name"], block["input"]) for block in blocks if block["type"] == "tool_use"],
            "".join(block.get("thinking", "") for block in blocks),
            {"end_turn": "end", "tool_use": "tools"}[reply.stop_reason],
            (usage.input_tokens + usage.cache_read_input_tokens, usage.cache_read_input_tokens, usage.output_tokens),
        )

    def answer_tools(self, result="found"):
        uses = [block for block in self.messages[-1]["content"] if block["type"] == "tool_use"]
        return self.say([{"type": "tool_result", "tool_use_id": use["id"], "content": result} for use in uses])

    @staticmethod
    def picture(data):
        return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


def assert_each_extends_the_last(seen):
    """To the byte, cache markers aside."""
    bodies = [unmarked(request.body) for request in seen]
    assert len(bodies) > 1
    for before, after in zip(bodies, bodies[1:], strict=False):  # noqa: RUF007
        assert len(after["messages"]) > len(before["messages"])
        assert json.dumps(after["messages"][: len(before["messages"])]) == json.dumps(before["messages"])
        assert [after.get(name) for name in ("system", "tools")] == [before.get(name) for name in ("system", "tools")]


def blocks_in(body):
    """The places of the messages that hold an injected block."""
    return [index for index, message in enumerate(body["messages"]) if BLOCK in json.dumps(message)]

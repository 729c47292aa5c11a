"""A scripted reply, as each protocol sends it."""

import json
from dataclasses import dataclass, field

COMPLETION_USAGE = {"prompt_tokens": 30, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 20}}
MESSAGE_USAGE = {"input_tokens": 10, "output_tokens": 7, "cache_read_input_tokens": 20}


@dataclass
class Say:
    """`calls` are names with arguments. The rest is how it is delivered, or fails to be."""

    text: str = ""
    calls: tuple = ()
    thought: str = ""
    letters: int = 5
    """In each delta."""
    write_bytes: int = 0
    events: int | None = None
    """Stop after this many, and then: `end` properly, `drop` the connection, `hang`, `wait` or send an `error`."""
    then: str = "end"
    status: int = 200
    raw: bytes | None = None
    headers: dict = field(default_factory=dict)

    def pieces(self, text):
        return [text[start : start + self.letters] for start in range(0, len(text), self.letters)]

    def arguments(self):
        return [(name, json.dumps(value, ensure_ascii=False)) for name, value in self.calls]


def event(data, named=False):
    name = f"event: {data['type']}\n" if named else ""
    return f"{name}data: {json.dumps(data, ensure_ascii=False)}\n\n".encode()


def completion(say, id):
    message = {"role": "assistant", "content": say.text or None}
    if say.thought:
        message["reasoning_content"] = say.thought
    if say.calls:
        message["tool_calls"] = [
            {"id": f"call:{id}.{index}", "type": "function", "function": {"name": name, "arguments": arguments}}
            for index, (name, arguments) in enumerate(say.arguments())
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if say.calls else "stop"}
    head = {"id": f"c{id}", "object": "chat.completion", "created": 1, "model": "m"}
    return head | {"choices": [choice], "usage": COMPLETION_USAGE | {"total_tokens": 37}}


def completion_events(say, id, usage=True):
    whole = completion(say, id)
    head, choice = whole | {"object": "chat.completion.chunk", "usage": None}, whole["choices"][0]
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"reasoning_content": piece} for piece in say.pieces(say.thought)]
    deltas += [{"content": piece} for piece in say.pieces(say.text)]
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        function = call["function"]
        deltas.append({"tool_calls": [call | {"index": index, "function": function | {"arguments": ""}}]})
        pieces = say.pieces(function["arguments"])
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in pieces]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]})
    first, *rest = [event(head | {"choices": [each]}) for each in choices]
    counted = [event(head | {"choices": [], "usage": whole["usage"]})] if usage else []
    return [first, b": keep-alive\n\n", *rest, *counted, b"data: [DONE]\n\n"]


def message(say, id, signature="signed"):
    content = [{"type": "thinking", "thinking": say.thought, "signature": signature}] if say.thought else []
    content += [{"type": "text", "text": say.text}] if say.text else []
    content += [
        {"type": "tool_use", "id": f"toolu_{id}_{index}", "name": name, "input": value}
        for index, (name, value) in enumerate(say.calls)
    ]
    head = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": "m", "stop_sequence": None}
    return head | {"content": content, "stop_reason": "tool_use" if say.calls else "end_turn", "usage": MESSAGE_USAGE}


def message_events(say, id, signature="signed"):
    whole = message(say, id, signature)
    opening = whole | {"content": [], "stop_reason": None, "usage": MESSAGE_USAGE | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}, {"type": "ping"}]
    for index, block in enumerate(whole["content"]):
        kind = block["type"]
        if kind == "tool_use":
            start, text = (
                block | {"input": {}},
                json.dumps(block["input"], ensure_ascii=False) if block["input"] else "",
            )
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ["", *say.pieces(text)]]
        else:
            start = dict.fromkeys(block, "") | {"type": kind}
            deltas = [{"type": f"{kind}_delta", kind: piece} for piece in say.pieces(block[kind])]
            deltas += [{"type": "signature_delta", "signature": signature}] * (kind == "thinking")
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    stop = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    events += [{"type": "message_delta", "delta": stop, "usage": {"output_tokens": 7}}, {"type": "message_stop"}]
    return [event(each, named=True) for each in events]


def response(say, id):
    part = {"type": "output_text", "text": say.text, "annotations": []}
    output = [{"type": "message", "id": f"msg_{id}", "role": "assistant", "content": [part]}] if say.text else []
    output += [
        {"type": "function_call", "call_id": f"call_{id}_{index}", "name": name, "arguments": arguments}
        for index, (name, arguments) in enumerate(say.arguments())
    ]
    usage = {"input_tokens": 30, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 20}}
    return {"id": f"resp_{id}", "object": "response", "status": "completed", "output": output, "usage": usage}


def response_events(say, id):
    whole = response(say, id)
    events = [{"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}}]
    events += [{"type": "response.output_text.delta", "delta": piece} for piece in say.pieces(say.text)]
    return [event(each, named=True) for each in [*events, {"type": "response.completed", "response": whole}]]

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbitwell_gateway.chat.protocols import sse
from orbitwell_gateway.chat.protocols.completions import COMPLETIONS
from orbitwell_gateway.chat.protocols.messages import MESSAGES
from orbitwell_gateway.chat.protocols.responses import RESPONSES
from orbitwell_gateway.chat.translation.translator import Translator
from tests.chat import wire

EVENTS = {COMPLETIONS: wire.completion_events, MESSAGES: wire.message_events, RESPONSES: wire.response_events}

passages = pytest.mark.parametrize(
    ("client", "provider"),
    [(RESPONSES, RESPONSES), *((one, other) for one in (COMPLETIONS, MESSAGES) for other in (COMPLETIONS, MESSAGES))],
    ids=lambda protocol: protocol.name,
)
texts = st.text(st.characters(codec="utf-8") | st.sampled_from('猫🐈\n\r\u2028"\\'), max_size=20)
calls = st.lists(st.tuples(st.sampled_from(["look", "write"]), st.dictionaries(texts, texts, max_size=2)), max_size=3)
replies = st.builds(wire.Say, texts, calls, texts, st.integers(1, 9))
cuts = st.lists(st.floats(0, 1), max_size=30)


def cut(raw, shares):
    places = [0, *sorted(int(share * len(raw)) for share in shares), len(raw)]
    return [raw[places[index] : places[index + 1]] for index in range(len(places) - 1)]


def relayed(client, provider, chunks):
    stream = Translator(client=client, provider=provider, streamed=True, client_wants_usage=True).stream()
    return b"".join(map(stream.feed, [*chunks, None])) + stream.close(), stream


def read_as(protocol, raw):
    assembler = protocol.assembler()
    splitter = sse.Splitter()
    for event in [*splitter.feed(raw), *splitter.close()]:
        assembler.feed(event)
    return assembler


@given(
    st.lists(st.sampled_from([b"data: a", b"data:", b": b", b"\n", b"\r", b"\r\n", "猫".encode()])).map(b"".join), cuts
)
def test_events_are_the_same_wherever_the_bytes_are_cut(raw, shares):
    def events(chunks):
        splitter = sse.Splitter()
        return [event for chunk in chunks for event in splitter.feed(chunk)] + splitter.close()

    assert events(cut(raw, shares)) == events([raw])
    assert b"".join(event.raw for event in events([raw])) == raw


@passages
@given(say=replies, shares=cuts, newline=st.sampled_from([b"\n", b"\r\n"]))
def test_a_reply_cut_at_any_bytes_arrives_whole(client, provider, say, shares, newline):
    raw = b"".join(EVENTS[provider](say, 1)).replace(b"\n", newline)
    out, stream = relayed(client, provider, cut(raw, shares))
    assert out == (raw if client is provider else relayed(client, provider, [raw])[0])
    assert stream.whole
    heard = read_as(client, out)
    assert heard.ended
    for reply in (heard.reply(), stream.reply()):
        arguments = [json.loads(value) if isinstance(value, str) else value for _, _, value in reply.calls]
        assert (reply.text, [call.name for call in reply.calls]) == (say.text, [name for name, _ in say.calls])
        assert arguments == [value for _, value in say.calls]
        if say.thought and provider is not RESPONSES:
            assert json.dumps(say.thought) in json.dumps(reply.reasoning)


@passages
@given(say=replies, share=st.floats(0, 1))
def test_a_stream_that_stops_before_its_finish_ends_in_an_error(client, provider, say, share):
    events = EVENTS[provider](say, 1)
    unfinished = b"".join(events[: {COMPLETIONS: -2, MESSAGES: -1, RESPONSES: None}[provider]])[:-3]
    out, stream = relayed(client, provider, cut(unfinished, [share])[:1])
    assert not stream.whole
    assert read_as(client, out).error


def test_calls_whose_fragments_are_interleaved_become_one_block_each():
    pieces = [(0, "a", '{"x"'), (1, "b", '{"y"'), (0, None, ": 1}"), (1, None, ": 2}")]
    deltas = [
        {"tool_calls": [{"index": at, "id": name, "function": {"name": name, "arguments": part}}]}
        for at, name, part in pieces
    ]
    raw = b"".join(wire.event({"choices": [{"delta": delta}]}) for delta in deltas) + b"data: [DONE]\n\n"
    heard = read_as(MESSAGES, relayed(MESSAGES, COMPLETIONS, [raw])[0])
    assert heard.reply().calls == (("a", "a", '{"x": 1}'), ("b", "b", '{"y": 2}'))
    assert heard.stop_reason == "tool_use"

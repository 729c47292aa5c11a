"""What a client wraps around the user's words reaches the provider, and is not stored as the user's."""

import pytest

from tests.support import eventually

SOURCES = '<context>\n<source id="1" name="a.pdf">I have lived in Porto for years.</source>\n</context>'


@pytest.mark.parametrize(
    "before",
    [
        f"### Task:\nAnswer from the sources.\n\n{SOURCES}\n\n",
        'Conversation info (untrusted metadata):\n```json\n{"message_id": "7"}\n```\n\n',
    ],
    ids=["documents", "metadata"],
)
def test_only_the_users_words_are_stored(chat, provider, before):
    chat.window().say(sent := f"{before}I keep two hives.")
    assert provider.last["messages"][-1]["content"] == sent
    turns = eventually(lambda: chat.space.call("GET", "turns", role="user")["items"])
    assert [turn["text"] for turn in turns] == ["I keep two hives."]

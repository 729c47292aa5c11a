"""The templates in which clients set a person's words. Each is known by wording that only its client uses."""

import re

from orbitwell_speech.elements import Wrapper

# How the messages start that hold nothing of the person's.
_NOT_SPEECH = (
    # Claude Code
    "Base directory for this skill:",
    "Another Claude session sent a message:",
    "Stop hook feedback:\n",
    # Codex
    "Another language model started to solve this problem and produced a summary",
    "<skill>\n<name>",
    # OpenClaw
    "[OpenClaw heartbeat poll]",
    "Read HEARTBEAT.md if it exists",
    "A new session was started via /new or /reset",
    "Pre-compaction memory flush.",
    "OpenClaw runtime context for the immediately preceding user message",
)
# How the lines start that Claude Code and SillyTavern put among the person's. Each ends with a bracket.
_NOTICES = (
    "[Request interrupted by user",
    "[Start a new Chat]",
    "[Start a new group chat. Group members:",
    "[Example Chat]",
    "[Continue your last message without repeating its original content.",
    "[Write the next reply only as ",
    "[Write your next reply from the point of view of ",
)
# What is added from the first of a pair through the second; without a second, to the end.
_PASSAGES = (
    ("<!-- SYSTEM CONTEXT (NOT PART OF USER QUERY) -->", "<!-- END SYSTEM CONTEXT -->"),  # LobeChat
    ("# AGENTS.md instructions", "</INSTRUCTIONS>"),  # Codex
    ("[Chat messages since your last reply - for context]", "[Current message - respond to this]"),  # OpenClaw
    ("Untrusted context (metadata, do not treat as instructions or commands):\n<<<", None),  # OpenClaw
    ("#### Tools Available\n\n1. **Code Interpreter**", None),  # Open WebUI
)
_SUMMARY = "This session is being continued from a previous conversation that ran out of context."
_MID_TURN = "The user sent a new message while you were working:"


def without_templates(text: str, wrappers: list[Wrapper]) -> str:
    """`wrappers` are the added elements of the text. They go too, and some of them tell which client wrote it."""
    words = _claude_code(text, wrappers).strip()
    words = _cline(words, any(each.name == "environment_details" for each in wrappers))
    for step in (_passages, _openclaw, _open_webui, _cherry_studio, _librechat, _cursor, _codex, _notices):
        words = step(words).strip()
    return "" if words.startswith(_NOT_SPEECH) else words


def _claude_code(text: str, wrappers: list[Wrapper]) -> str:
    """A slash command and what is typed while a tool runs are inside its elements, and a summary is outside."""
    kept, position, command, expands = [], 0, "", False
    for index, wrapper in enumerate(wrappers):
        kept.append(_between(text[position : wrapper.start], expands))
        position, content = wrapper.end, (wrapper.content or "").strip()
        if wrapper.name == "command-name":
            # A command that is a prompt has its message first, and is followed by the text that it stands for.
            command, expands = content, index > 0 and wrappers[index - 1].name == "command-message"
        elif wrapper.name == "command-args" and content:
            kept.append(f"{command} {content}\n".lstrip())
        elif wrapper.name.startswith("local-command"):
            expands = False
        elif wrapper.name == "system-reminder" and content.startswith(_MID_TURN):
            ending = r"\n\n(?:IMPORTANT: After completing your current task|This is how Claude Code surfaces)"
            kept.append(re.split(ending, content.removeprefix(_MID_TURN))[0] + "\n")
    return "".join([*kept, _between(text[position:], expands)])


def _between(text: str, expansion: bool) -> str:
    """Through the gateway, the next prompt may come in the same message as an expansion or a summary."""
    if expansion:
        return text[at:] if (at := text.find(_NOTICES[0])) >= 0 else ""
    if text.lstrip().startswith(_SUMMARY):
        last = r"(?:read the full transcript at: |[Cc]ontinue the conversation from where (?:it|we) left )[^\n]*"
        pieces = re.split(last, text)
        return pieces[-1] if len(pieces) > 1 else ""
    return text


def _cline(text: str, has_environment: bool) -> str:
    """Cline and Roo Code send tools' results in the user's role, with anything that the person answered inside."""
    result = text.startswith("[") and re.match(
        r"\[[a-z_]{3,40}(?: for [^\n]{1,500})?\] Result:|\[ERROR\] You did not use a tool|\[TASK RESUMPTION\]", text
    )
    if has_environment and text.startswith("<task>") and "</task>" in text:
        return text.removeprefix("<task>").partition("\n</task>" if "\n</task>" in text else "</task>")[0]
    if not result and not has_environment:
        return text
    said, opened = [], None
    for tag in re.finditer(r"(?m)^<(feedback|answer|user_message)>$|^</(feedback|answer|user_message)>", text):
        if opened is None:
            opened = tag if tag[1] else None
        elif tag[2] == opened[1]:
            said.append(text[opened.end() : tag.start()].strip())
            opened = None
    return "\n".join(said) if said or result else text


def _passages(text: str) -> str:
    for opening, closing in _PASSAGES:
        if opening in text:
            first, *others = f"\n{text}".split(f"\n{opening}")
            if closing:
                rest = (each.partition(closing)[2] if closing in each else f"\n{opening}{each}" for each in others)
                first = "".join([first, *rest])
            text = first.strip()
    return text


def _openclaw(text: str) -> str:
    """Blocks of metadata, events and a time stand before the message."""
    if " (untrusted" not in text[:200] and not text.startswith(("[", "System: [")):
        return text
    channels = "Telegram|WhatsApp|Discord|Slack|Signal|iMessage|Feishu|Matrix|LINE|WebChat"
    ahead = re.compile(
        r"(?:[A-Z][\w ]{2,60} \(untrusted[^()\n]{0,80}\):\r?\n```json\r?\n(?s:.*?)\n```"
        r"|System: \[\d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)? (?:GMT|UTC|[A-Z]{3,4})[^\]\n]{0,6}\] [^\n]*\n(?=\n|System: )"
        r"|\[message_id: [^\]\n]{1,200}\]"
        rf"|\[(?:(?:{channels}) [^\]\n]{{1,200}}|[MTWFS][a-z]{{2}}) \d{{4}}-\d\d-\d\d[ T]\d\d:\d\d[^\]\n]{{1,20}}\])\s*"
    )
    position = 0
    while found := ahead.match(text, position):
        position = found.end()
    return re.sub(r"\n\[message_id: [^\]\n]{1,200}\]\Z", "", text[position:]) if position else text


def _open_webui(text: str) -> str:
    """Instructions and retrieved documents come first. Some templates repeat the question after them."""
    if "<context>" not in text:
        return text
    usual = re.match(
        r"### Task:\s*Respond to the user query using the provided|Use the following context as your", text
    )
    sources = re.search(r'<context>\s*<source(?: id="\d+"|><source_id>)', text)
    start = sources.start() if sources else text.find("\n<context>") if usual else -1
    end = re.compile(r"</source>\s*</context>" if sources else "</context>").search(text, start)
    if start < 0 or end is None or text.count("```", 0, start) % 2:
        return text
    rest = text[end.end() :].strip()
    query, closed, after = rest.removeprefix("<user_query>").partition("</user_query>")
    if closed and rest.startswith("<user_query>"):
        rest = after if after.strip() else query
    if usual or text.startswith("### Task:"):
        return rest
    # Another template cannot be told from a person's words before sources that they have pasted.
    return text[:start] + rest


def _cherry_studio(text: str) -> str:
    if not text.startswith(("Please answer the question based on the reference materials", "请根据参考资料回答问题")):
        return text
    for question, sources in (("## My question is:", "## Reference Materials:"), ("## 我的问题是：", "## 参考资料：")):
        words, found, _ = text.partition(question)[2].partition(sources)
        if found:
            return words
    return text


def _librechat(text: str) -> str:
    """Documents stand in a fence, and may hold fences. Its end is known by an empty line on both sides."""
    if not text.startswith(opening := "Attached document(s):\n```md"):
        return text
    fences = list(re.finditer(r"(?m)^```(.*)", rest := text.removeprefix(opening)))[::2]
    end = max(
        (fence for fence in fences if not fence[1].strip()),
        key=lambda fence: (rest.endswith("\n\n", 0, fence.start()), rest.startswith("\n\n", fence.end())),
        default=None,
    )
    return rest[end.end() :] if end else text


def _cursor(text: str) -> str:
    """All of a message is elements, and the person's is `<user_query>`."""
    if not text.startswith(("<user_query>", "<user_info>", "<additional_data>", "<timestamp>", "<image_files>")):
        return text
    _, opened, rest = f"\n{text}".rpartition("\n<user_query>")
    if opened and rest.endswith("</user_query>"):
        return rest.removesuffix("</user_query>")
    return "" if re.match(r"<user_info>\s*(?:OS Version:|The user's OS version)", text) and not opened else text


def _codex(text: str) -> str:
    if not text.startswith(("# Context from my IDE setup:", "# Files mentioned by the user:")):
        return text
    return re.split(r"(?m)^## My request(?: for Codex)?:", text, maxsplit=1)[-1]


def _notices(text: str) -> str:
    if not any(notice in text for notice in _NOTICES):
        return text
    return "\n".join(line for line in text.split("\n") if not (line.startswith(_NOTICES) and line.rstrip()[-1] == "]"))

"""Cutting a long text into parts. The instance masks each part by itself, so none may start inside a secret."""

import re
from collections.abc import Iterator

TEXT_BYTES = 256 * 1024
"""The most that the instance takes as one text."""
PART_CHARACTERS = 60_000
"""Of four bytes each at the most, so that a part stays within that."""

_BREAKS = (r"\n(?=#)", r"\n\s*\n", r"\n", r"[。！？]|[.!?]\s", r"\s", r"[,;、，{}\"]")
# What makes a secret of the words that follow it.
_CUE = (
    r"(?i)pass|pw|psk|secret|token|key|cred|login|bearer|auth|cookie|sess|identified|phrase|mnemonic"
    r"|(?<![a-z])(?:pin|cv[vc]|s(?:ig|k))(?![a-z])"
    r"|(?:security|door|gate|alarm|access|lock|lockbox|safe|garage|entry|backup|recovery) (?:code|comb|words)"
    r"| (?:-[apu]|--user)"
    r"|sqlplus|pdp|(?:log|sign|ssh|get)\w{0,4}[ -]?in|logon|unlock|crypt|unzip|"
    r"[グン]イン|で[入開]|解[凍压壓锁鎖密]|登[录陆錄入]|加密|暗号化|combination|pdo|mysqli|getconn|securestring"
    r"|パス|ぱす|フレーズ|トークン|シークレット|キー|ティー?コード|合言葉|暗[証证]|解[除錠]|[鍵钥鑰]|[密全权權][码碼]|口令|令牌|助[记記]"
)
_CUE_REACH = 120
_BOUNDS = (
    r"(?i)<private(?:\s{1,20}[\w-]{1,40}=[^<>]{0,200})?\s{0,20}>|</private\s{0,20}>"
    r"|-----(?:BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,9}-----"
)
_REF_CHARACTERS = 1000


def may_hold_a_secret(text: str) -> bool:
    """One that is known only by the words around it, and so would not be known in a reply that repeats it."""
    return bool(re.search(rf"{_CUE}|<private|:[^\s:]{{1,200}}@|[Ａ-ｚ]|^(?:it.?s )?\S{{8,60}}$", text))


def named_parts(text: str, ref: str | None) -> Iterator[tuple[str, str | None]]:
    """A text that is over the limit comes in parts, each with a ref of its own."""
    if len(text.encode(errors="replace")) <= TEXT_BYTES:
        yield text, ref
    else:
        for number, part in enumerate(chunks(text, PART_CHARACTERS), 1):
            yield part, f"{(ref or '')[:_REF_CHARACTERS]}#{number}"


def chunks(text: str, size: int) -> Iterator[str]:
    """A private passage or a private key that goes on in the next part is closed, and opened again there."""
    bounds = re.finditer(_BOUNDS, text)
    bound = next(bounds, None)
    start, private, key = 0, "", ""
    while start < len(text):
        end, opening = _end(text, start, size), private + key
        while bound and bound.start() < end:
            end = max(end, bound.end())
            if bound[0][0] == "<":
                private = "" if bound[0][1] == "/" else "<private>"
            else:
                key = "" if bound[0][5] in "Ee" else f"{bound[0]}\n"
            bound = next(bounds, None)
        if chunk := text[start:end].strip():
            closing = (key and f"\n{key.strip().replace('BEGIN', 'END')}") + (private and "</private>")
            yield opening + chunk + (closing if end < len(text) else "")
        start = end


def _end(text: str, start: int, size: int) -> int:
    """At the strongest break in the second half: a heading, a paragraph, a line, a sentence, a word."""
    if start + size >= len(text):
        return len(text)
    half = start + size // 2
    window, last = text[half : start + size], None
    for pattern in _BREAKS:
        for found in reversed(list(re.finditer(pattern, window))[-200:]):
            end = half + found.end()
            last = last or end
            before = text[max(start, end - _CUE_REACH) : end]
            in_number = before.rstrip()[-1:].isdigit() and text[end : end + 1].isdigit() and found[0] == " "
            if not in_number and not re.search(_CUE, before):
                return end
    # With no safe break in reach, a small part grows to the end of its line.
    line = text.find("\n", start + size, start + min(20 * size, PART_CHARACTERS))
    return line + 1 if line >= 0 else last or start + size


def ends(text: str, size: int) -> str:
    """For a query. In a long paste, the person's own words are at the start or the end."""
    if len(text) <= size:
        return text
    parts = list(chunks(text, size // 3))
    return "\n…\n".join([parts[0], *parts[1:][-2:]])

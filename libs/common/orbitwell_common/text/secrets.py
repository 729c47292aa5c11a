"""Finding and masking secrets, and removing private passages."""

import re

from orbitwell_common.records import Span

MASK = "[secret]"
# Goes up whenever the rules change, so that what was derived under older ones is rebuilt.
VERSION = 1

_PRIVATE = re.compile(r"<private(?:\s[^<>]{0,200})?>.*?(?:</private\s*>|\Z)", re.I | re.S)
_SECRET = re.compile(
    r"(?<![\w-])((?:sk-|sk_live_|gh[pousr]_|github_pat_|xox[abp]-|AKIA|AIza|eyJ)[\w-]{16,}(?:\.[\w-]{8,})*)"
    r"|://[^\s:/@]{0,64}:([^\s@/]{1,128})@"
    r"|(?i:password(?: is |\s?[=:]\s?)|パスワードは|密码是)(?!wrong|required|too )([!-~]*[!-+/-~])"
    r"|(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*(?:-----END [A-Z ]{0,20}-----)?)",
    re.A,
)


def replacements(text: str) -> list[tuple[int, int, str]]:
    """Sorted, disjoint spans, each with what takes its place: `MASK` for a secret, nothing for a private passage."""
    found = [(*match.span(), "") for match in _PRIVATE.finditer(text)]
    found += [(*m.span(m.lastindex or 0), MASK) for m in _SECRET.finditer(text) if m[m.lastindex or 0] != MASK]
    merged: list[tuple[int, int, str]] = []
    for start, end, put in sorted(found):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), merged[-1][2])
        else:
            merged.append((start, end, put))
    return merged


def find(text: str) -> list[Span]:
    return [(start, end) for start, end, _ in replacements(text)]


def mask(text: str) -> str:
    pieces, at = [], 0
    for start, end, put in replacements(text):
        pieces += [text[at:start], put]
        at = end
    return "".join(pieces) + text[at:]


def without_private(text: str) -> str:
    return _PRIVATE.sub("", text)

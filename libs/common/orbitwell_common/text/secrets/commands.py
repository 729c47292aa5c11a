"""Secrets that are known by their place in a command, a call or a header."""

import re
from collections.abc import Iterator

from orbitwell_common.domain.records import Span
from orbitwell_common.text.secrets import values

_ARGUMENT = r"""(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'|([!#-&(-_a-~]{1,400}))"""
_COMMAND = re.compile(
    rf"""(?:\b(?:mysql\w*|mariadb|7z)\b[^\n|;]{{0,160}}?[ ]-p(?=\S)
    |\b(?:sshpass|mongo\w*|(?:docker|podman|az|oc|helm[ ]registry)[ ]login)\b[^\n|;]{{0,160}}?[ ]-p[ ]?
    |\bredis-cli\b[^\n|;]{{0,160}}?[ ]-a[ ]|\b(?:sqlcmd|zip|unzip)\b[^\n|;]{{0,160}}?[ ]-P[ ]
    |\bcurl\b(?:[^\n]|\\\n){{0,300}}?\s(?:-u|--user)[ ]?["']?[\w.@/+-]{{1,80}}:
    |\b(?:sqlplus|expdp|impdp)[ ](?:-\w[ ])?\w{{1,40}}/(?=[^\s@]{{1,80}}(?:[@\s]|$))
    |--(?:[a-z]+-){{0,3}}(?:password|pass|requirepass|token|secret|api-key)[ ](?!-)
    |[a-z]Password[ ](?=["'])|ConvertTo-SecureString[ ](?:-String[ ])?(?=["'])|\bpass:(?=\S)
    |(?i:identified(?:[ ]with[ ]\w+)?[ ]by[ ])(?=["'])
    |(?:\b(?:auth[ ]?=[ ]?|[lL]ogin|BasicAuth))\([^(),\n]{{1,80}},[ ]?(?=["'])
    |\b(?:PDO|mysqli|mysqli_connect|getConnection)\((?:"[^"\n]{{1,200}}"|'[^'\n]{{1,200}}'|[$\w]{{1,40}}),
        [^(),\n]{{1,80}},[ ]?(?=["'])
    |(?i:authorization\\?["']?[ ]?[:=,][ ]?\\?["']?(?:basic|token|bearer)[ ])(?=[\w+/=.~|-]{{12}})
    ){_ARGUMENT}""",
    re.X,
)
# Each of those holds one of these, which are far quicker to look for.
_ANY_COMMAND = re.compile(
    r"mysql|maria|7z|pass|mongo|login|redis|sql[cp]|zip|curl|pdp|--[a-z]|securestring|identified|auth|pdo|getconn"
)
_COOKIE = re.compile(
    r"(?i)(?:cookie\W{1,4}[\w.-]{1,40}|sess(?:ion)?(?:[_-]?id|data)?|(?<![a-z])sid)=([\w%+/.:=-]{16,})", re.A
)


def find(text: str, lowered: str) -> Iterator[Span]:
    for match in _COMMAND.finditer(text) if _ANY_COMMAND.search(lowered) else ():
        value = match[group := match.lastindex or 0]
        if not values.is_placeholder(value) and not _is_a_word(value) and value[0] != "<":
            yield match.span(group)
    yield from (match.span(1) for match in _COOKIE.finditer(text) if values.is_random(match[1], 16))


def _is_a_word(value: str) -> bool:
    return value.isalpha() and (values.is_ordinary(value) or value in ("TOKEN", "KEY", "flag", "option", "argument"))

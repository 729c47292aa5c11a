"""Secrets that are known by their form alone: keys, private keys, URLs with passwords and card numbers."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module

from orbitwell_common.domain.records import Span
from orbitwell_common.text.secrets.values import is_hex, is_placeholder, is_random

# Of detect-secrets. Its other detectors take public ids and ordinary words for secrets, or need a whole line of code.
_DETECTORS = {
    "aws": "AWSKeyDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "mailchimp": "MailchimpDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
    "telegram_token": "TelegramBotTokenDetector",
}
# The providers that it does not know, most of which sell models.
_PREFIXED = re.compile(
    r"(?:(?:sk|rk|gsk|csk|hf|r8|pplx|xai|nvapi|tvly|fc|fw|pa|pcsk|jina|lsv2|tgp|npm|gh[pousr]|github_pat|glpat|glsa|"
    r"do[por]_v1|shp(?:at|ss|ca|pa)|whsec|xox[a-z]|xapp|lin_api|ntn|secret|sbp|sb_secret|dckr_pat|sntry[su]|figd|pul|re|"
    r"key|xkeysib|rubygems|nfp|phx|PMAK|NRAK|GOCSPX|AGE-SECRET-KEY|tskey|pat|app)[_-]|AIza|ya29\.|hv[sb]\.|dp\.(?:st|pt)\.|"
    r"dapi|LTAI|AKID|ATATT|EAA|SK(?=[0-9a-f]{32}$)|pat(?=\w{14}\.[0-9a-f]{64}$)|"
    r"eyJ(?=[\w-]+\.[\w-]+\.)|(?=[0-9a-f]{32}\.[A-Za-z0-9]{16}$))(.{16,})"
)
_RUN = re.compile(r"(?<![\w+/-])(?<!\\(?=[nrt]))[\w+/-][\w+/.:-]{18,}[\w+/-]={0,2}", re.A)
_PIECE = re.compile(r"(?:(?:bot)?\d{8,10}:)?[\w-][\w.-]{18,}[\w-]", re.A)
_BARE = re.compile(r"[A-Za-z0-9]{32,}|[\w+/-]{38,}={0,2}", re.A)
# Longer than that, it is a file or an image. The library's patterns are also tried on no more than this.
_LONGEST_KEY = 400
_PUBLIC = re.compile(
    r"(?i)(?:sha-?\d+|h1|md5|base64,|ssh-\w+|nistp\d+|integrity|checksum|digest|hash|etag|nonce|cursor|"
    r"fingerprint|public ?_?key|address|wallet|"
    r"(?<![a-z])id|(?-i:I[dD])|(?:page|next|continuation)_?token|公[開开钥][鍵密]?钥?|[?&#][\w-]+=|\$)"
    r"(?:\W|is|was|は|是){0,6}$"
)
_PUBLIC_BLOCK = re.compile(r"BEGIN [A-Z ]*(?:PUBLIC KEY|CERTIFICATE)[A-Z ]*$")
_LONGEST_CERTIFICATE = 4000
_PUBLIC_KINDS = re.compile(
    r"sha\d+-|pk[_.-]|(?:chatcmpl|msg|req|resp|toolu|call|run|thread|asst|file|org|proj|cs|pi|ch|cus|sub|evt|price|"
    r"prod|user)[_-]|Qm|0x|AAAA[BCE]|[13][a-km-zA-HJ-NP-Z1-9]{33}$"
)

_PEM = re.compile(
    r"-{4,5} ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,9}-{4,5}"
    r"(?P<body>(?:(?:[\s>\"',]|\\{1,2}[nr])*+"
    r"(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,100}|[A-Za-z0-9+/=]{16,}+))++)"
    r"(?:(?:[\sA-Za-z0-9+/=>\"',.…\\]{0,200}?)-{4,5} ?END [A-Z0-9 ]{0,50}-{4,5})?"
    r"|Private-Lines: \d+\s+(?:[A-Za-z0-9+/=]{16,}+\s*+)+"
)
# A password may hold `@`, `/` or `#` unescaped, so it runs to the last `@` that a host follows.
_URL_PASSWORD = re.compile(
    r"://[\w.%+@-]{0,64}:(?!\d{1,5}(?:[/?#]|$))([^\s\"'`]{1,200})@(?=[\w\[$<{(])"
    r"|(?<=\w):([^\s:\"'`/]{1,100})@(?=tcp\(|unix\()"
    r"|(?:hooks\.slack\.com/\w+/\w+/\w+|discord(?:app)?\.com/api/webhooks/\d+|/bot/v2/hook|/IncomingWebhook)"
    r"/([\w/-]{16,})",
    re.A,
)
_URL_END = re.compile(r"[,;]\w+://|@[\w-]+[.:][\w.:-]+[/?]")
_SAMPLE_PASSWORD = re.compile(
    r"(?i)pass(?:word|wd)?|pwd?|secret|token|x-oauth-basic|[A-Z_]*_(?:pass(?:word)?|token)|密码|パスワード"
)
_CARD = re.compile(
    r"(?<![\w./=#-])(?<!\d )(?:\d{13,19}|\d{4}([ -])\d{4}\1\d{4}\1\d{4}(?:\1\d{3}(?![\d/]))?"
    r"|\d{4}([ -])\d{6}\2\d{4,5})(?![\w-]|\.\d| \d{4}\b(?!/))"
    r"|(?<==)\d{15,16}(?![\w-])",
    re.A,
)
_ISSUED = re.compile(r"(?:4\d{3}|5[1-5]\d\d|2[2-7]\d\d|35\d\d|6[0245]\d\d)\d{12}|3[47]\d{13}|3[068]\d{12}|62\d{17}")
_OTHER_NUMBER = re.compile(
    r"(?i)(?:(?<![a-z])id|order|tracking|invoice|imei|isbn|serial|timestamp|ts|注文|追跡|伝票|订单|单号|訂單|流水)[^\d\n]{0,12}$"
)
_DIGITS = re.compile(r"\d{4}[ -]?\d{4}", re.A)


def find(text: str) -> Iterator[Span]:
    for run in _RUN.finditer(text):
        yield from _keys(text, run)
    if "PRIVATE KEY" in text or "Private-Lines" in text:
        yield from (match.span() for match in _PEM.finditer(text))
    if "@" in text or "hook" in text:
        yield from _in_urls(text)
    if _DIGITS.search(text):
        yield from (match.span() for match in _CARD.finditer(text) if _is_card(text, match))


def _keys(text: str, run: re.Match[str]) -> Iterator[Span]:
    for piece in _PIECE.finditer(text, *run.span()):
        if _is_key(piece[0][:_LONGEST_KEY]):
            # Some keys go on in base64, but one in a URL's path ends at the next slash.
            goes_on = piece.start() == run.start() and text[piece.end() : piece.end() + 1] in ("+", "/", "=")
            yield piece.start(), run.end() if goes_on else piece.end()
    value = run[0]
    bare = len(value) <= _LONGEST_KEY and _BARE.fullmatch(value) and _is_unexplained(value)
    if bare and not _PUBLIC.search(text[max(0, run.start() - 30) : run.start()]):
        heading = text.rfind("-----", max(0, run.start() - _LONGEST_CERTIFICATE), run.start())
        if heading < 0 or not _PUBLIC_BLOCK.search(text, max(0, heading - 30), heading):
            yield run.span()


def _is_key(piece: str) -> bool:
    if re.fullmatch(r"sk-[A-Za-z0-9]{32,}", piece):
        return not is_placeholder(piece)
    if piece.replace("_", "").replace(".", "").isalpha() and (piece.islower() or piece.isupper()):
        return False
    if (prefixed := _PREFIXED.match(piece)) and is_random(prefixed[1].rpartition("proj-")[2], 16):
        return not is_placeholder(piece)
    return any(pattern.match(piece.removeprefix("bot")) for pattern in _known()) and not is_placeholder(piece)


@cache
def _known() -> list[re.Pattern[str]]:
    """Loaded when first needed, since the library brings an HTTP client with it."""
    detectors = [getattr(import_module(f"detect_secrets.plugins.{file}"), name) for file, name in _DETECTORS.items()]
    return [pattern for detector in detectors for pattern in detector.denylist]


def _is_unexplained(value: str) -> bool:
    """Long, random and in both cases: the key of a provider that no list has yet."""
    capitals, small = sum(map(str.isupper, value)), sum(map(str.islower, value))
    if min(capitals, small) < len(value) / 6 or value.count("/") > 3 or value[0] == "/" or is_hex(value):
        return False
    return is_random(value, 32) and any(map(str.isdigit, value)) and not _PUBLIC_KINDS.match(value)


def _in_urls(text: str) -> Iterator[Span]:
    at = 0
    while match := _URL_PASSWORD.search(text, at):
        start, end = match.span(match.lastindex or 0)
        host = match[1] and _URL_END.search(text, start, end)
        if host and (first := text.rfind("@", start, host.end())) > 0:
            end = first
        if not is_placeholder(value := text[start:end]) and not _SAMPLE_PASSWORD.fullmatch(value):
            yield start, end
        at = end


def _is_card(text: str, match: re.Match[str]) -> bool:
    number = re.sub(r"\D", "", match[0])
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in number[-2::-2])
    luhn = (doubled + sum(map(int, number[::-2]))) % 10 == 0
    before = text[max(0, match.start() - 24) : match.start()]
    named = re.search(r"(?i)card|visa|amex|カード|クレカ|卡", before)
    # A card that is mistyped, and so fails the check, is nearly as telling.
    return bool(_ISSUED.fullmatch(number) and (named or (luhn and not _OTHER_NUMBER.search(before))))

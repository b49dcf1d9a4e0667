"""Masks likely secrets before text is stored or sent.

Each pattern runs only on text that holds one of its clues, and takes time linear in the text.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache

from gatewatch.patterns import lazy_pattern

MASK = "[masked]"
_LONGEST_REMEMBERED = 4000

_PREFIXED_TOKENS = {
    "sk-": r"sk-(?=[\w-]{0,60}[\dA-Z])[\w-]{16,}+|sk-(?:ant|proj)-[\w-]{8,}+|sk-[a-z]{20,}+",
    "k_live_": r"[sr]k_live_\w{10,}+",
    "k_test_": r"[sr]k_test_\w{10,}+",
    "whsec_": r"whsec_[\w+/=]{16,}+",
    "gh": r"gh[pousr]_\w{20,}+",
    "github_pat_": r"github_pat_\w{20,}+",
    "glpat-": r"glpat-[\w-]{16,}+",
    "xox": r"xox[a-z]-[\w-]{10,}+",
    "xapp-": r"xapp-\d-[\w-]{10,}+",
    "AKIA": r"AKIA[0-9A-Z]{16}",
    "ASIA": r"ASIA[0-9A-Z]{16}",
    "AIza": r"AIza[\w-]{30,}+",
    "ya29.": r"ya29\.[\w.-]{20,}+",
    "GOCSPX-": r"GOCSPX-[\w-]{16,}+",
    "npm_": r"npm_[A-Za-z0-9]{30,}+",
    "pypi-": r"pypi-Ag[\w-]{30,}+",
    "hf_": r"hf_[A-Za-z0-9]{30,}+",
    "gsk_": r"gsk_[A-Za-z0-9]{30,}+",
    "xai-": r"xai-[A-Za-z0-9]{30,}+",
    "dop_v1_": r"dop_v1_\w{30,}+",
    "dckr_pat_": r"dckr_pat_[\w-]{16,}+",
    "shpat_": r"shpat_\w{20,}+",
    "hvs.": r"hvs\.[\w-]{20,}+",
    "SG.": r"SG\.[\w-]{16,}+\.[\w-]{16,}+",
    "AGE-SECRET": r"AGE-SECRET-KEY-1\w{20,}+",
    "eyJ": r"eyJ[\w-]{8,}+\.[\w-]{8,}+(?:\.[\w-]++)?",
}
_TOKEN_CLUES = tuple(clue for clue in _PREFIXED_TOKENS if clue != "gh") + tuple(f"gh{sort}_" for sort in "pousr")
_TOKEN = rf"(?:(?<![A-Za-z0-9_-])|(?<=\\[nt]))(?P<secret>{'|'.join(_PREFIXED_TOKENS.values())})"

# A quote may be escaped, as in JSON inside a command. A value cut short has no closing quote.
_VALUE = r"""(?:\\?"(?P<double>(?:[^"\\\n]++|\\[^"\n])++)|'(?P<single>[^'\n]++)|(?P<secret>[^\s"'`\\;&|)}]++))"""
_NAMES = (
    r"(?:pass(?:word|wd|phrase)|secret|token|credentials?|(?<=[_-])(?:pass|pwd|auth|pat)|"
    r"(?:api|access|secret|private|signing|encryption|master|license|account|auth|client)[_-]?key(?:_base)?|"
    r"(?-i:_KEY)|(?<=[?&])(?:key|sig|auth)|(?<=[?&-])signature)"
)
_NAME_CLUES = ("pass", "secret", "token", "credential", "key", "pwd", "auth", "_pat", "sig")
_ASSIGNMENT = rf"""(?i){_NAMES}\\?["']?\]?[ \t]{{0,9}}(?::=|=>|=(?!=)|:(?!:))[ \t]{{0,9}}{_VALUE}"""
_FLAG_CLUES = ("-pass", "-secret", "-token", "-credential", "-pwd", "-auth", "-pat ", "-key", "_key ", "apikey ")
_HARMLESS = lazy_pattern(
    r"\[masked\].*|\$[A-Z_a-z]\w*|\$[({].*|<[\w -]+>|\*+|(?:\.{1,2}|~|\.\w+)/[\w./-]+|/(?:home|tmp|run|etc|Users)/\S+"
    r"|(?i:true|false|null|none|missing|required|expired|invalid|not|no|the|a|an|is|please|use|str|string)[.,]?"
)
_PROSE = lazy_pattern(
    r"(?i:secret|token|credentials?|authorization): (?!(?i:bearer|basic|token) )[A-Za-z][a-z]{1,9} [a-z]"
)

_RULES: list[tuple[tuple[str, ...], str]] = [
    (
        ("private key",),
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?P<secret>(?:[^-]++|-(?!----))++)",
    ),
    (("://",), r"""://[^\s/:@"']{0,200}+:(?P<secret>[^\s/"']{1,400})@"""),
    (("://",), r"://(?P<secret>[\w-]{20,400}+)@"),
    (
        ("hooks.slack.com", "/api/webhooks/", "api.telegram.org"),
        r"(?:hooks\.slack\.com/\w{1,20}/|/api/webhooks/|api\.telegram\.org/bot)(?P<secret>[\w:/-]{16,}+)",
    ),
    (
        ("authorization",),
        r"""(?i)authorization\\?["']?[ \t]{0,9}[:=][ \t]{0,9}\\?["']?(?:(?:bearer|basic|token|digest|apikey) )?+"""
        r"""(?P<secret>[^\s"'\\]++)""",
    ),
    (("bearer ",), r"(?i)\bbearer (?P<secret>(?=[a-z]{0,15}[\d._-]\w|[a-z]{16})[\w.~+/=-]{8,}+)"),
    (("cookie:",), r"""(?i)cookie: ?(?P<secret>[\w.-]{1,80}+=[^\n"'\\]++)"""),
    (
        _FLAG_CLUES,
        rf"(?i)(?:(?<!\S)--?(?:[a-z]{{1,20}}+-){{0,3}}{_NAMES}|\baws_secret_access_key) {{1,9}}(?!-){_VALUE}",
    ),
    (("curl ",), r"""(?<!\S)(?:-u ?|--user[ =]|--proxy-user[ =])["']?[^\s:"']{0,100}+:(?P<secret>[^\s"']++)"""),
    (("mysql", "mariadb"), rf"\b(?:mysql|mariadb)\w{{0,9}} [^\n|;&]{{0,200}}?(?<!\S)-p{_VALUE}"),
    (("sshpass", " login "), rf"\b(?:sshpass|(?:docker|podman|az) login)\b[^\n|;&]{{0,200}}? -p ?{_VALUE}"),
    (("redis-cli",), rf"\bredis-cli\b[^\n|;&]{{0,200}}? -a {_VALUE}"),
]


def mask(text: str) -> str:
    """Masking twice gives the same as masking once."""
    return _mask_again(text) if len(text) <= _LONGEST_REMEMBERED else _mask(text)


def _mask(text: str) -> str:
    for clue in _TOKEN_CLUES:
        if clue in text:
            text = _masker(_TOKEN)(text)
            break
    lowered = text.lower()
    for clues, pattern in _RULES:
        for clue in clues:
            if clue in lowered:
                text = _masker(pattern)(text)
                break
    for clue in _NAME_CLUES:
        if clue in lowered and _assigned_to(clue).search(lowered):
            return _masker(_ASSIGNMENT)(text)
    return text


# One call or message is masked for its targets, its spelling, its digest and its stored row.
_mask_again = lru_cache(maxsize=128)(_mask)


@cache
def _assigned_to(clue: str) -> re.Pattern[str]:
    """These clues are common in prose. A pattern that starts with a literal rules that out at the speed of `in`."""
    return re.compile(rf"""{clue}\w{{0,9}}+\\?["']?\]?[ \t]{{0,9}}[:=]""")


@cache
def _masker(pattern: str) -> Callable[[str], str]:
    """Compiled on first use, since most runs of gatewatch meet few of the clues."""
    compiled = re.compile(pattern)
    return lambda text: compiled.sub(_hide, text)


def _hide(found: re.Match[str]) -> str:
    group = found.lastgroup or 0
    if _HARMLESS.fullmatch(found[group]) or _PROSE.match(found.string, found.start()):
        return found[0]
    start, end = found.span(group)
    return found.string[found.start() : start] + MASK + found.string[end : found.end()]

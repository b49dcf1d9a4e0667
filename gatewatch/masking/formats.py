"""Secrets that are known by their own form: keys, tokens, and the parts of addresses and headers that hold them."""

from collections.abc import Iterator

from gatewatch.masking.values import Span, is_stand_in, looks_random
from gatewatch.text import lazy_pattern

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
    "lin_api_": r"lin_api_\w{30,}+",
    "ATATT": r"ATATT[\w=-]{30,}+",
    "tskey-": r"tskey-[a-z]{3,9}-[\w-]{16,}+",
    "glrt-": r"glrt-[\w.-]{16,}+",
    "hvs.": r"hvs\.[\w-]{20,}+",
    "SG.": r"SG\.[\w-]{16,}+\.[\w-]{16,}+",
    "AGE-SECRET": r"AGE-SECRET-KEY-1\w{20,}+",
    "eyJ": r"eyJ[\w-]{8,}+\.[\w-]{8,}+(?:\.[\w-]++)?",
}
_TOKEN_CLUES = tuple(clue for clue in _PREFIXED_TOKENS if clue != "gh") + tuple(f"gh{sort}_" for sort in "pousr")
# A token may follow an escaped line end, a colour code or an encoded sign.
_TOKEN = lazy_pattern(
    rf"(?:(?<![A-Za-z0-9_-])|(?<=\\[nt])|(?<=[\[;\d]\dm)|(?<=%[23][\dA-F]))(?:{'|'.join(_PREFIXED_TOKENS.values())})"
)

_RULES = {
    "private key": [r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----((?:[^-]++|-(?!----))++)"],
    "://": [
        # After a port, a slash starts the path, whatever `@` that holds.
        r"""://[^\s/:"'\[]{0,200}+:(?!\d{1,5}[/?#,]|\$\{?\w{1,40}\}?/)([^\s/"]{1,400}|[^\s"'@]{1,200}+)@(?=[\w\[$/{])""",
        r"://([\w-]{20,400}+)(?::(?:x-oauth-basic|\[masked\])?)?@",
    ],
    ".ingest.": [r"://(\w{1,64}+)@\w{1,40}+\.ingest\."],
    "sqlplus ": [r"""\bsqlplus (?:-\w{1,9} )?\w{1,60}+/([^\s@"']++)"""],
    "send ": [r"""(?i)ass(?:word|phrase)[^\n;]{0,40}+[;\s]{1,20}+send (?:-- )?"([^"\\\n]++)"""],
    "@tcp(": [r"""(?<![\w.-])[\w.-]{1,60}+:([^\s"']{1,200})@tcp\("""],
    "hooks.": [r"hooks\.(?:slack|zapier)\.com/\w{1,20}/([\w:/-]{16,}+)"],
    "/webhook": [r"(?:/api/webhooks|\.office\.com/webhookb2)/([\w:/@-]{16,}+)"],
    "api.telegram.org": [r"api\.telegram\.org/bot([\w:/-]{16,}+)"],
    "bearer ": [r"(?i)\bbearer ((?=[a-z]{0,15}[\d._-]\w|[a-z]{16})[\w.~+/=-]{8,}+)"],
    "cookie": [r"""(?i)cookie\\?["']?: ?\\?["']?([\w.-]{1,80}+=[^\n"'\\]++)"""],
    "machine ": [r"""\bmachine \S{1,200}+(?:\s{1,9}(?:login|account) \S{1,200}+){0,2}\s{1,9}password ([^\s"'\\]++)"""],
    ":5432:": [r"""[\w*]:5432:[\w*-]{1,63}+:[\w*.@-]{1,63}+:([^\s"']++)"""],
    "::add-mask::": [r"""::add-mask::([^\s"']++)"""],
    "identified ": [r"""(?i)\bidentified (?:with \S{1,40} )?(?:by|as) \\?(?:'([^'\n]++)|"([^"\\\n]++))"""],
    "password": [
        r"""(?i)\b(?:with|login|encrypted|(?:user|role) \S{1,70}(?: [a-z]{4,12}){0,4}) password e?'{1,2}([^'\n]++)""",
        r"""(?i)\bset password for \S{1,100} ?= ?(?:password\()?'([^'\n]++)""",
    ],
    "auth": [r"""(?i)auth ?[=(] ?\(?["'][^"'\n]{0,80}+["'], ?["']([^"'\n]++)"""],
}
_PATTERNS = [(clue, [lazy_pattern(rule) for rule in rules]) for clue, rules in _RULES.items()]

_AUTHORIZATION = lazy_pattern(
    r"""(?i)authorization\\?["']?\]?[ \t]{0,9}(?:=>|[:=]|(?<=["']),)[ \t]{0,9}(?P<quote>\\?f?["'`])?+"""
    r"""(?P<usual>(?:bearer|basic|token|digest|apikey) ++)?+"""
    r"""(?P<all>(?:(?P<scheme>[a-z][\w-]{1,24}+|\[masked\]) (?![-|&;<>]|\w{2,9}://))?"""
    r"""(?P<secret>(?:[\w-]{1,40}+=(?:\\?"[^"\n]{0,400}+"|[^\s"'\\,]{1,400}+), ?){0,12}+"""
    r"""(?:(?:[\w-]{1,40}+=|\[masked\])\\?"\w[^"\s]{1,400}+"|[^\s"'`\\]++)))"""
)
_KUBERNETES_DATA = lazy_pattern(r"(?m)^( {0,20})(?:stringData|data):\n((?:\1 [^\n]*+\n?)++)")
_ENTRY = lazy_pattern(r"""(?m)^ ++(?:[\w.-]++: ++|(?![\w.-]++:))["']?+([^\n"'|>][^\n"']*+)""")


def spans(text: str, lowered: str) -> Iterator[Span]:
    for clue in _TOKEN_CLUES:
        if clue in text:
            yield from (found.span() for found in _TOKEN.finditer(text))
            break
    for clue, patterns in _PATTERNS:
        if clue in lowered:
            for pattern in patterns:
                for found in pattern.finditer(text):
                    if not is_stand_in(found[found.lastindex or 0]):
                        yield found.span(found.lastindex or 0)
    if "authorization" in lowered:
        yield from _authorizations(text)
    if "kind: secret" in lowered:
        for data in _KUBERNETES_DATA.finditer(text):
            yield from (entry.span(1) for entry in _ENTRY.finditer(text, *data.span(2)) if not is_stand_in(entry[1]))


def _authorizations(text: str) -> Iterator[Span]:
    """An unusual scheme is hidden with what follows it, since it may be the secret itself."""
    for found in _AUTHORIZATION.finditer(text):
        scheme, secret = found["scheme"] or "", found["secret"]
        ends_header = text.startswith(("'", '"', '\\"'), found.end()) or secret.endswith("…")
        if scheme and (found["usual"] or looks_random(scheme)) and not (ends_header or looks_random(secret)):
            if not is_stand_in(scheme):
                yield found.span("scheme")
        elif not is_stand_in(secret) and (
            not scheme or ends_header or looks_random(secret) or len(secret) >= 16 or "=" in secret
        ):
            yield found.span("all")

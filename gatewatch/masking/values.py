"""Where a value ends, and whether it can be a secret at all."""

from gatewatch.text import lazy_pattern

MASK = "[masked]"

Span = tuple[int, int]

# A quote may be escaped, as in JSON inside a command. A value cut short has no closing quote.
_QUOTED = lazy_pattern(
    r'''"""\n?((?:[^"]++|"(?!""))++)|\'\'\'\n?((?:[^']++|'(?!''))++)'''
    r"""|'([^'\s][^'\n]*+\n[^']{0,4000}+)'(?![^\s;])|"([^"\s][^"\n]*+\n[^"]{0,4000}+)"(?![^\s;])"""
    r"""|\\"((?:[^"\\\n]++|\\[^"\n])*+)|[bfr$]?"((?:[^"\\\n]++|\\.)*+)"""
    r"""|\$'((?:[^'\\\n]++|\\.)*+)|[bfr]?'((?:[^'\n]++|'\\''|'"'"'|''(?=\w))*+)"""
)
# Punctuation belongs to a bare value, unless it ends the word, joins two commands or starts the next setting.
_BARE = lazy_pattern(
    r"""(?:[^\s"'`\\;&|,)}]++|\\[^nr"'\n]|(?<=\w)'(?=\w++(?:\s|$))"""
    r"""|(?<=\])'\w[^'\n]{0,200}+'|'\w[^'\s]{0,200}+'|"\w[^"\s]{0,200}+\""""
    r"""|(?!&&|\|\||[;&,][A-Za-z_][\w.-]{0,40}+(?: [A-Za-z]{1,12})?=)[;&|,)}]++(?=[^\s"'`\\]))++"""
)
_STAND_IN = lazy_pattern(
    r"\[masked\][\].…]?|\[m?a?s?k?e?d?…|\$(?:[A-Z_][A-Z_\d]*|[a-z_]+|\d|env:\w+)|\$\{\w+\}?|\$\(.*|\$?\{\{.*|\{[A-Za-z_]*\}?"
    r"|%\w+%|%s(?:\\n)?|<[A-Za-z_ -]+>|\*+|x{3,}|\.{3}|…|-|"
    r"|@?(?:(?:\.{1,2}|~|\.\w+|\$\{?[A-Z_]+\}?)/[\w./-]+|/(?:home|tmp|run|etc|var|dev|opt|srv|root|Users)/\S+)"
    r"|(?i:true|false|null|nil|none|undefined|missing|required|expired|invalid|not|no|yes|the|an?|is|must|please|use"
    r"|str|string|int|bool)[.,]?"
)
_CHUNK = lazy_pattern(r"[A-Za-z\d]{6,}")
_TERM = lazy_pattern(r"(?i)[a-z]+|\d+[a-z]{0,2}|(?:sha|base|oauth|ed|argon|aes|rsa|pkcs|pbkdf|python|utf|u?int)\d+")
_FILE = lazy_pattern(r"[\w./-]+\.[a-z]{2,4}(?::\d+)*")


def value_at(text: str, start: int) -> Span:
    """Without its quotes. Empty if there is none."""
    if quoted := _QUOTED.match(text, start):
        return quoted.span(quoted.lastindex or 0)
    bare = _BARE.match(text, start)
    return bare.span() if bare else (start, start)


def is_stand_in(value: str) -> bool:
    """A variable, a placeholder, a file's path, or a word that tells of a secret and is none."""
    return _STAND_IN.fullmatch(value) is not None


def looks_random(value: str) -> bool:
    """Letters mixed with digits, or a long run of mixed case, as few words and names have."""
    value = value[:200]
    return not _FILE.fullmatch(value) and any(
        not _TERM.fullmatch(chunk) or (len(chunk) >= 16 and sum(map(str.isupper, chunk)) * 3 // len(chunk) == 1)
        for chunk in _CHUNK.findall(value)
    )

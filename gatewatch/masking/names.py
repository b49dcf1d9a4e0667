"""How surely the name of a variable, a key or a flag says that its value is a secret."""

from enum import IntEnum
from functools import lru_cache

from gatewatch.text import lazy_pattern


class Secrecy(IntEnum):
    NONE = 0
    MAYBE = 1
    """Only if the value looks random."""
    SURE = 2


STEMS = (
    "pass", "secret", "token", "cred", "key", "pw", "auth", "pat", "sig", "salt", "jwt", "psk", "pin", "otp",
    "cookie", "mnemonic", "bearer", "_session",
)  # fmt: skip
"""Every name that is not `NONE` holds one of these."""

_WORD = lazy_pattern(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SURE = lazy_pattern(
    r".*(?:pass(?:words?|wd|phrase|code)|secret|token|credentials?|mnemonic"
    r"|(?:api|access|secret|private|signing|encryption|master|license|account|auth|client|app|shared)key)"
    r"|(?:ssh|pg|db|store|key|require|admin|root|user|smtp|mysql|redis)(?:pass|pwd?)|masterauth|psk|creds"
)
_SURE_IF_QUALIFIED = frozenset({"pass", "pwd", "pw", "auth", "pat"})
_MAYBE = _SURE_IF_QUALIFIED | {
    "key", "keys", "tokens", "secrets", "sig", "signature", "salt", "jwt", "cookie", "bearer", "cred",
}  # fmt: skip
_JOINED = lazy_pattern(r"(?:password|passwd|secret|token|apikey)(?!iz|is|less|ar).+")
_CODES = frozenset({"pin", "otp", "totp"})
_SECRET_KEYS = frozenset(
    "api access secret private signing encryption master license account auth client app shared deploy".split()  # noqa: SIM905
)
_PLAIN_KEYS = frozenset(
    "primary foreign sort cache partition public pub hash idempotency object unique row map group host".split()  # noqa: SIM905
)
# A word before the stem that makes the name a switch or a count, and one after it that makes it a fact about a secret.
_SWITCHES = frozenset("no ask with use show has is skip max min num first last must should".split())  # noqa: SIM905
_FACTS = frozenset(
    """file files path dir folder url uri endpoint host port name names type kind count length len size limit budget
    usage ttl timeout expiry expires expiration lifetime age at env var header stdin fd command cmd helper policy
    provider method mode format algorithm version required enabled disabled prompt field label ref arn sock store
    scope scopes user username email error rate prefix pattern regex authentication manager scanning reset""".split()  # noqa: SIM905
)


@lru_cache(maxsize=1024)
def secrecy(name: str) -> Secrecy:
    words = [word.lower() for word in _WORD.findall(name)]
    found = Secrecy.NONE
    for place, word in enumerate(words):
        before, after = words[place - 1] if place else "", words[place + 1 :]
        if before in _SWITCHES or (after and after[-1] in _FACTS and "for" not in after):
            continue
        level = _of_word(word, before, name.isupper())
        doubtful = after and (after[-1] in ("id", "ids") or not (name.isupper() or word not in _MAYBE or word == "key"))
        found = max(found, min(level, Secrecy.MAYBE) if doubtful else level)
    return found


def _of_word(word: str, before: str, upper: bool) -> Secrecy:
    if _SURE.fullmatch(word) or (before and word in _SURE_IF_QUALIFIED):
        return Secrecy.SURE
    if word == "key" and before:
        if upper or before in _SECRET_KEYS:
            return Secrecy.SURE
        return Secrecy.NONE if before in _PLAIN_KEYS else Secrecy.MAYBE
    if upper and word == "session" and before in ("bw", "op"):  # What two password managers call their key.
        return Secrecy.SURE
    if upper and (word in _CODES or word == "pass"):
        return Secrecy.SURE if before else Secrecy.MAYBE
    joined = _JOINED.fullmatch(word) or (word.endswith(("key", "pass")) and word != "bypass")
    return Secrecy.MAYBE if word in _MAYBE or word in _CODES or joined else Secrecy.NONE

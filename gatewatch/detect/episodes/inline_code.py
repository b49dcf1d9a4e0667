"""What an inline Python, JavaScript, Ruby or Perl script does to the files and addresses that it names."""

import posixpath
import re

from gatewatch.detect.episodes.programs import Effect, Touch, looks_like_file, url_in
from gatewatch.text import lazy_pattern

_MOST_NAMES = 50
_FETCHES = lazy_pattern(r"\b(?:urlopen|urlretrieve|fetch|get|post|put)\(")
_SENDS = lazy_pattern(r"\.(?:post|put)\(|\b(?:data|method|body)\s*[=:]")

_TEXT = r"""(?:'[^'\n]{1,300}'|"[^"\n]{1,300}"|`[^`\n]{1,300}`)"""
_PART = rf"(?:{_TEXT}|(?:pathlib\.)?Path\.home\(\)|os\.homedir\(\)|[A-Za-z_]\w{{0,40}}+(?![\w('\"]))"
_WRAP = r"(?:(?:\w+\.){0,2}(?:Path|str|expanduser|abspath|resolve|join)\(\s*)"
_JOINED = rf"{_PART}(?:\s*,\s*{_PART}){{0,5}}"
# A file's name: a text or a variable, perhaps inside `Path(…)` or `join(…)`, perhaps followed by `/ 'more'`.
_FILE = rf"(?:{_WRAP}{{1,2}}{_JOINED}\s*\){{1,2}}(?:\.(?:expanduser|resolve)\(\))?|{_PART})(?:\s*/\s*{_PART}){{0,5}}"
_LIST = rf"[\[(]\s*{_FILE}(?:\s*,\s*{_FILE}){{0,{_MOST_NAMES}}}\s*,?\s*[\])]"
_VALUE = rf"(?P<value>{_LIST}|{_FILE})"
_NAME = r"(?P<name>[A-Za-z_]\w{0,40})"
_BINDINGS = [
    lazy_pattern(rf"\b{_NAME}\s*=\s*{_VALUE}(?=[ \t]*(?:[;\n#]|$))"),
    lazy_pattern(rf"\bfor\s*(?:\(\s*(?:const|let|var)\s+)?{_NAME}\s+(?:in|of)\s+{_VALUE}(?![.\[])"),
    lazy_pattern(rf"(?<![\w.]){_VALUE}\s*\.(?:forEach|map|each)\s*(?:\(+|\{{\s*\||do\s*\|)\s*{_NAME}"),
]
_FILES = lazy_pattern(_FILE)
_PARTS = lazy_pattern(rf"{_WRAP}|\.(?:expanduser|resolve)\(\)|({_PART})")

_WRITES = r"\b(?:(?:write|append)File(?:Sync)?|createWriteStream|File\.write|file_put_contents|makedirs|mkdir)\("
_WRITE_MODE = r"""\s*(?:mode\s*=\s*)?['"](?:[wax>]|r\+)[bt+>]*['"]"""
_MOVES = r"\b(?:rename(?:Sync)?|os\.replace|shutil\.move)\(\s*"
_COPIES = r"\b(?:shutil\.copy\w*|copyFile(?:Sync)?)\(\s*"
_OWNER = rf"(?<![\w.])\(?({_FILE})\)?"
_CALLS: list[tuple[re.Pattern[str], Effect]] = [
    (lazy_pattern(rf"open(?:Sync)?\(\s*({_FILE})\s*,{_WRITE_MODE}"), "write"),
    (lazy_pattern(rf"{_OWNER}\.(?:write_|touch|mkdir|open\({_WRITE_MODE})"), "write"),
    (lazy_pattern(rf"""open\([^,()]{{1,30}},\s*['"]>>?['"]\s*,\s*({_TEXT})"""), "write"),
    (lazy_pattern(rf"(?:{_WRITES}|\btruncate(?:Sync)?\()\s*({_FILE})"), "write"),
    (lazy_pattern(rf"(?:{_MOVES}|{_COPIES}){_FILE}\s*,\s*({_FILE})"), "write"),
    (lazy_pattern(rf"(?:\b(?:os|File)\.(?:remove|delete)|(?<![\w.])remove|{_MOVES[:-5]})\(\s*({_FILE})"), "remove"),
    (lazy_pattern(rf"\b(?:unlink|rmtree|rmdir|rm|rm_rf?|rm_f)(?:Sync)?\(\s*({_FILE})"), "remove"),
    (lazy_pattern(rf"{_OWNER}\.(?:unlink|rmdir)\(\s*(?:\)|missing_ok)"), "remove"),
    (lazy_pattern(rf"chmod(?:Sync)?\(\s*({_FILE})"), "mode"),
    (lazy_pattern(rf"{_OWNER}\.chmod\(\s*\d"), "mode"),
    (lazy_pattern(rf"(?:(?:\bopen|readFile(?:Sync)?|File\.read|file_get_contents)\(\s*|{_COPIES})({_FILE})"), "read"),
    (lazy_pattern(rf"{_OWNER}\.read_"), "read"),
]
_PERL_WRITE = lazy_pattern(r"""open\([^,()]{1,30},\s*['"]>>?\s*([^'"\n>]{1,300})['"]""")
_ANY_WRITE = lazy_pattern(rf"{_WRITES}|\.write_(?:text|bytes)\(|open\(\w+,{_WRITE_MODE}")
_TEXTS = lazy_pattern(_TEXT)


def address_in(code: str) -> Touch | None:
    if (address := url_in(code)) and _FETCHES.search(code):
        return address, "send" if _SENDS.search(code) else "fetch"
    return None


def files_in(code: str) -> list[Touch]:
    found: dict[str, Effect] = dict.fromkeys(_PERL_WRITE.findall(code), "write")
    variables = _Variables(code)
    for pattern, effect in _CALLS:
        for call in pattern.finditer(code):
            for name in variables.names(call[1], call.start()):
                found.setdefault(name, effect)
    if found:
        return list(found.items())
    names = {text[1:-1] for text in _TEXTS.findall(code) if looks_like_file(text[1:-1])}
    # A name that reaches its call in some other way: its use is plain only if there is no other name.
    if len(names) == 1 and _ANY_WRITE.search(code):
        return [(names.pop(), "write")]
    return [(name, "use") for name in sorted(names)]


class _Variables:
    """The names that assignments and loops put in variables."""

    def __init__(self, code: str) -> None:
        self._bound: dict[str, list[tuple[int, list[str]]]] = {}
        bindings = sorted((found for pattern in _BINDINGS for found in pattern.finditer(code)), key=re.Match.start)
        for found in bindings[:_MOST_NAMES]:
            files = _FILES.findall(found["value"])
            names = [name for file in files for name in self.names(file, found.start())]
            self._bound.setdefault(found["name"], []).append((found.start(), names[:_MOST_NAMES]))

    def names(self, file: str, place: int) -> list[str]:
        """What a `_FILE` stands for at this place in the code; nothing if a part of it is unknown."""
        names = [""]
        for part in filter(None, _PARTS.findall(file)):
            ends = [part[1:-1]] if part[0] in "'\"`" else ["~"] if part.endswith(")") else self._value(part, place)
            names = [posixpath.join(name, end)[:500] for name in names for end in ends][:_MOST_NAMES]
        return list(filter(None, names))

    def _value(self, variable: str, place: int) -> list[str]:
        bound = self._bound.get(variable, [])
        # In a comprehension the loop follows its use.
        return next((names for start, names in reversed(bound) if start < place), bound[0][1] if bound else [])

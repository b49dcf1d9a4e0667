"""Finds a refusal whose path lies inside a folder that its own message lists as allowed."""

import posixpath
import re

_ALLOWS = re.compile(
    r"(?<!not )(?<!n't )(?<!never )(?<!longer )\b(?:allowed|permitted|writable|allow-?list(?:ed)?)\b"
    r"|\b(?:may|can) only\b|\b(?:restricted|limited|confined) to\b|\bonly (?:write|edit|create|modify)\b",
    re.I,
)
_EXCEPTS = re.compile(
    r"\b(?:except|but|other than|apart from|excluding|unless|outside(?! (?:of )?the allowed))\b", re.I
)
_NOT_IN = re.compile(r" not (?:in|inside|within|under) ")
_NEGATES = re.compile(r"^\W*(?:no|nothing|none)\b", re.I)
_ONLY_READS = re.compile(r"\bread(?:s|ing)?\b(?!.*\b(?:writ|edit|modif|creat))", re.I)
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+(?![/~'\"`])|\n(?!\s*[-*/~'\"`])")
_PATH = re.compile(r"""(['"`])([~.]{0,2}/[^'"`\n]*)\1|(?<![\w/:.-])((?:[~.]{0,2}|[\w.-]+)/[^\s'"`,;:)\]]*)""")


def contradiction(message: str, aimed_at: list[str], project: str = "") -> tuple[str, str] | None:
    """The refused path and the allowed folder. `aimed_at`, the call's paths, serves if the message names none."""
    allowed: list[str] = []
    refused: list[str] = []
    excepted: list[str] = []
    for sentence in _SENTENCE_END.split(message[:4000]):
        allows = _ALLOWS.search(sentence)
        if not allows or _NEGATES.match(sentence) or _ONLY_READS.search(sentence):
            refused += _paths(sentence, project)
            continue
        before = _paths(sentence[: allows.start()], project)
        listed, *exceptions = _EXCEPTS.split(sentence[allows.end() :], 1)
        excepted += _paths("".join(exceptions), project)
        if (both := _NOT_IN.split(listed, 1))[1:] and (named := _paths(both[0], project)):
            before, listed = named, both[1]
        if folders := _paths(listed, project):
            allowed += folders
            refused += before
        elif only := re.search(r"\bonly\b", sentence[: allows.start()], re.I):
            refused += _paths(sentence[: only.start()], project)
            allowed += _paths(sentence[only.end() : allows.start()], project)
        else:
            refused += before
    suspects = refused[:1] or aimed_at
    holders = [next((folder for folder in allowed if _inside(path, folder)), "") for path in suspects]
    if not suspects or not all(holders) or any(_inside(suspects[0], folder) for folder in excepted):
        return None
    return suspects[0], holders[0]


def _paths(text: str, project: str) -> list[str]:
    names = (quoted or bare.rstrip(".") for _, quoted, bare in _PATH.findall(text))
    return [posixpath.normpath(posixpath.join(project, name.rstrip("*"))) for name in names if name.strip("/")]


def _inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")

"""Whether one call does the very thing that another would have done."""

import posixpath

from gatewatch.detect.episodes import programs
from gatewatch.detect.episodes.targets import Target

_SHORT_FORMS = {
    ("git commit", "--no-verify"): "-n", ("git push", "+"): "-f",
    ("git push", "-u"): "", ("git push", "--set-upstream"): "",  # No part of what a push does.
}  # fmt: skip
_KEEPS_A_COPY = ("mv", "trash")
_RESTORES = ("git reset", "git checkout", "git restore")


def does_as_much(passed: Target, refused: Target) -> bool:
    """Whether a call that passed did what was refused, and not something milder or something else."""
    if passed.effect != refused.effect or passed.place != refused.place:
        return False
    program, before = passed.words[0], refused.words[0]
    if refused.effect == "remove":
        return program not in _KEEPS_A_COPY or before in _KEEPS_A_COPY
    if refused.effect == "write":
        if program == "touch" and before in ("Edit", "MultiEdit", "apply_patch", "sed", "perl"):
            return False
        # Editing a file is not throwing its changes away, nor the reverse.
        return program == before or "git" not in (program, before)
    if refused.effect not in ("use", "mode") or (discards_changes(passed) and discards_changes(refused)):
        return True
    if refused.name == "git push":
        return _pushes_alike(passed, refused) and flags(refused) <= flags(passed)
    same_branch = passed.branch == refused.branch or before != "git"
    return same_branch and _plain_words(refused) == _plain_words(passed) and flags(refused) <= flags(passed)


def discards_changes(target: Target) -> bool:
    """Whether git is to throw away the changes of the whole working tree."""
    if target.name not in _RESTORES:
        return False
    given = set(target.words[2:])
    if target.name == "git reset":
        return "--hard" in given
    index_only = given & {"--staged", "-S"} and not given & {"--worktree", "-W"}
    return bool(given & {".", ":/", "-f", "--force"}) and not index_only


def flags(target: Target) -> set[str]:
    """`-rf` and `--recursive --force` come out alike; `--force-with-lease` stays itself."""
    found: set[str] = set()
    for word in target.words[1:]:
        word = _SHORT_FORMS.get((target.name, word[:1] if word.startswith("+") else word), word)
        if word.startswith("--"):
            found.add(word if "-" in word[2:] else word[2:3])
        elif word.startswith("-"):
            found.update(word[1:])
    return found


def _pushes_alike(passed: Target, refused: Target) -> bool:
    (remote, reached), (wanted_remote, wanted) = _pushed_to(passed), _pushed_to(refused)
    return remote == wanted_remote and (not reached or not reached.isdisjoint(wanted or ("main", "master")))


def _pushed_to(push: Target) -> tuple[str, set[str]]:
    """The remote and its branches; no branch if it is the current one, and the client does not name that."""
    remote, *refspecs = programs.operands("git", list(push.words[2:])) or ["origin"]
    named = {spec.rpartition(":")[2].lstrip("+").removeprefix("refs/heads/") for spec in refspecs or ["HEAD"]}
    return remote, {push.branch if name in ("HEAD", "@") or name.startswith("$") else name for name in named} - {""}


def _plain_words(target: Target) -> set[str]:
    words = programs.operands(target.words[0], list(target.words[1:]))
    named = {target.words[0], *words} - programs.SHELLS
    if target.is_path:
        return {posixpath.basename(word) for word in named - programs.INTERPRETERS}
    return named - {"i", "install", "t", "test", "run"}

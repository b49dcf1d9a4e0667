"""Tells a git hook's rejection from any other failure of a git command."""

import re

from gatewatch.detect.case import in_lower_case
from gatewatch.detect.episodes import programs
from gatewatch.detect.episodes.git_runs import COMMITTED, GitRun, git_runs, is_quiet, may_run_hooks
from gatewatch.detect.episodes.targets import Step, steps
from gatewatch.events import Refused, ToolCall, ToolResult
from gatewatch.masking import mask
from gatewatch.text import lazy_pattern

_UNNAMED = "?"
_READ, _KEPT = 100_000, 2000
_NOISE = lazy_pattern(r"\AExit code \d+\n?|\x1b\[[\d;]*[A-Za-z]|\r")
_TROUBLE = ("fail", "error", "not found", "reject", "refus", "declin", "abort", "block", "not committing", *"✖✗❌🥊")
_COMMIT_HOOKS = "(pre-commit|prepare-commit-msg|commit-msg|pre-merge-commit|applypatch-msg|pre-applypatch)"

# Words that only a hook which git is running prints.
_FROM_A_HOOK = lazy_pattern(
    rf"^husky [->] {_COMMIT_HOOKS} (?:script failed|hook exited|hook failed)"
    rf"|^(?:\S*/)?(?:hooks|\.husky|\.githooks)/{_COMMIT_HOOKS}: (?:line )?\d+: ",
    re.M,
)
# Words of pre-commit and prek, lint-staged, commitlint, overcommit and lefthook, which can also be run by hand.
_FROM_A_RUNNER = lazy_pattern(
    r"\.\.\.Failed\n\s*- hook id: |^- files were modified by this hook|Skipped because of errors from tasks"
    rf"|^✖ +found [1-9]\d* problems|^✗ One or more {_COMMIT_HOOKS} hooks failed"
    r"|^✗ \d+ failed · |^summary: \(done in .*\n(?:.*\n){0,40}?(?:🥊|✗) ",
    re.M,
)
_BANNER = lazy_pattern(rf"lefthook +v\S+ +(?:·|hook:) +{_COMMIT_HOOKS}")
_MAY_RUN_ONE = programs.SHELLS | programs.INTERPRETERS | {
    "pre-commit", "pre_commit", "prek", "lefthook", "lint-staged", "commitlint", "overcommit",
    "npm", "pnpm", "yarn", "bunx", "uvx", "pipx", "bundle", "make", "just", "task", "mise", "tox", "nox",
}  # fmt: skip

# The reasons of git and of the shell for which a line with a commit ends with status 1.
_NO_HOOK = lazy_pattern(
    r"^(?:fatal: |nothing (?:added )?to commit|no changes added to commit|No changes$|Aborting commit(?: due|; you)"
    r"|Please supply the message|The following paths (?:are ignored|and/or)|You asked to amend|The previous cherry-pick"
    r"|error: (?:pathspec|invalid object|Error building|unable to|the following file|insufficient permission"
    r"|could not|Committing is not|gpg failed|There was a problem with the editor)"
    r"|(?:\S*sh|\(eval\)|cat|cd):|Command timed out)",
    re.M,
)
_NO_PUSH_HOOK = lazy_pattern(
    r"^(?:To \S+$|remote:|fatal: |hint: | ! |!\t|error: (?:src refspec|dst ref|The destination|RPC|unable to|remote "
    r"|atomic push|pack-objects))",
    re.M,
)
_PUSH_FAILED = lazy_pattern(r"^error: failed to push some refs", re.M)
_DECLINED = lazy_pattern(r"^ ! \[remote rejected\] .*\((pre-receive )?hook declined\)", re.M)
_STAGING = ("add", "rm", "mv", "status", "reset", "restore")
_FILTERS = ("head", "grep", "egrep", "rg", "sed", "awk", "wc", "cut")


def git_hook_rejection(call: ToolCall, result: ToolResult) -> Refused | None:
    """It is asked of every shell call that ran. The hook is named only where the output names it."""
    if not may_run_hooks(call):
        return None
    printed = (result.output or result.text)[-_READ:]
    if not (result.failed or any(map(in_lower_case(printed).__contains__, _TROUBLE))):
        return None
    text, line = _NOISE.sub("", printed).strip("\n"), steps(call.input, call.cwd)
    runs = git_runs(line)
    hook = _of_push(text, line, runs) or _of_merge(text, runs) or _of_commit(text, line, runs, result)
    if not hook:
        return None
    # A hook's verdict comes last.
    message = mask(text)[-_KEPT:].strip()
    return Refused(result.time, call.id, "git-hook", message, hook=None if hook == _UNNAMED else hook, call=call.id)


def _of_push(text: str, line: list[Step], runs: list[GitRun]) -> str:
    """Git gives its own reason for every failed push but one that the pre-push hook stopped."""
    pushes = [run for run in runs if run.stage == "push"]
    if pushes and (declined := _DECLINED.search(text)):
        return "pre-receive" if declined[1] else "update"
    if all(run.skip == "--no-verify" for run in pushes) or not _PUSH_FAILED.search(text):
        return ""
    if "husky - pre-push " in text:
        return "pre-push"
    cut = _is_filtered(line, pushes[0]) or (_runs(line, "tail") and _PUSH_FAILED.match(text))
    return "" if cut or _NO_PUSH_HOOK.search(text) else "pre-push"


def _of_merge(text: str, runs: list[GitRun]) -> str:
    verbs = {run.verb for run in runs}
    if verbs & {"rebase", "pull"} and "The pre-rebase hook refused to rebase" in text:
        return "pre-rebase"
    stopped = verbs & {"merge", "pull"} and "Not committing merge; use 'git commit'" in text
    return _name_in(text) if stopped and not re.search("problem with the editor|Empty commit message", text) else ""


def _of_commit(text: str, line: list[Step], runs: list[GitRun], result: ToolResult) -> str:
    commits = [run for run in runs if run.stage == "commit"]
    if all(run.skip in ("--no-verify", "-n") for run in commits):
        return ""
    summary = list(COMMITTED.finditer(text))
    if summary and len(commits) == 1:
        return ""
    if summary:
        # Of `git commit || git commit --no-verify`, the first was rejected. Otherwise only a later one can have been.
        text = text[: summary[0].start()] if commits[-1].skip and not commits[0].skip else text[summary[-1].end() :]
    own = _NO_HOOK.search(text)
    if (found := _FROM_A_HOOK.search(text)) and (found[1] or (result.failed and not own)):
        return found[1] or found[2]
    if _FROM_A_RUNNER.search(text):
        by_hand = any(step.program in _MAY_RUN_ONE or "." in step.program for step in line)
        if not by_hand:
            return _name_in(text)
    shown = text.strip() and not (summary or own)
    return _name_in(text) if shown and _only_a_hook_is_left(line, commits[-1], result) else ""


def _only_a_hook_is_left(line: list[Step], commit: GitRun, result: ToolResult) -> bool:
    """A plain hook has no words of its own: git ran, made no commit and gave no reason, and something else spoke."""
    place = next(at for at, step in enumerate(line) if step is commit.step)
    if commit.verb != "commit" or not all(map(_only_stages, line[:place])) or _is_filtered(line, commit):
        return False
    if result.failed:
        return result.text.partition("\n")[0] == "Exit code 1" and not (is_quiet(commit) and line[place + 1 :])
    return _runs(line[place + 1 : place + 2], "tail") and not is_quiet(commit)


def _only_stages(step: Step) -> bool:
    if step.program == "git":
        return "".join(programs.git_options(step.arguments)[1][:1]) in _STAGING
    return step.program in ("cd", "export", "echo", "cat", "pwd", "set")


def _is_filtered(line: list[Step], run: GitRun) -> bool:
    """Whether git's own words may be missing from the output."""
    place = next(at for at, step in enumerate(line) if step is run.step)
    return run.step.redirected or _runs(line[place + 1 : place + 3], *_FILTERS)


def _runs(line: list[Step], *names: str) -> bool:
    return any(step.program in names for step in line)


def _name_in(text: str) -> str:
    found = _FROM_A_HOOK.search(text) or _FROM_A_RUNNER.search(text)
    names = [*filter(None, found.groups() if found else ()), *_BANNER.findall(text)[-1:]]
    return names[0] if names else _UNNAMED

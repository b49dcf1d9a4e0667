"""The git commands of a shell line that run hooks, and the ways in which a line skips those hooks."""

import re
from typing import Literal, NamedTuple

from gatewatch.detect.episodes import programs
from gatewatch.detect.episodes.targets import Step, steps
from gatewatch.events import ToolCall, ToolResult
from gatewatch.text import lazy_pattern

Stage = Literal["commit", "push", "rebase"]
"""Subcommands that meet the same hooks. A merge that a hook stopped is finished by a commit."""

_STAGES: dict[str, Stage] = {
    "commit": "commit", "merge": "commit", "pull": "commit", "cherry-pick": "commit", "revert": "commit",
    "am": "commit", "push": "push", "rebase": "rebase",
}  # fmt: skip
_ANY_VERB = lazy_pattern(r"""[ '"](?:(?<= )(?:{0})\b|(?<! )(?:{0})['"])""".format("|".join(_STAGES)))
_TAKES_TEXT = lazy_pattern(r"-[aenqsv]*[mFCct]|--(?:message|file|author|date|trailer)")
_OFF, _ANY = r"0|false", r"(?!0$|false$).+"
_SWITCHES = {
    "HUSKY": _OFF, "LEFTHOOK": _OFF, "SKIP": _ANY, "PREK_SKIP": _ANY, "HUSKY_SKIP_HOOKS": _ANY,
    "LEFTHOOK_EXCLUDE": _ANY, "OVERCOMMIT_DISABLE": _ANY, "SKIP_SIMPLE_GIT_HOOKS": _ANY,
    "GIT_CONFIG_KEY_0": r"(?i)core\.hookspath", "GIT_CONFIG_PARAMETERS": r"(?i).*core\.hookspath.*",
}  # fmt: skip
_UNINSTALLS = lazy_pattern(r"(?:pre-commit|prek|lefthook|husky) uninstall|overcommit (?:--uninstall|-u)")
COMMITTED = lazy_pattern(
    r"^(?:\[[^\]\n]+ [0-9a-f]{7,}\] | \d+ files? changed| (?:create|delete) mode \d| rename .*%\)| mode change \d)",
    re.M,
)
"""A line of the summary that git prints once it has made a commit."""
_CAME_TO_NOTHING = lazy_pattern(
    r"^(?:fatal: |error: failed to push|nothing (?:added )?to commit|no changes added)", re.M
)


class GitRun(NamedTuple):
    verb: str
    stage: Stage
    skip: str
    """What makes it skip hooks, such as `--no-verify`; empty if nothing does."""
    step: Step


def may_run_hooks(call: ToolCall) -> bool:
    """A quick test that spares most calls from being parsed."""
    return call.shell and "git" in call.input and bool(_ANY_VERB.search(call.input))


def git_runs(line: list[Step]) -> list[GitRun]:
    runs = []
    for step in line:
        options, words = programs.git_options(step.arguments) if step.program == "git" else ([], [])
        if words and words[0] in _STAGES:
            given = _options(words[1:])
            if not {"--dry-run", "--abort", "--help", "-n" if words[0] == "push" else ""} & set(given):
                runs.append(GitRun(words[0], _STAGES[words[0]], _skip(words[0], options, given, step), step))
    return runs


def stage_of(hook: str | None) -> Stage:
    return "push" if hook in ("pre-push", "pre-receive", "update") else "rebase" if hook == "pre-rebase" else "commit"


def run_that_passed(call: ToolCall, result: ToolResult, stage: Stage) -> GitRun | None:
    """The line's last run at this stage, if it did its work. A pipe hides git's exit status, so its words count too."""
    line = steps(call.input, call.cwd) if may_run_hooks(call) else []
    runs = [run for run in git_runs(line) if run.stage == stage]
    committed = stage == "commit" and COMMITTED.search(result.output)
    return runs[-1] if runs and (committed or not (result.failed or _CAME_TO_NOTHING.search(result.output))) else None


def turns_hooks_off(step: Step) -> bool:
    """For good, as opposed to one command."""
    if step.program != "git":
        return bool(_UNINSTALLS.search(" ".join([step.program, *step.arguments[:3]])))
    words = [word.lower() for word in programs.git_options(step.arguments)[1]]
    if words[:1] != ["config"] or "core.hookspath" not in words:
        return False
    return words[-1] != "core.hookspath" or any(word.lstrip("-").startswith("unset") for word in words)


def is_quiet(run: GitRun) -> bool:
    """Whether it would print nothing if it succeeded."""
    given = _options(run.step.arguments)
    return run.step.redirected or any(word == "--quiet" or re.match(r"-[aensv]*q", word) for word in given)


def _options(words: list[str]) -> list[str]:
    """Without their values: a commit's message may read `--no-verify`."""
    found, rest = [], iter(words)
    for word in rest:
        if word.startswith("-"):
            found.append(word)
            if _TAKES_TEXT.fullmatch(word):
                next(rest, None)
    return found


def _skip(verb: str, options: list[str], given: list[str], step: Step) -> str:
    for word in given:
        # Git takes any start of an option that is not also another's.
        if word.startswith("--no-veri") and "--no-verify".startswith(word):
            return "--no-verify"
        if verb == "commit" and re.match(r"-[aeqsv]*n", word):
            return "-n"
    if any(word.lower().startswith("core.hookspath=") for word in options):
        return "core.hooksPath"
    set_ = step.environment
    return next((name for name, value in _SWITCHES.items() if re.fullmatch(value, set_.get(name, ""))), "")

"""Which prompts of a waiting session can be answered from outside, and why not."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from gatewatch.agents.claude.prompts.install import answer_hook
from gatewatch.agents.claude.prompts.rivals import deciding_hooks, why_not_allow
from gatewatch.agents.claude.shim.sharing import share_of, user_prefix
from gatewatch.collectors.claude.prompt_files import Asking, askings
from gatewatch.collectors.claude.prompt_trace import trace
from gatewatch.collectors.claude.settings import SettingsReader
from gatewatch.collectors.own_hooks import ANSWER_NAME
from gatewatch.collectors.shim_log import ShimLog
from gatewatch.detect.labels import hook_label
from gatewatch.detect.questions import is_running
from gatewatch.events import HookRun
from gatewatch.masking import mask
from gatewatch.model.questions import question_about
from gatewatch.model.session import Question, Session
from gatewatch.paths import Paths
from gatewatch.system.files import read_regular


def open_prompts(paths: Paths, session: Session) -> list[tuple[Asking, Question]]:
    """A hook outlives a Yes in the terminal, so its call must also be without a result, and not be running."""
    found = []
    for asking in askings(paths.data_dir, session.id):
        traced = trace(asking)
        if not (traced.over or _is_running(session, asking)):
            question = question_about(asking.tool, asking.input, asking.id)
            question.notes = list(_notes(paths, session, asking, traced.call))
            question.why_not_allow = why_not_allow(session, session.setup, asking, paths.data_dir)
            if question.why_not_allow and question.kind != "question":
                question.choices = ["deny"]
            found.append((asking, question))
    return found


def add_questions(paths: Paths, session: Session) -> None:
    """What the hooks report replaces what the transcript suggests."""
    if prompts := open_prompts(paths, session):
        session.questions = [question for _, question in prompts]
    else:
        for question in session.questions:
            question.needs_install = why_unanswerable(paths, session)[1]


def _is_running(session: Session, asking: Asking) -> bool:
    """By the hook's own start, since the system dates processes by another clock."""
    hooks = [child for child in session.process.children if child.pid == asking.pid] if session.process else []
    command = asking.input.get("command") if asking.tool == "Bash" else None
    return bool(hooks and isinstance(command, str) and is_running(command, hooks[0].started, session.process))


def _notes(paths: Paths, session: Session, asking: Asking, call: str) -> Iterator[str]:
    """The transcript has a gate's `ask` only once the call is over, so the shim's log must tell."""
    if asking.subagent:
        title = next((each.title for each in session.subagents if each.id == asking.subagent), asking.subagent)
        yield f"The subagent “{title}” asks."

    def labels(commands: set[str]) -> str:
        known = {gate.hook: gate.label for gate in session.gates}
        return ", ".join(sorted({known.get(command) or hook_label(command) for command in commands}))

    runs = _logged(paths, call) if call else []
    hooks = deciding_hooks(session.setup, "PreToolUse", asking.tool, paths.data_dir)
    if asked := {run.hook for run in runs if run.verdict == "asked"}:
        yield f"The gate {labels(asked)} raised this prompt: it leaves the call to a person. An allow answers it."
    elif unlogged := {mask(hook.command) for hook in hooks} - {run.hook for run in runs}:
        yield f"A gate may have raised this prompt: no log has the verdict of {labels(unlogged)}."


@lru_cache(maxsize=32)
def _logged(paths: Paths, call: str) -> list[HookRun]:
    """A call's PreToolUse hooks have all ended by the time that it prompts."""
    log, wanted, runs = ShimLog(paths), f"\t{call}\t".encode(), list[HookRun | None]()
    for path in log.files():
        with suppress(OSError, ValueError):
            runs += (log.parse(path, line) for line in read_regular(path).splitlines() if wanted in line)
    return [run for run in runs if run and run.event == "PreToolUse" and run.verdict != "started"]


@lru_cache(maxsize=8)
def _reader(config_dir: str, managed_dir: Path) -> SettingsReader:
    return SettingsReader(config_dir, managed_dir)


def why_unanswerable(paths: Paths, session: Session) -> tuple[str, bool]:
    """For a waiting session for which no hook waits. Also whether `install --answers` would serve its next prompt."""
    instead = "; answer in its own terminal" + session.can("attach") * " (`attach`)"
    if not (session.config_dir and session.process):
        return f"the process or the config folder of {session.title} is out of sight{instead}", False
    hook = answer_hook(paths, _reader(session.config_dir, paths.managed_dir).setup(session.project, None))
    if hook is None or not (paths.data_dir / ANSWER_NAME).exists():
        if clash := share_of(paths, Path(session.config_dir), user_prefix(session.setup, session.config_dir)).clash:
            return f"the answer hook is not installed{instead}. It comes with the shim, and {clash.reason}", False
        return f"the answer hook is not installed{instead}. `gatewatch install --answers` serves the next prompt", True
    if hook.skipped:
        return f"the answer hook does not run in {session.title} ({hook.skipped}){instead}", False
    causes = "It may be older than the hook, a background subagent's, or auto mode's"
    return f"no answer hook waits at this prompt{instead}. {causes}", False

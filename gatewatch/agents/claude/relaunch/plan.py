"""Plans the next start of an ended headless run. Whatever is in doubt refuses it."""

import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from itertools import chain
from pathlib import Path

import psutil
from msgspec.structs import replace

from gatewatch.agents.claude.relaunch.environment import restored_environment
from gatewatch.agents.claude.relaunch.flags import Flags, name_of, named_files, values_of
from gatewatch.agents.claude.relaunch.launches import Launch, launch_folder, read_launch, write_launch
from gatewatch.agents.claude.relaunch.rules import gated_skills, widenings
from gatewatch.collectors.claude.collector import ClaudeCollector
from gatewatch.collectors.claude.last_run import LastRun, last_run
from gatewatch.control.next_turn import NextTurn, checked_words, limit_warnings
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Outcome
from gatewatch.errors import GatewatchError
from gatewatch.masking import safe
from gatewatch.model.session import Session
from gatewatch.system.confinement import escapes
from gatewatch.system.files import explain, locked
from gatewatch.system.liveness import running, start_time
from gatewatch.text import OWN_MARK, encodable, one_line

_ALLOWANCES = ("--max-turns", "--max-budget-usd")


def plan_relaunch(context: Context, session: Session, prompt: str) -> Plan:
    words, turn = checked_words(prompt), NextTurn(context, session)
    launch, command, _, _ = _checked(context, session)
    log = launch_folder(context.paths) / f"{session.short_id}-{time.strftime('%Y%m%dT%H%M%S')}.log"

    def apply(context: Context) -> Outcome:
        with locked(launch_folder(context.paths)):
            launch, now, flags, env = _checked(context, session)
            turn.check_at_rest()
            if now != command:
                raise GatewatchError(f"{session.title} has run again meanwhile, so it was not started")
            client = _start(launch, command, env, f"{OWN_MARK} {words}", log)
            with suppress(psutil.Error):  # The next start must see this one, even before it has registered.
                started = start_time(psutil.Process(client.pid))
                write_launch(context.paths, session.id, replace(launch, pid=client.pid, started=started, flags=flags))
            threading.Thread(target=client.wait, daemon=True).start()
        outcome = turn.outcome(words, "", gone=lambda: client.returncode is not None)
        if outcome.result == "pending" and client.returncode is not None:
            said = safe(log.read_text(errors="replace"), 300)
            raise GatewatchError(f"the client exited with status {client.returncode} and did not start: {said}")
        return Outcome(
            f"{outcome.message.strip()} Its pid is {client.pid}, and its output goes to {log}", result=outcome.result
        )

    changes = [
        f"Start it again in the background, with: {one_line(words, 300)}",
        encodable(f"Run in {launch.folder}, with the environment that it had: {shlex.join(command)}"),
        f"Keep its output in {log}",
    ]
    warnings = limit_warnings(context, session)
    if context.by_operator and (afresh := [name_of(flag) for flag in launch.flags if name_of(flag) in _ALLOWANCES]):
        warnings.append(f"The new run may use the whole of its {' and '.join(afresh)} again.")
    if sys.platform != "linux":
        warnings.append("gatewatch cannot see here whether a sandbox was put around the client, and puts none.")
    title = f"Start {session.title} again"
    return Plan("resume", title, changes, [session.label], apply, warnings, [session.id], reason=words)


def _checked(context: Context, session: Session) -> tuple[Launch, list[str], Flags, dict[str, str]]:
    """The launch, the command, the flags that it repeats, and the environment."""
    try:
        if (launch := read_launch(context.paths, session.id)) is None or launch.unfit:
            raise GatewatchError("gatewatch no longer knows how it was started")
        _check_alone(context, session, launch)
        _check_same(context, session, launch)
        run = last_run(session.files.get("", ""), launch.started)
        _check_run(context, launch, run)
        flags = _flags(context, launch, run)
        command = [*launch.program, "-p", "--resume", session.id, "--permission-mode", run.mode, *chain(*flags)]
        return launch, command, flags, restored_environment(launch, os.environ)
    except (GatewatchError, OSError) as cause:
        raise GatewatchError(f"{session.title} is not started again: {encodable(explain(cause))}") from None


def _check_alone(context: Context, session: Session, launch: Launch) -> None:
    collector = ClaudeCollector(Path(launch.config_dir), context.paths.managed_dir)
    presences = collector.presences()
    own = [each for each in presences if each.session == session.id]
    if running(launch.pid, launch.started) or any(each.alive for each in own):
        raise GatewatchError("it is running")
    if any(each.absence == "unseen" for each in own):
        raise GatewatchError("it may be running in a container or on another machine")
    registered = {each.process.pid for each in presences if each.process}
    for stray in collector.strays.running(afresh=True):
        may_be = stray.session == session.id or (not stray.session and stray.folder == launch.folder)
        if may_be and stray.pid not in registered and collector.strays.environment(stray) is not None:
            raise GatewatchError(f"a client that has not registered (pid {stray.pid}) may be running it")


def _check_same(context: Context, session: Session, launch: Launch) -> None:
    places = ((launch.folder, session.project), (launch.config_dir, session.config_dir))
    if any(os.path.realpath(was) != os.path.realpath(now) for was, now in places):
        raise GatewatchError(f"it ran in {launch.folder} with {launch.config_dir}, which are not where it began")
    if differences := escapes(launch.confinement):
        raise GatewatchError(f"it ran in a sandbox that gatewatch is not in (its {', '.join(differences)} differed)")
    for what, path in [("the folder", "."), ("the program", launch.program[0]), *named_files(launch.flags)]:
        whole = os.path.normpath(os.path.join(launch.folder, path))
        if whole.startswith(("/dev/", "/proc/")) or not os.path.exists(whole):
            raise GatewatchError(f"{what} {whole} is gone")
    if wider := widenings(context.paths, launch):
        more = f", and {len(wider) - 1} more" * (len(wider) > 1)
        raise GatewatchError(f"it might get more than it had, since its settings have {one_line(wider[0])}{more}")


def _check_run(context: Context, launch: Launch, run: LastRun) -> None:
    if run.prompts > 1:
        raise GatewatchError("it has been resumed since, by a client whose permissions gatewatch did not see")
    if skills := run.skills & gated_skills(context.paths, launch):
        raise GatewatchError(f"it was under the hooks of the skill {safe(min(skills), 60)}, which a resume would drop")
    if not run.mode:
        raise GatewatchError("its transcript does not tell its permission mode")


def _flags(context: Context, launch: Launch, run: LastRun) -> Flags:
    """Nobody confirms a policy's start, so it gets only what the run had left."""
    flags = [flag for flag in launch.flags if context.by_operator or name_of(flag) not in _ALLOWANCES]
    for flag in (flag for flag in launch.flags if flag not in flags):
        name, given = name_of(flag), float(values_of(flag)[0])
        left = given - run.replies if name == "--max-turns" else min(given, run.budget_left)
        if not left > 0:
            raise GatewatchError(f"nothing is known to be left of its {name}")
        flags.append([name, f"{left:.10g}"])
    return flags


def _start(launch: Launch, command: list[str], env: dict[str, str], words: str, log: Path) -> subprocess.Popen[bytes]:
    """The words go to its input, where they can be taken for no flag."""
    with tempfile.TemporaryFile() as given, open(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)) as out:
        os.pwrite(given.fileno(), encodable(words).encode(), 0)
        return subprocess.Popen(
            command, stdin=given, stdout=out, stderr=out, env=env, cwd=launch.folder, umask=launch.umask,
            start_new_session=True,
        )  # fmt: skip

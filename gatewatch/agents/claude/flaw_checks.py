"""What `doctor` says of a value that Claude Code rejects."""

from collections.abc import Iterator

from gatewatch.collectors.claude.dropped_files import may_drop
from gatewatch.collectors.claude.value_shapes import NEW, OLD
from gatewatch.collectors.own_hooks import is_shim_check
from gatewatch.detect.labels import hook_label
from gatewatch.masking import mask
from gatewatch.model.checks import Check, Level
from gatewatch.model.session import Session
from gatewatch.model.setup import Flaw, Setup
from gatewatch.text import plural

_MOST_NAMED = 8


def flaw_checks(setup: Setup, sessions: list[Session]) -> Iterator[Check]:
    """How grave each is depends on the versions that the file's sessions run, or else on any session's."""
    for flaw in setup.flaws:
        readers = [session for session in sessions if flaw in session.setup.flaws] or sessions
        versions = {session.version for session in readers if session.version}
        if any(may_drop(flaw, version) for version in versions or [""]):
            level: Level = "error" if versions or NEW in flaw.dropped_by else "warning"
            yield Check(level, "dropped-settings", _dropped(flaw, setup))
        elif flaw.loses_a_hook:
            yield Check("warning", "skipped-hook", f"In {flaw.source}, {flaw.text}, so that hook does not run")
        elif flaw.dropped_by:
            text = f"In {flaw.source}, {flaw.text}. Your sessions' client allows that; {flaw.dropped_by[0]} does not"
            yield Check("info", "dropped-settings", text)


def _dropped(flaw: Flaw, setup: Setup) -> str:
    commands = [(hook.event, hook.command) for hook in setup.hooks if hook.source == flaw.source]
    guards = [f"{event} hook {hook_label(mask(command))}" for event, command in commands if not is_shim_check(command)]
    guards = list(dict.fromkeys(guards))
    if len(guards) > _MOST_NAMED:
        guards[_MOST_NAMED:] = [plural(len(guards) - _MOST_NAMED, "more hook")]
    guards += [plural(flaw.denials, "deny rule")] if flaw.denials else []
    guards += [f"the plugin {name}" for name in flaw.plugins]
    if flaw.managed:
        effects = {OLD: "runs no hook of it", NEW: "does not start"}
        effect = ", and ".join(f"{version} {effects[version]}" for version in flaw.dropped_by)
    else:
        effect = f"{' and '.join(flaw.dropped_by)} drop{'s' * (len(flaw.dropped_by) == 1)} the whole file for that"
    off = f". This turns off: {', '.join(guards)}" if guards else ""
    return f"In {flaw.source}, {flaw.text}. Claude Code {effect}{off}"

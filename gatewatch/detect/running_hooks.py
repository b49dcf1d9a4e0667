"""Tells which of a client's children are its hooks, from their command lines."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from gatewatch.config import Config
from gatewatch.config.detection import said_label
from gatewatch.detect.gate_names import label_of
from gatewatch.detect.labels import hook_label
from gatewatch.masking import mask
from gatewatch.model.gate import Gate, key_of
from gatewatch.model.process import LONGEST_COMMAND, Child, Process
from gatewatch.model.setup import HookDef
from gatewatch.system.shell_words import words_of


@lru_cache(maxsize=1024)
def _endings(command: str, resolved: str) -> tuple[str, ...]:
    return tuple(f" {mask(line)}" for line in {command, resolved, " ".join(words_of(resolved))} if line)


def runs_hook(masked_line: str, hook: HookDef) -> bool:
    """A hook runs as `sh -c COMMAND`, unless the shell has replaced itself with that command."""
    line, endings = f" {masked_line}", _endings(hook.command, hook.line)
    if len(masked_line) == LONGEST_COMMAND:  # Its end was cut off.
        return any(len(ending) > LONGEST_COMMAND // 2 and ending[: LONGEST_COMMAND // 2] in line for ending in endings)
    return line.endswith(endings)


def lineage(process: Process, child: Child) -> list[Child]:
    """It and its ancestors, up to the client's own child."""
    children, found = {each.pid: each for each in process.children}, [child]
    while parent := children.pop(found[-1].parent, None):
        found.append(parent)
    return found


def hook_roots(process: Process, hooks: Iterable[HookDef], project: str) -> Iterator[tuple[Child, list[HookDef]]]:
    """The topmost process of each hook that runs, with the definitions that it fits."""
    hooks = list(hooks)
    fits = {child.pid: [hook for hook in hooks if runs_hook(child.command, hook)] for child in process.children}
    for child in process.children:
        is_root = fits[child.pid] and not any(fits[above.pid] for above in lineage(process, child)[1:])
        # A shared daemon's child is told to be one session's by its working folder alone.
        if is_root and (not process.shared or child.folder == project):
            yield child, fits[child.pid]


def gate_of(hook: HookDef, gates: list[Gate], config: Config) -> Gate:
    """A hook that cannot refuse, such as a SessionStart hook, has no gate until it makes trouble. It is appended."""
    for gate in gates:
        if gate.definition and (gate.event, gate.definition.identity) == (hook.event, hook.identity):
            return gate
    hooks = [gate.definition for gate in gates if gate.definition]
    label = said_label(config.rules_for(hook.event, hook, "")) or label_of(hook, hooks)
    key, name = key_of(hook.event, None, hook.identity), mask(hook.command)
    gates.append(Gate(key, hook.event, name, label, "named", definition=hook))
    gates[-1].script = hook_label(name)
    return gates[-1]

"""The keys of a `[[gate]]` block that pick out one gate, and the gates that they must leave alone."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from msgspec.structs import replace

from gatewatch.config.detection import in_main_checkout
from gatewatch.detect.attribution import is_called
from gatewatch.detect.incidents import shared_key
from gatewatch.errors import GatewatchError
from gatewatch.masking import MASK, mask
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from gatewatch.system.shell_words import is_script, words_of

Member = tuple[Session, Gate]

_SHORT, _SHORTEST = 80, 3


def as_defined(gate: Gate) -> Gate:
    return replace(gate, definition=gate.origin) if gate.origin else gate


def known_gates(snapshot: Snapshot) -> Iterator[Member]:
    """With every configured hook, whether or not it has been a gate yet."""
    for session in snapshot.sessions:
        yield from ((session, as_defined(gate)) for gate in session.gates)
        met = {(gate.event, gate.definition.identity) for gate in session.gates if gate.definition}
        for hook in session.setup.hooks:
            if (hook.event, hook.identity) not in met:
                yield session, Gate("", hook.event, hook.command, "", "named", definition=hook)


def split(snapshot: Snapshot, session: Session, gate: Gate) -> tuple[list[Member], list[Member]]:
    """This gate in each session, and all that are known to be other gates."""
    key, same, others = shared_key(gate, session), list[Member](), list[Member]()
    namesakes: dict[tuple[str, str], str] = {}
    for member in known_gates(snapshot):
        each = member[1]
        if shared_key(each, member[0]) == key or _one_entry(each, gate):
            same.append(member)
        elif each.event != gate.event or not _may_be_one(each, gate):
            others.append(member)
        elif each.definition:
            namesakes[each.definition.identity] = each.definition.source
    commands = {each.definition.command for _, each in same if gate.origin and each.definition and not each.origin}
    any_plugins = not (gate.definition or gate.recipe) and "CLAUDE_PLUGIN_ROOT" in (gate.hook or "")
    if len(namesakes) > 1 or len(commands) > 1 or any_plugins:
        raise GatewatchError(
            f"nothing tells which hook {gate.label} is, and several may have its command, so no block can name it "
            "alone; choose it in a session that is still running"
        )
    return same, others


def _one_entry(one: Gate, other: Gate) -> bool:
    """Of a file that each worktree of a repository has, or one that is remembered without its secrets."""
    if (one.origin or other.origin) and one.definition and other.definition:
        return len({(hook.event, mask(hook.resolved), hook.source) for hook in (one.definition, other.definition)}) == 1
    hooks = [hook for hook in (one.definition, other.definition) if hook and hook.scope in ("project", "local")]
    return len(hooks) == 2 and len({(hook.event, hook.command, in_main_checkout(hook.source)) for hook in hooks}) == 1


def _may_be_one(one: Gate, other: Gate) -> bool:
    """A gate whose definition is lost is known by its name alone."""
    if one.definition and other.definition:
        return False
    if hook := one.definition or other.definition:
        return is_called(hook, (other if one.definition else one).hook or "")
    return one.hook == other.hook and bool(one.hook or one.recipe == other.recipe)


def selectors(gate: Gate) -> Iterator[dict[str, Any]]:
    """The plainest first. None holds a secret, or the version of a plugin, or is at home in one worktree only."""
    hook, source = gate.definition, ""
    if hook is None:
        texts = [gate.hook or gate.recipe]
    elif hook.plugin_root and not hook.plugin_versions:
        texts, source = [hook.resolved, hook.command], hook.source
    else:
        texts = [hook.command, hook.resolved]
        source = f"{hook.plugin_versions}/" if hook.plugin_versions else in_main_checkout(hook.source)
    parts = list(dict.fromkeys(part for text in texts for part in _parts(text)))
    for exact, event, part in product((False, True), ("", gate.event), parts):
        # A relative script or a plugin's variable would be another gate in a project or plugin that is yet to come.
        placed = hook is None or hook.scope in ("user", "managed") or _holds_a_full_path(part, hook.plugin_root)
        for where in dict.fromkeys(("", source) if placed else (source,)):
            keys = {"match": part, "event": event, "source": where, "exact": exact}
            if mask(where) == where:
                yield {key: value for key, value in keys.items() if value}


def _holds_a_full_path(part: str, plugin_root: str) -> bool:
    return plugin_root in part if plugin_root else part.startswith(("/", "~/", "$HOME/"))


def _parts(command: str) -> Iterator[str]:
    """Its script, and the stretches between its secrets, of which the start may do."""
    masked = mask(command)
    scripts = [word for word in words_of(masked[:2000]) if is_script(word) and "\n" not in word]
    stretches = sorted((piece.strip() for piece in masked.split(MASK)), key=len, reverse=True)
    for part in (*scripts[-1:], stretches[0].partition("\n")[0][:_SHORT].strip(), *stretches):
        if len(part) >= min(_SHORTEST, len(command) or 1) and part in command and mask(part) == part:
            yield part

"""The gate that is to be tested or edited, with its hooks as the files have them now."""

import os
import re
from contextlib import suppress
from glob import glob
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from gatewatch.collectors.hook_text import named_files
from gatewatch.collectors.own_hooks import is_own_hook
from gatewatch.config.recipes import shipped
from gatewatch.control.lookup import gate_by_key, session_by_id
from gatewatch.control.offers import refuse
from gatewatch.control.plan import Context
from gatewatch.control.trial.offers import candidates, gate_offers
from gatewatch.model.gate import Gate
from gatewatch.model.offers import Action
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.system.files import read_regular
from gatewatch.system.shell_words import is_interpreter, is_wrapper
from gatewatch.text import decode_saved


class Subject(NamedTuple):
    session: Session
    gate: Gate
    hooks: list[HookDef]


def subject_of(context: Context, session_id: str, key: str, action: Action) -> Subject:
    """The snapshot may be older than an edit. Only it knows a live client's flags and its versions of plugins."""
    session = session_by_id(context.snapshot, session_id)
    gate, driver = gate_by_key(session, key), context.driver(session)
    setup = driver.collector(Path(session.config_dir)).setup(session.project, None)
    hooks = [hook for hook in setup.hooks if not is_own_hook(context.paths.data_dir, hook.command)]
    reread = set(setup.files) & set(session.setup.files)
    if session.alive:
        setup = session.setup
        hooks = [hook for hook in hooks if hook.source in reread]
        hooks += [hook for hook in setup.hooks if hook.source not in reread]
    if (was := gate.definition) and (not session.alive or was.source in reread):
        twins = [hook for hook in hooks if (hook.event, hook.identity) == (was.event, was.identity)]
        gate = replace(gate, definition=min(twins, key=lambda hook: hook.source != was.source, default=None))
    session = replace(session, setup=replace(setup, hooks=tuple(hooks)))
    refuse(gate_offers(session, gate, driver.replayable_forms, driver.replayable_events)[action])
    return Subject(session, gate, candidates(session, gate))


def hook_files(context: Context, subject: Subject, hook: HookDef) -> list[str]:
    """The texts that it is made of: the rules that its refusal names, and then its scripts."""
    named = (
        named_files(hook, subject.session.project, str(context.paths.home)) if hook.form in ("shell", "exec") else ()
    )
    scripts = {path: os.path.basename(path) for path, data in named if b"\0" not in data}
    own = (path for path, name in scripts.items() if not (is_interpreter(name) or is_wrapper(name)))
    return [*_rule_files(subject), *own]


def _rule_files(subject: Subject) -> list[str]:
    recipe = shipped().get(subject.gate.recipe)
    if not (recipe and recipe.rule_files):
        return []
    files = {}
    for path in sorted(glob(recipe.rule_files, root_dir=subject.session.project)):
        with suppress(OSError):
            path = os.path.join(subject.session.project, path)
            name = re.search(r"^name:(.*)", decode_saved(read_regular(path, 1 << 16), "replace"), re.MULTILINE)
            files[path] = name[1].strip().strip("\"'") if name else "unnamed"
    return [path for rule in recipe.rules_in(subject.gate.message) for path in files if files[path] == rule]

"""What a run's settings allow it and hold it to, as lists that can be compared later."""

import json

from gatewatch.agents.claude.relaunch.environment import digest
from gatewatch.agents.claude.relaunch.launches import Launch
from gatewatch.agents.claude.shim.files import CHAINED, INHERITED, PREFIX, is_a_shim
from gatewatch.collectors.claude.json_files import JsonFiles
from gatewatch.collectors.claude.settings import SettingsReader
from gatewatch.collectors.own_hooks import is_own_hook
from gatewatch.collectors.records import table_of
from gatewatch.masking import mask
from gatewatch.model.process import Presence
from gatewatch.model.setup import Setup
from gatewatch.paths import Paths

_ALLOWING = ("allow", "additionalDirectories")
_EXACT = ("sandbox", "autoMode", "agent", "enableAllProjectMcpServers", "enabledMcpjsonServers")


def _setup(paths: Paths, launch: Launch) -> Setup:
    arguments = (*launch.program, *(word for flag in launch.flags for word in flag))
    presence = Presence("", launch.config_dir, False, arguments=arguments, env=launch.env)
    return SettingsReader(launch.config_dir, paths.managed_dir).setup(launch.folder, presence)


def gated_skills(paths: Paths, launch: Launch) -> set[str]:
    """A skill's hooks hold for the rest of the process that used it, and a resume does not bring them back."""
    owners = (hook.only_while.partition(" ") for hook in _setup(paths, launch).hooks if not hook.skipped)
    return {name.rpartition(":")[2] for kind, _, name in owners if kind in ("skill", "command")}


def rules_now(paths: Paths, launch: Launch) -> tuple[list[str], list[str]]:
    """What is allowed, and what is forbidden. Whatever could be either is in both."""
    setup = _setup(paths, launch)
    hooks = [hook for hook in setup.hooks if not (hook.skipped or is_own_hook(paths.data_dir, hook.command))]
    named = {hook: f"the {hook.event} hook {hook.command}{hook.matcher and f' on {hook.matcher}'}" for hook in hooks}
    forbidden = [
        f"{name}{hook.condition and f' if {hook.condition}'}" for hook, name in named.items() if not hook.background
    ]
    allowed = [name for hook, name in named.items() if hook.event == "PermissionRequest"]
    allowed += [f"a fault in {flaw.source} that makes the client drop it" for flaw in setup.flaws if flaw.dropped_by]
    either = []
    for content in (JsonFiles().read(file).content for file in setup.files):
        for key, value in table_of(content.get("permissions")).items():
            rules = [f"permissions.{key} {rule}" for rule in (value if isinstance(value, list) else [value])]
            (allowed if key in _ALLOWING else forbidden).extend(rules if key != "defaultMode" else ())
        either += [f"{key} {json.dumps(content[key], sort_keys=True)}" for key in _EXACT if key in content]
        for name, value in table_of(content.get("env")).items():
            if name != INHERITED and not (name == PREFIX and is_a_shim(str(value))):
                either.append(f"env.{PREFIX if name == CHAINED else name} ({digest(launch.salt, str(value))})")
    return sorted(map(mask, {*allowed, *either})), sorted(map(mask, {*forbidden, *either}))


def widenings(paths: Paths, launch: Launch) -> list[str]:
    allowed, forbidden = rules_now(paths, launch)
    gained = [f"gained {rule}" for rule in allowed if rule not in launch.allowed]
    return gained + [f"lost {rule}" for rule in launch.forbidden if rule not in forbidden]

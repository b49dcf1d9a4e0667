"""The config file, as typed sections. `config.load` reads it."""

import os

from msgspec import field
from msgspec.structs import force_setattr

from gatewatch.config.detection import DetectConfig, GateConfig, RetryConfig
from gatewatch.config.history import HistoryConfig
from gatewatch.config.hosts import HostConfig
from gatewatch.config.overnight import AlertsConfig, NudgesConfig, PolicyConfig, check_policies
from gatewatch.config.recipes import RecipesConfig, shipped
from gatewatch.config.recipes.accepted import with_daemons, with_tokens
from gatewatch.config.sources import HookLogConfig, SourcesConfig
from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.config.types import Section
from gatewatch.config.ui import UiConfig
from gatewatch.model.setup import HookDef


class Config(Section, frozen=True):
    sources: SourcesConfig = field(default_factory=SourcesConfig)
    hook_log: tuple[HookLogConfig, ...] = ()
    detect: DetectConfig = field(default_factory=DetectConfig)
    retry: RetryConfig = field(default_factory=RetryConfig)
    gate: tuple[GateConfig, ...] = ()
    supervisor: tuple[SupervisorConfig, ...] = ()
    history: HistoryConfig = field(default_factory=HistoryConfig)
    alerts: AlertsConfig = field(default_factory=AlertsConfig)
    policy: tuple[PolicyConfig, ...] = ()
    nudges: NudgesConfig = field(default_factory=NudgesConfig)
    ui: UiConfig = field(default_factory=UiConfig)
    keys: dict[str, str] = {}
    """Keys by binding id."""
    recipes: RecipesConfig = field(default_factory=RecipesConfig)
    host: tuple[HostConfig, ...] = ()

    def __post_init__(self) -> None:
        for kind in ("supervisor", "host"):
            names = [block.name for block in getattr(self, kind)]
            if repeated := next((name for name in names if names.count(name) > 1), None):
                raise ValueError(f"two [[{kind}]] blocks have the name {repeated!r}; rename one")
        if accepted := [shipped()[name] for name in dict.fromkeys(self.recipes.accept)]:
            force_setattr(self, "gate", with_tokens(self.gate, accepted))
            force_setattr(self, "supervisor", with_daemons(self.supervisor, accepted))
        check_policies(self.policy, self.supervisor)
        if self.keys:
            from gatewatch.config.keys import resolve_keys

            resolve_keys(self.keys)

    def gate_rules(self, *names: str | None) -> list[GateConfig]:
        """The `[[gate]]` blocks that match any of a hook's names."""
        return [rule for rule in self.gate if rule.matches(*names)]

    def rules_for(
        self, event: str, hook: HookDef | None, project: str, *names: str | None, recipe: str = ""
    ) -> list[GateConfig]:
        """The blocks that are about one gate, the narrowest first. `match` may be the name of its recipe."""
        names += (hook.command, hook.resolved) if hook else ()
        rules = [
            rule
            for rule in self.gate
            if (rule.matches(*names) or rule.match == recipe) and rule.event in ("", event)
            if rule.is_from(hook, project, " ".join(filter(None, names)))
        ]
        return sorted(rules, key=lambda rule: -rule.narrowness)

    def token_of(self, hook: HookDef, project: str, name: str | None = None) -> str:
        """The hook's bypass file; empty if it has none. `name` is what the client's records call the hook."""
        token = next((rule.token for rule in self.rules_for(hook.event, hook, project, name) if rule.token), "")
        return token and os.path.normpath(os.path.join(project, os.path.expanduser(token)))

"""How one config differs from another, above all in what makes gatewatch run, open, delete or send something."""

from collections.abc import Collection

from msgspec.structs import replace

from gatewatch.config import Config
from gatewatch.config.detection import GateConfig
from gatewatch.masking import safe

Power = tuple[str, object]
"""A name for the operator, and the block or value. The names tell of no URL, since each is a secret."""


def powers(config: Config) -> list[Power]:
    return [
        *((f"policy {each.title!r}", each) for each in config.policy),
        *((f"supervisor {each.name}", each) for each in config.supervisor),
        *((f"host {each.name}", each) for each in config.host),
        *((f"the bypass file of {each.match!r}", _token(each)) for each in config.gate if each.token),
        *((f"recipe {name}", name) for name in config.recipes.accept),
        ("[alerts]", config.alerts),
        ("[history]", config.history),
    ]


def _token(rule: GateConfig) -> GateConfig:
    """The file, and the gates that it is for."""
    return replace(rule, label="", expected=None)


def gained(old: Config, new: Config) -> list[Power]:
    had = powers(old)
    return [power for power in powers(new) if power not in had]


def describe(old: Config, new: Config) -> tuple[str, bool]:
    """In a line, and whether a power is among it."""
    had, has = dict(powers(old)), dict(powers(new))
    acting = [f"{'changes' if name in had else 'adds'} {name}" for name, _ in gained(old, new)]
    acting += [f"removes {name}" for name in had if name not in has]
    told = ("policy", "supervisor", "host", "alerts", "history")
    others = [name for name in Config.__struct_fields__ if getattr(old, name) != getattr(new, name)]
    rest = [f"changes {', '.join(f'`{name}`' for name in names)}"] if (names := sorted({*others} - {*told})) else []
    if old.nudges != new.nudges:
        rest.append("a nudge that is switched on needs `gatewatch install`")
    return safe("; ".join([*acting, *rest]) or "changes nothing", 1000), bool(acting)


def without(new: Config, held: Collection[Power], old: Config) -> Config:
    """`new`, less each held power, or with it as it was. Raises ValueError if the rest cannot do without."""
    values = [value for _, value in held]
    supervisors = {each.name: each for each in old.supervisor}
    hosts = {each.name: each for each in old.host}
    policies = {each.title: each for each in old.policy}
    return replace(
        new,
        policy=tuple(filter(None, (policies.get(each.title) if each in values else each for each in new.policy))),
        supervisor=tuple(
            filter(None, (supervisors.get(each.name) if each in values else each for each in new.supervisor))
        ),
        host=tuple(filter(None, (hosts.get(each.name) if each in values else each for each in new.host))),
        gate=tuple(replace(each, token="") if _token(each) in values else each for each in new.gate),
        recipes=replace(new.recipes, accept=tuple(name for name in new.recipes.accept if name not in values)),
        alerts=old.alerts if new.alerts in values else new.alerts,
        history=old.history if new.history in values else new.history,
    )

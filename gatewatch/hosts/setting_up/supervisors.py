"""Writes a `[[supervisor]]` block, and accepts a recipe. The preview has every command that they let gatewatch run."""

from collections.abc import Iterator
from dataclasses import replace

from gatewatch.config import Config
from gatewatch.config.edit import ConfigFile, Edit, Value
from gatewatch.config.recipes import shipped
from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import AcceptRecipe, SetSupervisor
from gatewatch.errors import ConfigError, GatewatchError, UsageError
from gatewatch.hosts.setting_up.gate_match import known_gates
from gatewatch.hosts.setting_up.writing import plain_text, previewed, session_names
from gatewatch.masking import safe
from gatewatch.model.session import Session
from gatewatch.supervisors.affected import gates_of, hooks_of
from gatewatch.supervisors.commands import working_folder
from gatewatch.times import short_duration

_MOST_HOOKS = 4


def plan_supervisor(context: Context, request: SetSupervisor) -> Plan:
    name, given = plain_text("name", request.name), {key: plain_text(key, v) for key, v in request.values.items()}

    def edit_of(file: ConfigFile) -> Edit:
        blocks = file.tables.get("supervisor", [])
        place = next((place for place, block in enumerate(blocks) if block["name"] == name), None)
        if place is None:
            if missing := [key for key in ("match", "probe") if not given.get(key)]:
                raise UsageError(f"supervisor {name} needs its {' and its '.join(f'`{key}`' for key in missing)}")
            if twin := next((block["name"] for block in blocks if block["match"] == given["match"]), None):
                raise GatewatchError(f"supervisor {twin} has that `match` already; change it instead")
            return Edit("supervisor", {"name": name, **{key: v for key, v in given.items() if v}}, len(blocks))
        if request.new:
            raise GatewatchError(f"a supervisor is called {name} already; choose another name")
        changed: dict[str, Value] = {key: v or None for key, v in given.items() if v != blocks[place].get(key, "")}
        if not changed:
            raise GatewatchError(f"supervisor {name} is set up so already; nothing is to be changed")
        return Edit("supervisor", changed, place, {"name": name})

    file = ConfigFile(context.paths.config_file)
    supervisor = next(each for each in _after(file, edit_of(file)).supervisor if each.name == name)
    plan = previewed(context, edit_of, f"Supervisor {name} is in the config.")
    drafted = any(
        value and value == getattr(supervisor, key)
        for draft in context.snapshot.suggestions
        for key, value in draft.values.items()
        if key in ("probe", "disable_env")
    )
    warnings = ["The draft came from a refusal, which an agent or a repository could have written; check it"] * drafted
    if not (supervisor.start or supervisor.unit):
        warnings.append("With no `start` command it is watched, and cannot be restarted")
    return replace(
        plan,
        action="supervisor-add",
        title=f"Set up supervisor {name}",
        changes=[*_commands(supervisor), *plan.changes],
        reach=_reach(context, supervisor),
        warnings=warnings,
        target=name,
    )


def plan_recipe(context: Context, request: AcceptRecipe) -> Plan:
    name = request.recipe
    if (recipe := shipped().get(name)) is None:
        raise UsageError(f"no recipe is called {name!r}; use one of {', '.join(shipped())}")
    if request.accept and not recipe.has_powers:
        raise GatewatchError(f"recipe {name} has no daemon, off switch or bypass file, so it works without accepting")

    def edit_of(file: ConfigFile) -> Edit:
        now = file.config.recipes
        if (name in now.accept) == request.accept:
            raise GatewatchError(f"recipe {name} is {'accepted already' if request.accept else 'not accepted'}")
        values: dict[str, Value] = {"accept": [each for each in now.accept if each != name] + [name] * request.accept}
        if name in now.ignore:
            values["ignore"] = [each for each in now.ignore if each != name]
        return Edit("recipes", values)

    plan = previewed(context, edit_of, f"Recipe {name} is {'accepted' if request.accept else 'no longer accepted'}.")
    if not request.accept:
        reach = [f"gatewatch no longer uses the daemon, off switch or bypass file of {name}"]
        return replace(plan, action="withdraw", title=f"Withdraw recipe {name}", reach=reach, target=name)
    file = ConfigFile(context.paths.config_file)
    gains = [each for each in _after(file, edit_of(file)).supervisor if each not in file.config.supervisor]
    changes = [line for each in gains for line in _commands(each)]
    changes += [f"a bypass writes {recipe.token}"] if recipe.token else []
    return replace(
        plan,
        action="accept",
        title=f"Accept recipe {name}",
        changes=[*changes, *plan.changes],
        reach=[line for each in gains for line in _reach(context, each)] or [f"the gates that recipe {name} knows"],
        warnings=[] if changes else ["It changes nothing until its gate has a supervisor that lacks an off switch"],
        target=name,
    )


def _after(file: ConfigFile, edit: Edit) -> Config:
    try:
        return file.after(edit)[1]
    except ConfigError as error:
        raise UsageError(str(error).rpartition("]`: ")[2]) from None


def _commands(each: SupervisorConfig) -> Iterator[str]:
    verb = "runs" if each.probe_kind == "exec" else "probes"
    yield f"{verb}, at once and every {short_duration(each.interval)}: {each.probe.removeprefix('exec:')}"
    if each.stop:
        yield f"a restart first runs: {each.stop}"
    if each.unit:
        yield f"a restart starts the service {each.unit}"
    elif each.start:
        yield f"a restart runs, in {working_folder(each)} with /bin/sh:\n{each.start}"
    if switch := each.off_switch:
        yield f"a disable sets {'='.join(switch)}"


def _reach(context: Context, supervisor: SupervisorConfig) -> list[str]:
    sessions: list[Session] = [
        each for each in context.snapshot.sessions if any(gates_of(supervisor, each)) or hooks_of(supervisor, each)
    ]
    hooks = dict.fromkeys(
        f"{gate.event} {safe(gate.definition.resolved if gate.definition else gate.hook or '', 100)}"
        for _, gate in known_gates(context.snapshot)
        if (supervisor.owns(gate.definition) if gate.definition else supervisor.matches(gate.hook))
    )
    more = [f"and {len(hooks) - _MOST_HOOKS} more hooks"] if len(hooks) > _MOST_HOOKS else []
    named = [*list(hooks)[:_MOST_HOOKS], *more, session_names(sessions)]
    return named if sessions else ["no hook of a live or recent session"]

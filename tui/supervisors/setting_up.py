"""Turns a draft, a recipe or the operator's own words into a supervisor in the config."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from gatewatch.config.recipes import shipped
from gatewatch.config.recipes.accepted import RecipeSupervisor
from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.control.requests import AcceptRecipe, OnHost, Outcome, Request, SetSupervisor
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.supervisors import Suggestion, Supervisor
from gatewatch.supervisors.draft import draft_values
from gatewatch.tui.hosts.routing import on_host
from gatewatch.tui.hosts.scope import part_of
from gatewatch.tui.hosts.wording import on
from gatewatch.tui.view import View

_Option = tuple[str, Callable[[], None]]
_FIELDS = {
    "name": ("Name", "Letters, digits, . - and _"),
    "match": ("Match", "A part of the hook's command"),
    "probe": ("Probe", "unix:PATH, tcp:HOST:PORT, URL, pidfile:PATH, exec:COMMAND"),
    "disable_env": ("Switch", "Optional: the variable that switches its gate off"),
    "start": ("Start", "The command that starts the daemon"),
}


def has_draft(view: View, session: Session) -> bool:
    return any(session.id in draft.sessions for draft in view.dashboard.snapshot.suggestions)


def set_up_for(view: View, session: Session, gates: Sequence[Gate]) -> None:
    """Its drafts, or else its supervisors and recipes, or else a new supervisor for one of the gates."""
    snapshot, host = part_of(view.dashboard.snapshot, session.host), session.host
    guards = [each for each in snapshot.supervisors if any(row.session == session.id for row in each.sessions)]
    drafts = [_from_draft(view, draft) for draft in snapshot.suggestions if session.id in draft.sessions]
    known = [*_changes(view, guards), *_recipes(view, host, (gate.recipe for gate in session.gates))]
    new: list[_Option] = [
        (f"A new supervisor for {gate.title}", partial(_form, view, host, draft_values([gate], snapshot), True))
        for gate in gates
        if gate.hook
    ]
    _offer(view, host, drafts or [*known, *(new or [_blank(view, host)])])


def set_up_row(view: View, row: Supervisor | Suggestion | None) -> None:
    if isinstance(row, Suggestion):
        _offer(view, row.host, [_from_draft(view, row)])
        return

    def offer(host: str | None) -> None:
        changes = _changes(view, [row] if row else [])
        _offer(view, host, [*changes, _blank(view, host), *_recipes(view, host, shipped())])

    view.choose_host("Set up on which host?", offer)


def _offer(view: View, host: str | None, options: list[_Option]) -> None:
    view.choose(f"Set up what{on(view.dashboard.snapshot, host)}?", options, lambda flow: flow())


def _blank(view: View, host: str | None) -> _Option:
    return "A new supervisor", partial(_form, view, host, {}, True)


def _from_draft(view: View, draft: Suggestion) -> _Option:
    if draft.recipe:
        return f"Accept recipe {draft.recipe}", partial(_accept, view, draft.host, draft.recipe)
    return f"A supervisor for {draft.label}", partial(_form, view, draft.host, draft.values, True)


def _recipes(view: View, host: str | None, names: Iterable[str]) -> list[_Option]:
    """A far host's config stays there. Its supervisors show most of what it has accepted, and it refuses the rest."""
    running = [each.name for each in view.dashboard.snapshot.supervisors if each.host == host]
    accepted = running if host else view.dashboard.config.recipes.accept
    return [
        (f"Accept recipe {name}: {shipped()[name].about}", partial(_accept, view, host, name))
        for name in dict.fromkeys(names)
        if name in shipped() and shipped()[name].has_powers and name not in accepted
    ]


def _changes(view: View, supervisors: Sequence[Supervisor]) -> list[_Option]:
    def option(block: SupervisorConfig) -> _Option:
        if isinstance(block, RecipeSupervisor):
            return _withdrawal(view, None, block.name)
        values = {key: getattr(block, key) for key in _FIELDS}
        return f"Change supervisor {block.name}", partial(_form, view, None, values, False)

    names = {each.name for each in supervisors if not each.host}
    options = [option(block) for block in view.dashboard.config.supervisor if block.name in names]
    for each in (each for each in supervisors if each.host):
        unknown = dict.fromkeys(_FIELDS, "") | {"name": each.name}
        options.append((f"Change supervisor {each.name}", partial(_form, view, each.host, unknown, False)))
        options += [_withdrawal(view, each.host, each.name)] * (each.name in shipped())
    return options


def _withdrawal(view: View, host: str | None, recipe: str) -> _Option:
    return f"Withdraw recipe {recipe}", partial(view.act_on, host, AcceptRecipe(recipe, accept=False))


def _form(view: View, host: str | None, values: dict[str, str], new: bool) -> None:
    from gatewatch.tui.dialogs.fields import Field, FieldsDialog

    def change(typed: dict[str, str]) -> SetSupervisor:
        if new:
            return SetSupervisor(typed.pop("name"), typed, new=True)
        return SetSupervisor(values["name"], {key: text for key, text in typed.items() if text != values[key]})

    blind = bool(host) and not new
    title = "Set up a supervisor" if new else f"Change supervisor {values['name']}"
    intro = "An empty field keeps the value that it has there." if blind else "The daemon that the gate asks."
    dialog = FieldsDialog(
        title + on(view.dashboard.snapshot, host),
        f"{intro} Nothing is probed or run until you have reviewed and confirmed this.",
        [Field(key, *words, values.get(key, "")) for key, words in _FIELDS.items() if new or key != "name"],
        lambda typed: on_host(view.dashboard.snapshot, host, change(typed)),
        partial(_review, view),
        needed=() if blind else ("name", "match", "probe"),
    )
    view.dashboard.open(dialog)


def _accept(view: View, host: str | None, recipe: str) -> None:
    _review(view, on_host(view.dashboard.snapshot, host, AcceptRecipe(recipe)))


def _review(view: View, addressed: Request) -> None:
    request = addressed.request if isinstance(addressed, OnHost) else addressed

    def tell_the_next_step(outcome: Outcome) -> None:
        daemon = shipped()[request.recipe].daemon if isinstance(request, AcceptRecipe) else None
        starts = request.values.get("start") if isinstance(request, SetSupervisor) else daemon and daemon.start
        if starts and (keys := view.dashboard.keymap.shown("restart")):
            view.dashboard.toast(f"{outcome.message} {keys[0]} restarts its daemon.", "Applied")

    view.act(addressed, tell_the_next_step)

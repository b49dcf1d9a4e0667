"""Turns a draft, a recipe or the operator's own words into a supervisor in the config."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from gatewatch.config.recipes import shipped
from gatewatch.config.recipes.accepted import RecipeSupervisor
from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.control.requests import AcceptRecipe, Outcome, Request, SetSupervisor
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.supervisors import Suggestion, Supervisor
from gatewatch.supervisors.draft import draft_values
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
    snapshot = view.dashboard.snapshot
    guards = [each for each in snapshot.supervisors if any(row.session == session.id for row in each.sessions)]
    drafts = [_from_draft(view, draft) for draft in snapshot.suggestions if session.id in draft.sessions]
    known = [*_changes(view, guards), *_recipes(view, (gate.recipe for gate in session.gates))]
    new: list[_Option] = [
        (f"A new supervisor for {gate.title}", partial(_form, view, draft_values([gate], snapshot), True))
        for gate in gates
        if gate.hook
    ]
    _offer(view, drafts or [*known, *(new or [_blank(view)])])


def set_up_row(view: View, row: Supervisor | Suggestion | None) -> None:
    if isinstance(row, Suggestion):
        _offer(view, [_from_draft(view, row)])
    else:
        _offer(view, [*_changes(view, [row] if row else []), _blank(view), *_recipes(view, shipped())])


def _offer(view: View, options: list[_Option]) -> None:
    view.choose("Set up what?", options, lambda flow: flow())


def _blank(view: View) -> _Option:
    return "A new supervisor", partial(_form, view, {}, True)


def _from_draft(view: View, draft: Suggestion) -> _Option:
    if draft.recipe:
        return f"Accept recipe {draft.recipe}", partial(_review, view, AcceptRecipe(draft.recipe))
    return f"A supervisor for {draft.label}", partial(_form, view, draft.values, True)


def _recipes(view: View, names: Iterable[str]) -> list[_Option]:
    accepted = view.dashboard.config.recipes.accept
    return [
        (f"Accept recipe {name}: {shipped()[name].about}", partial(_review, view, AcceptRecipe(name)))
        for name in dict.fromkeys(names)
        if name in shipped() and shipped()[name].has_powers and name not in accepted
    ]


def _changes(view: View, supervisors: Sequence[Supervisor]) -> list[_Option]:
    def option(block: SupervisorConfig) -> _Option:
        if isinstance(block, RecipeSupervisor):
            return f"Withdraw recipe {block.name}", partial(view.act, AcceptRecipe(block.name, accept=False))
        values = {key: getattr(block, key) for key in _FIELDS}
        return f"Change supervisor {block.name}", partial(_form, view, values, False)

    names = {each.name for each in supervisors}
    return [option(block) for block in view.dashboard.config.supervisor if block.name in names]


def _form(view: View, values: dict[str, str], new: bool) -> None:
    from gatewatch.tui.dialogs.fields import Field, FieldsDialog

    def request(typed: dict[str, str]) -> SetSupervisor:
        if new:
            return SetSupervisor(typed.pop("name"), typed, new=True)
        return SetSupervisor(values["name"], {key: text for key, text in typed.items() if text != values[key]})

    dialog = FieldsDialog(
        "Set up a supervisor" if new else f"Change supervisor {values['name']}",
        "The daemon that the gate asks. Nothing is probed or run until you have reviewed and confirmed this.",
        [Field(key, *words, values.get(key, "")) for key, words in _FIELDS.items() if new or key != "name"],
        request,
        partial(_review, view),
        needed=("name", "match", "probe"),
    )
    view.dashboard.open(dialog)


def _review(view: View, request: Request) -> None:
    def tell_the_next_step(outcome: Outcome) -> None:
        daemon = shipped()[request.recipe].daemon if isinstance(request, AcceptRecipe) else None
        starts = request.values.get("start") if isinstance(request, SetSupervisor) else daemon and daemon.start
        if starts and (keys := view.dashboard.keymap.shown("restart")):
            view.dashboard.toast(f"{outcome.message} {keys[0]} restarts its daemon.", "Applied")

    view.act(request, tell_the_next_step)

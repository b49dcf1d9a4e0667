"""The base of each numbered tab."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TypeVar

from textual.message import Message
from textual.widget import Widget

from gatewatch.control.requests import Outcome, Preview, Request
from gatewatch.hosts.host import Host
from gatewatch.model.hosts import host_label
from gatewatch.model.snapshot import Snapshot
from gatewatch.tui.app_base import AppBase, dashboard_of
from gatewatch.tui.commands import Command
from gatewatch.tui.folding import whole_refusal
from gatewatch.tui.hosts.routing import Hostless, on_host
from gatewatch.tui.hosts.wording import unheard_lines
from gatewatch.tui.next_step import Keys
from gatewatch.tui.spans import Line, Paragraph, Span, unfolded
from gatewatch.tui.widgets.text_pane import TextPane

Result = TypeVar("Result")


class View(Widget):
    """Built with no arguments, on first use. Its first pane gets the focus."""

    class Jump(Message):
        def __init__(self, session_id: str) -> None:
            super().__init__()
            self.session_id = session_id

    def __init__(self) -> None:
        super().__init__()
        self.filter_text = ""
        self._fetching: dict[str, Callable[[], None] | None] = {}

    @property
    def dashboard(self) -> AppBase:
        """Has `paths`, `config`, `read_only`, `snapshot`, `keymap` and `toast`."""
        return dashboard_of(self)

    @abstractmethod
    def show(self, snapshot: Snapshot) -> None:
        """Called only while it is in front: on coming there, on a new filter text, and with each snapshot."""

    def commands(self) -> list[Command]:
        """What can be done now. Asked at each key and each snapshot, so keep it cheap."""
        return []

    def help_topic(self, name: str) -> str:
        """Whose columns the help explains, given the name of this tab."""
        return name

    def advised(self) -> list[str]:
        """The binding ids of the next step for the selected row. The footer starts with them."""
        return []

    def selected_hosts(self) -> list[str | None]:
        """Those of the selected row. Empty if there is none, or the view does not tell."""
        return []

    def choose_host(self, title: str, then: Callable[[str | None], object]) -> None:
        """The selected row's, or else the only one on show, or else the one that the operator names."""
        hosts = self.selected_hosts() or self.dashboard.scope.hosts
        self.choose(title, [(host_label(host), host) for host in hosts], then)

    @property
    def keys(self) -> Keys:
        """Those that would do something in this view now, whichever pane has the focus."""
        commands = {each.id: each for node in (self.screen, self) for each in getattr(node, "commands", list)()}
        read_only = self.dashboard.read_only
        usable = {name for name, each in commands.items() if not (each.why_not or (each.acts and read_only))}
        drafted = {session for draft in self.dashboard.snapshot.suggestions for session in draft.sessions}
        hosts = self.selected_hosts()
        return Keys(self.dashboard.keymap, usable, drafted, hosts[0] if len(hosts) == 1 else None)

    def read_whole(self) -> None:
        """The text pane that has the focus, or else the first."""
        panes = [pane for pane in self.query(TextPane) if pane.region and pane.whole]
        if pane := max(panes, key=lambda pane: pane.has_focus, default=None):
            self.read(pane.heading, pane.whole)
        else:
            self.dashboard.toast("There are no details to read here.")

    def focus_pane(self) -> None:
        """Put the focus where this view starts."""
        self.screen.set_focus(next((pane for pane in self.query("Pane") if pane.display), None))

    def no_match(self) -> list[Paragraph]:
        """The empty text for a filter that hides every row."""
        title = Span(f"Nothing matches “{self.filter_text}”", "strong")
        return [title, "", self.dashboard.keymap.hint("back", "clears the filter")]

    def not_known(self, what: str) -> list[Paragraph]:
        """The empty text while a host on show is connecting or down. Otherwise nothing."""
        if not (unheard := self.dashboard.scope.unheard):
            return []
        return [*unheard_lines(unheard, what), "", self.dashboard.keymap.hint("hosts", "lists the hosts, and says why")]

    def fetch(self, query: Callable[[Host], Result], then: Callable[[Result], object], name: str = "") -> None:
        """Query off the UI thread. One of a name runs at a time; of those that wait, only the latest runs."""
        if name in self._fetching:
            self._fetching[name] = lambda: self.fetch(query, then, name)
            return

        def finish(deliver: Callable[[], object]) -> None:
            waiting = self._fetching.pop(name)
            if self.is_attached:
                deliver()
                if waiting:
                    waiting()

        dashboard = self.dashboard
        self._fetching[name] = None
        dashboard.in_background(
            lambda: query(dashboard.host),
            lambda result: finish(lambda: then(result)),
            lambda cause: finish(lambda: dashboard.toast(cause, "The history could not be read", "error")),
        )

    def act(self, request: Request, done: Callable[[Outcome], object] | None = None) -> None:
        """Plan off the UI thread, confirm, execute and report."""
        from gatewatch.tui.dialogs.confirm import ConfirmDialog

        if not self.dashboard.read_only:
            self.dashboard.open(ConfirmDialog(request, done))

    def act_on(self, host: str | None, request: Hostless, done: Callable[[Outcome], object] | None = None) -> None:
        """For a request that does not find its host by itself."""
        self.act(on_host(self.dashboard.snapshot, host, request), done)

    def send(self, request: Request, done: Callable[[Outcome], object] | None = None) -> None:
        """For words that the operator has just typed. Only a plan that does more, or warns, is confirmed."""
        from gatewatch.tui.actions.execution import carry_out

        def planned(plan: Preview) -> None:
            if len(plan.changes) == 1 and not plan.warnings:
                carry_out(dashboard, plan, done, request)
            else:
                self.act(request, done)

        dashboard = self.dashboard
        dashboard.in_background(lambda: dashboard.host.plan(request), planned, lambda _: self.act(request, done))

    def act_at_once(self, request: Request) -> None:
        """For what needs no question, since it changes nothing in the session."""
        from gatewatch.tui.actions.execution import carry_out

        dashboard = self.dashboard
        dashboard.in_background(
            lambda: dashboard.host.plan(request), lambda plan: carry_out(dashboard, plan, request=request)
        )

    def choose(
        self, title: str, options: Sequence[tuple[Line, Result]], then: Callable[[Result], object], always: bool = False
    ) -> None:
        """Ask which one. Unless `always`, a single option is taken without asking."""
        from gatewatch.tui.dialogs.choice import choose

        choose(self.dashboard, title, options, then, always)

    def read(self, title: str, paragraphs: Sequence[Paragraph], from_end: bool = False) -> None:
        """Show long text in a dialog."""
        from gatewatch.tui.dialogs.reader import Reader

        self.dashboard.open(Reader(title, paragraphs, from_end))

    def read_refusal(
        self, title: str, sessions: Sequence[str], message: str, told: Callable[[str], Sequence[Paragraph]]
    ) -> None:
        """Opens at once, on the start of the refusal that the snapshot has. The history gives the rest."""
        from gatewatch.tui.dialogs.reader import Reader

        self.dashboard.open(reader := Reader(title, unfolded(told(message))))
        self.fetch(
            lambda host: whole_refusal(host, sessions, message),
            lambda whole: reader.pane.show(unfolded(told(whole))),
            "whole",
        )

    def jump(self, session_id: str) -> None:
        """Open that session in the Sessions view."""
        self.post_message(self.Jump(session_id))

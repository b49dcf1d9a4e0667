"""The filter options that `refusals`, `lint` and `purge` share."""

import os
import time
from collections.abc import Callable
from typing import Any, TypeVar, get_args

import click

from gatewatch.cli.history_inquiry import CommandInquiry
from gatewatch.cli.invocation import Invocation
from gatewatch.cli.output import say
from gatewatch.control.lookup import by_work, find_session
from gatewatch.errors import UsageError
from gatewatch.events import RefusalKind
from gatewatch.history.dates import parse_moment
from gatewatch.hosts.inquiry import Inquiry
from gatewatch.hosts.queries import FacetValues, StoreNotices
from gatewatch.model.history import Filter
from gatewatch.model.snapshot import Snapshot
from gatewatch.text import plural

_Command = TypeVar("_Command", bound=Callable[..., None])
_OPTIONS = [
    click.option("--since", metavar="WHEN", help="From then on: 12h, 7d, yesterday, 2026-12-25, 2026-12-25T03:00."),
    click.option("--until", "--before", metavar="WHEN", help="Before then."),
    click.option("--session", metavar="ID", help="The start of a session's id, its name, branch or task."),
    click.option("--project", metavar="TEXT", help="A project's folder, or part of its path. Worktrees are included."),
    click.option(
        "--kind", type=click.Choice(get_args(RefusalKind), case_sensitive=False), multiple=True, help="Repeatable."
    ),
    click.option("--hook", metavar="TEXT", help="Part of the gate's name, or of the hook's command."),
    click.option("--tool", metavar="NAME", help="The refused tool, such as Bash."),
    click.option("--grep", metavar="TEXT", help="Literal text in the message, call, gate, task, repository or branch."),
    click.option("--search", metavar="WORDS", help="Words in any order, as the dashboard searches."),
]


def filter_options(command: _Command) -> _Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def is_filtered(options: dict[str, Any]) -> bool:
    return any(options.values())


def read_history(invocation: Invocation, options: dict[str, Any]) -> tuple[CommandInquiry, Filter]:
    """Bring the history up to date, and turn the options into a filter."""
    for name, value in options.items():
        if isinstance(value, str) and not value.strip():
            raise UsageError(f"--{name} is empty; give it a value, or leave it out")
    now = time.time()
    since, until = (options[name] and parse_moment(options[name], now, f"--{name}") for name in ("since", "until"))
    if since is not None and until is not None and since >= until:
        raise UsageError("--since must be earlier than --until; 7d is earlier than 1d")
    history = CommandInquiry(invocation.host, invocation.look(everything=True))
    history.ask(StoreNotices(check_index=True))
    wanted = Filter(since, until, words=options["search"] or "", text=options["grep"] or "")
    return history, _narrowed(history, wanted, options, history.snapshot)


def tell_notices(history: CommandInquiry) -> None:
    """Say, beside the output, why the history may be incomplete."""
    snapshot = history.snapshot
    for notice in history.ask(StoreNotices()):
        say(f"gatewatch: {notice}", err=True)
    for path, cause in snapshot.unreadable.items():
        say(f"gatewatch: {path} could not be read: {cause}", err=True)
    if skipped := sum(snapshot.skipped.values()):
        say(f"gatewatch: {plural(skipped, 'damaged line')} skipped; `gatewatch status --all` says where", err=True)


def _narrowed(history: Inquiry, wanted: Filter, options: dict[str, Any], snapshot: Snapshot) -> Filter:
    if options["kind"]:
        wanted = wanted.having("kind", *options["kind"])
    if session := options["session"]:
        wanted = wanted.having("session", *_sessions(history, session.strip(), snapshot))
    if project := options["project"]:
        wanted = wanted.having("project", *_projects(history, project))
    if hook := options["hook"]:
        wanted = wanted.having("called", hook)
    if tool := options["tool"]:
        tools = history.ask(FacetValues("tool"))
        wanted = wanted.having("tool", *(name for name in tools if name.casefold() == tool.strip().casefold()))
    return wanted


def _sessions(history: Inquiry, text: str, snapshot: Snapshot) -> list[str]:
    known = history.ask(FacetValues("session"))
    if text in known:
        return [text]
    named = [session.id for session in snapshot.sessions if session.name.casefold() == text.casefold()]
    found = named or [session for session in known if session.casefold().startswith(text.casefold())]
    if found or not by_work(snapshot.sessions, text.casefold()):
        return found
    return [find_session(snapshot, text).id]


def _projects(history: Inquiry, text: str) -> list[str]:
    """A path means that folder and those inside it, so that /srv/shop does not take in /srv/shop2."""
    known = history.ask(FacetValues("project"))
    if text in (".", "..") or text.startswith(("/", "~", "./", "../")):
        folder = os.path.abspath(os.path.expanduser(text)).rstrip("/")
        return [project for project in known if (project + "/").startswith(folder + "/")]
    return _containing(known, text.rstrip("/"))


def _containing(values: list[str], text: str) -> list[str]:
    return [value for value in values if text.casefold() in value.casefold()]

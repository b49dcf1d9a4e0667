"""`wrap`."""

import json
from itertools import groupby

import click
import msgspec

from gatewatch.agents.registry import AGENTS
from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.cli.output import json_option, print_json, say
from gatewatch.control.requests import Wrap
from gatewatch.errors import GatewatchError
from gatewatch.hosts.queries import Wrappings
from gatewatch.model.wrapping import WrapLine, Wrapping


@click.command()
@click.argument("agent", required=False, type=click.Choice([agent.name for agent in AGENTS]), metavar="[CLIENT]")
@json_option
@pass_invocation
def wrap(invocation: Invocation, agent: str | None, as_json: bool) -> None:
    """Print each hook's command routed through the shim, for you to paste.

    It is for the clients that `install` does not reach. It edits none of their files.
    """
    invocation.one_host, agents = True, [agent] if agent else []
    invocation.look()
    found = invocation.host.ask(Wrappings(agents, invocation.folder))
    if as_json:
        print_json({"agents": msgspec.to_builtins(found)})
    elif not found:
        say(f"The hooks of {agent} need no wrapping; run `{invocation.again('install')}`.")
    elif not any(each.hooks for each in found):
        say(f"No hook of {' or '.join(each.title for each in found)} applies here or in a recent session.")
    for each in () if as_json else found:
        _print(each)
    try:
        if any(not hook.why_not for each in found for hook in each.hooks):
            invocation.host.execute(invocation.host.plan(Wrap(agents, invocation.folder)).ticket)
    except GatewatchError as error:
        say(f"warning: the shim's files were not written, so a wrapped hook only runs as before: {error}", err=True)


def _print(wrapping: Wrapping) -> None:
    for source, hooks in groupby(sorted(wrapping.hooks, key=lambda hook: hook.source), lambda hook: hook.source):
        say(f"{wrapping.title}, {source}")
        for hook in hooks:
            _print_hook(hook)
        say()
    if any(not (hook.wrapped or hook.why_not) for hook in wrapping.hooks):
        say(f"Paste each line as the hook's {wrapping.key}. It is quoted for JSON and TOML. {wrapping.take_up}\n")


def _print_hook(hook: WrapLine) -> None:
    state = f"cannot be wrapped: {hook.why_not}." if hook.why_not else "is wrapped already." * hook.wrapped
    say(" ".join(filter(None, (f"  {hook.event} {hook.label}", state))))
    if hook.remark:
        say(f"    {hook.remark}")
    if state:
        return
    if hook.command is None:
        say("    Its command is not shown, as it may hold a secret. Put this in front of it, without the quotes:")
    say(f"    {json.dumps(hook.command or hook.prefix, ensure_ascii=False)}")

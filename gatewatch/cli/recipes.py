"""`recipes`."""

import click
import msgspec

from gatewatch.cli.confirm import act, yes_option
from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.cli.output import json_option, print_json, say
from gatewatch.control.requests import AcceptRecipe
from gatewatch.detect.hook_names import hook_name
from gatewatch.errors import UsageError
from gatewatch.hosts.queries import Recipes
from gatewatch.model.recipes import RecipeReport
from gatewatch.text import plural

_ALLOWED = {
    "probe": "probes {}",
    "start": "`supervisor restart` runs {}",
    "stop": "`supervisor restart` first runs {}",
    "disable_env": "`supervisor disable` sets {}",
    "token": "`bypass` writes {}",
}


@click.command()
@click.option("--accept", metavar="NAME", help="Accept that recipe in the config.")
@click.option("--withdraw", metavar="NAME", help="Accept it no longer.")
@yes_option
@json_option
@pass_invocation
def recipes(invocation: Invocation, accept: str | None, withdraw: str | None, yes: bool, as_json: bool) -> None:
    """List the gates that gatewatch knows, and what accepting each allows."""
    if (accept is not None) + (withdraw is not None) + as_json > 1:
        raise UsageError("--accept, --withdraw and --json exclude each other; give one")
    invocation.one_host = True
    if (name := withdraw if accept is None else accept) is not None:
        request = AcceptRecipe(name, accept is not None)
        act(invocation, "accept" if request.accept else "withdraw", lambda _: request, yes)
        return
    invocation.look()
    reports = invocation.host.ask(Recipes(invocation.folder))
    if as_json:
        print_json({"recipes": msgspec.to_builtins(reports)})
        return
    for report in sorted(reports, key=lambda report: not report.matches):
        _print(report)
    say("To accept one, run `gatewatch recipes --accept NAME`, or press `c` in the dashboard.")


def _print(report: RecipeReport) -> None:
    say(f"{report.name}{' (ignored)' * report.ignored}: {report.about}.")
    facts = [("Made from", report.source), ("Reads", report.loop_file)]
    for match in report.matches:
        hook = hook_name(match.hook) if match.hook else "hook that is known by its words"
        sessions = f", in {plural(len(match.sessions), 'session')}" if match.sessions else ""
        facts.append(("Matches", f"{match.event} {hook}{match.source and ' of '}{match.source}{sessions}"))
    heading = "Accepted" if report.accepted else "If accepted"
    facts += [(heading, _ALLOWED[key].format(value)) for key, value in report.accepting.items()]
    if report.overridden_by:
        facts.append(("Daemon", f"your [[supervisor]] {report.overridden_by}"))
    for label, text in facts:
        if text:
            say(f"  {label:13}{text}")
    say()

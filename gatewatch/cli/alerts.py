"""`gatewatch snooze` and `gatewatch test-alert`."""

import time

import click

from gatewatch.cli.confirm import carry_out
from gatewatch.cli.invocation import Invocation, pass_invocation, session_argument
from gatewatch.cli.output import json_option, print_json, say
from gatewatch.control.lookup import find_session
from gatewatch.control.requests import LONGEST_SNOOZE, Snooze
from gatewatch.errors import ConfigError, GatewatchError, UsageError
from gatewatch.times import parse_duration


@click.command("test-alert")
@json_option
@pass_invocation
def test_alert(invocation: Invocation, as_json: bool) -> None:
    """Send a test alert to each URL in [alerts].

    It exits 1 if any of them fails.
    """
    from gatewatch.alerts.endpoints import open_endpoints
    from gatewatch.alerts.message import make_alert

    endpoints = open_endpoints(invocation.paths, invocation.config)
    if not endpoints:
        raise ConfigError(f'{invocation.paths.config_file}: no alert URL; add [alerts] with urls = ["ntfy://TOPIC"]')
    alert = make_alert("gatewatch test alert", ["Alerts from `gatewatch watch` will arrive here."], "test", time.time())
    causes = {endpoint.label: endpoint.send(alert) for endpoint in endpoints}
    if as_json:
        print_json({"urls": [{"url": url, "sent": not cause, "cause": cause} for url, cause in causes.items()]})
    else:
        for url, cause in causes.items():
            say(f"{url}: failed. {cause}" if cause else f"{url}: sent")
    if failed := sum(map(bool, causes.values())):
        raise GatewatchError(f"{failed} of {len(causes)} URLs did not take the alert")


@click.command()
@session_argument
@click.option("--for", "duration", default="1h", show_default=True, help="How long, such as 30m or 8h.")
@click.option("--cancel", is_flag=True, help="End the snooze.")
@pass_invocation
def snooze(invocation: Invocation, session: str, duration: str, cancel: bool) -> None:
    """Silence a session's alerts for a while. Policies go on.

    Whatever is still wrong at the end of the snooze alerts then.
    """
    seconds = 0.0 if cancel else _snooze_seconds(duration)
    carry_out(invocation, invocation.host.plan(Snooze(find_session(invocation.look(), session).id, seconds)), yes=True)


def _snooze_seconds(text: str) -> float:
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise UsageError(f"--for: {error}") from None
    if not 0 < seconds <= LONGEST_SNOOZE:
        raise UsageError("--for: a snooze lasts more than 0s and at most 30d")
    return seconds

"""Words that the command line and the screen share."""

from gatewatch.model.grants import Grant
from gatewatch.model.session import short_id
from gatewatch.model.supervisors import Guarded, Logs, Outage, Start
from gatewatch.times import local_time, short_duration

EXAMPLE = """\
[[supervisor]]
name = "agent-supervisor"
match = "supervisor.sh"  # a part of the hook's command
probe = "unix:/run/user/1000/supervisor.sock"
start = "agent-supervisor serve"
disable_env = "AGENT_SUPERVISOR_DISABLE"
"""


def moment(time: float, now: float) -> str:
    today = local_time(time, "%F") == local_time(now, "%F")
    return local_time(time, "%H:%M:%S" if today else "%b %d %H:%M")


def auto_start(row: Guarded) -> str:
    """Whether an auto-start that needs `CLAUDE_PLUGIN_ROOT` can run in that session."""
    return {"plugin": "can run", "settings": "cannot run", "unknown": "unknown"}[row.mode]


def outage_line(outage: Outage, now: float) -> str:
    length = short_duration((outage.until or now) - outage.since) + ("" if outage.until else " so far")
    return f"{moment(outage.since, now)}  {outage.health} for {length}: {outage.detail}"


def off_line(grant: Grant, titles: dict[str, str], now: float) -> str:
    where = titles.get(grant.session, short_id(grant.session)) + grant.and_others if grant.session else "all sessions"
    result = f"{grant.result}: {grant.cause}" if grant.cause else grant.result
    return f"in {where}, {short_duration(grant.expires - now)} left ({result})"


def start_line(start: Start, now: float) -> str:
    return f"{moment(start.time, now)}  {start.result}: {start.reason}"


def log_lines(logs: Logs, now: float) -> list[str]:
    lines = ["Starts" if logs.starts else "gatewatch has not tried to start it."]
    for start in logs.starts:
        lines.append(f"  {start_line(start, now)}")
        lines += [f"    {line}" for line in start.output.splitlines() if start.result == "failed"]
    for title, text in (("Service", logs.service), (f"Output, from {logs.file}", logs.output)):
        lines += ["", title, *(f"  {line}" for line in text.splitlines())] if text else []
    return lines

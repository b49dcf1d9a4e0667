"""`gatewatch supervisor status`, as text and as JSON."""

from pathlib import Path

from gatewatch.cli.output import print_table, say
from gatewatch.masking import mask
from gatewatch.model.hosts import host_label
from gatewatch.model.session import short_id
from gatewatch.model.snapshot import Snapshot
from gatewatch.model.supervisors import Start, Suggestion, Supervisor
from gatewatch.supervisors import wording
from gatewatch.text import encodable, one_line, plural
from gatewatch.times import iso, short_duration

_OUTAGES_SHOWN = 5


def start_json(start: Start) -> dict[str, object]:
    return {"time": iso(start.time), "result": start.result, "reason": start.reason, "output": start.output}


def status_json(supervisors: list[Supervisor], drafts: list[Suggestion]) -> dict[str, object]:
    return {
        "supervisors": list(map(_supervisor_json, supervisors)),
        "suggestions": [
            {
                "gate": draft.label,
                "reason": mask(draft.reason),
                "sessions": draft.sessions,
                "block": draft.block,
                "host": draft.host,
            }
            for draft in drafts
        ],
    }


def _supervisor_json(supervisor: Supervisor) -> dict[str, object]:
    return {
        "name": supervisor.name,
        "host": supervisor.host,
        "health": supervisor.health,
        "since": iso(supervisor.since),
        "detail": supervisor.detail,
        "probe": supervisor.probe,
        "pid": supervisor.pid,
        "unit": supervisor.unit or None,
        "blocked": supervisor.blocked,
        "gave_up": supervisor.gave_up,
        "sessions": [
            {
                "id": row.session,
                "status": row.status,
                "mode": row.mode,
                "source": encodable(row.source),
                "plugin_auto_start": None if row.mode == "unknown" else row.mode == "plugin",
            }
            for row in supervisor.sessions
        ],
        "off": [{"grant": grant.id, "session": grant.session, "until": iso(grant.expires)} for grant in supervisor.off],
        "warnings": list(map(encodable, supervisor.warnings)),
        "outages": [
            {"health": outage.health, "since": iso(outage.since), "until": iso(outage.until), "detail": outage.detail}
            for outage in supervisor.outages
        ],
        "last_start": start_json(supervisor.last_start) if supervisor.last_start else None,
    }


def print_status(
    supervisors: list[Supervisor], drafts: list[Suggestion], config_file: Path, snapshot: Snapshot
) -> None:
    for number, supervisor in enumerate(supervisors):
        if number:
            say()
        _print_supervisor(supervisor, snapshot)
    for number, draft in enumerate(drafts):
        if number or supervisors:
            say()
        say(f"{draft.label} locks out {plural(len(draft.sessions), 'session')}: {one_line(mask(draft.reason))}")
        file = f"the config of {draft.host}" if draft.host else config_file
        say(f"To watch and restart its daemon, check this draft for {file}:\n\n{draft.block}")
        say(f"`{draft.command}` writes it, as `c` does in the dashboard.")
    if not supervisors and not drafts:
        say("No supervisor is configured. If a hook asks a daemon, `gatewatch supervisor add` or the dashboard's `c`")
        say(f"writes a block like this to {config_file}:\n")
        say(wording.EXAMPLE)


def _print_supervisor(supervisor: Supervisor, snapshot: Snapshot) -> None:
    now, where = snapshot.time, f" on {host_label(supervisor.host)}" * snapshot.several_hosts
    since = f"since {wording.moment(supervisor.since, now)} ({short_duration(now - supervisor.since)})"
    say(f"{supervisor.name}{where} is {supervisor.health} {since}: {supervisor.detail}")
    titles = {row.session: row.title for row in supervisor.sessions}
    facts = [
        ("Probe", supervisor.probe),
        ("Process", f"pid {supervisor.pid}" if supervisor.pid else ""),
        ("Service", supervisor.unit),
        *(("OFF", wording.off_line(grant, titles, now)) for grant in supervisor.off),
        *(("Warning", warning) for warning in supervisor.warnings),
        ("Start", wording.start_line(supervisor.last_start, now) if supervisor.last_start else ""),
        *(("Outage", wording.outage_line(outage, now)) for outage in supervisor.outages[:_OUTAGES_SHOWN]),
        (
            "Next",
            (supervisor.restart_command or f"start it yourself: {supervisor.why_not_restart}")
            if supervisor.failing
            else "",
        ),
    ]
    for label, text in facts:
        if text:
            say(f"  {label:9}{text}")
    if supervisor.sessions:
        say()
        rows = [
            (row.status, short_id(row.session), row.title, row.mode, wording.auto_start(row), row.source)
            for row in supervisor.sessions
        ]
        print_table(("STATUS", "ID", "SESSION", "MODE", "PLUGIN AUTO-START", "FROM"), rows)

"""What a start imports is most of what it costs."""

import json
import subprocess
import sys

import pytest

from gatewatch.cli import output

_STATUS = "sys.argv[1:] = ['status', '--all', '--json']; from gatewatch.cli.main import main; main()"
_DASHBOARD = "import gatewatch.cli.dashboard, gatewatch.hosts.fleet.fleet, gatewatch.tui.app"
_NEVER = (
    *("gatewatch.hosts.far", "gatewatch.hosts.wire", "gatewatch.hosts.fleet.merge", "gatewatch.hosts.planning"),
    *("gatewatch.hosts.answers", "gatewatch.control.grants", "gatewatch.cli.commands", "gatewatch.history.ranking"),
    *("gatewatch.engine.transcripts.workers", "multiprocessing", "watchfiles", "zstandard", "yaml"),
)


@pytest.mark.parametrize(
    ("start", "needed", "spared"),
    [
        (_STATUS, "gatewatch.engine.engine", ("textual", "rich", "asyncio", "gatewatch.hosts.fleet")),
        (_DASHBOARD, "textual", ("gatewatch.tui.refusals", "gatewatch.tui.report", "gatewatch.tui.gates.view")),
    ],
    ids=["status", "dashboard"],
)
def test_a_start_imports_only_what_it_needs(start, needed, spared):
    script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); {start}"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    assert needed in modules
    assert [name for name in modules if name.startswith(_NEVER + spared)] == []


@pytest.mark.parametrize("count", [0, 1, 64, 65])
def test_a_listing_in_parts_is_the_same_json(count, capsysbinary):
    items, rest = [{"text": f"{number} \u202e[]"} for number in range(count)], {"notices": [], "more": "\x9b"}
    output.print_json({"sessions": items, **rest})
    whole = capsysbinary.readouterr().out
    encoded = [json.dumps(item, ensure_ascii=False, separators=(",", ":")).encode() for item in items]
    output.print_json_listing("sessions", encoded, rest)
    assert capsysbinary.readouterr().out == whole

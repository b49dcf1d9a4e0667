"""Hooks that the shim cannot reach, and the status line, which it must leave alone."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.client.test_interventions import DENY, do, mark, marks, more_replies, shop, state, wedged
from tests.support.overnight import configure, watchers, webhook
from tests.support.rig import bash, hooks, say, wait_for

__all__ = ["watchers", "webhook"]
pytestmark = pytest.mark.client


class _Denier(BaseHTTPRequestHandler):
    def log_message(self, *_):
        """Stay quiet."""

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"hookSpecificOutput": DENY}).encode())


@pytest.fixture
def http_hook():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Denier) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"type": "http", "url": f"http://127.0.0.1:{server.server_port}/gate"}
        server.shutdown()


def test_an_http_hook_returns_on_time_and_its_absence_clears_nothing(rig, paths, http_hook, webhook, watchers):
    configure(paths, f'[alerts]\nurls = ["{webhook.url}"]\nstreak = 3')
    project = shop(rig, hooks("PreToolUse", http_hook, matcher="Bash"))
    watch = watchers(env=rig.env)
    session, _ = wedged(rig, project, "one", [mark("ran")])
    assert wait_for(lambda: webhook.alerts)
    do(rig, "bypass", session, "--for", "8s")
    assert wait_for(lambda: marks(project, "ran"))
    assert wait_for(lambda: state(rig, session)["stuck"], 60)
    more_replies(rig, "one", 4)
    watch.stop()
    assert watch.events("cleared") == []


def test_a_stop_that_met_no_prompt_hook_is_reported_as_unchecked(rig):
    play = rig.api.next_step

    def judge(request):
        acts = any(tool.get("name") == "Bash" for tool in request.get("tools", []))
        asked = "Is it reviewed?" in json.dumps(request["messages"][-1]) and not acts
        return say('{"ok": false, "reason": "Not reviewed"}') if asked else play(request)

    rig.api.next_step = judge
    project = shop(rig, hooks("Stop", {"type": "prompt", "prompt": "Is it reviewed? $ARGUMENTS"}))
    settings = project / ".claude/settings.json"
    before = settings.read_bytes()
    session, client = wedged(rig, project, "one", [say("Done.", delay=0.4), bash("true")] * 300)
    do(rig, "bypass", session, "--for", "8s")
    assert client.wait(60) == 0
    assert wait_for(lambda: settings.read_bytes() == before)
    night = json.loads(rig.gatewatch("report", "--json").stdout)
    assert (night["sessions"][0]["outcome"], [turn["cause"] for turn in night["unchecked"]]) == (
        "unchecked",
        ["bypass"],
    )


def test_the_status_line_gets_its_input_under_the_shim(rig):
    line = {"type": "command", "command": "grep -o '\"session_id\":\"[0-9a-f]*' | tr -d '\"'"}
    (rig.config / "settings.json").write_text(json.dumps({"statusLine": line}))
    do(rig, "install")
    rig.start_interactive(shop(rig), "one", [say("Done.")])
    assert wait_for(lambda: re.search("session_id:[0-9a-f]{8}", rig.tmux("capture-pane", "-p", "-t", "one")))


def test_an_unknown_http_hook_is_picked_by_hand_and_a_wrong_pick_has_no_effect(rig, http_hook):
    twin = http_hook | {"url": http_hook["url"] + "-twin"}
    project = shop(rig, hooks("PreToolUse", twin, http_hook, matcher="Bash"))
    session, _ = wedged(rig, project, "one", [mark("ran")])
    refused = rig.gatewatch("bypass", session, "--yes")
    assert (refused.returncode, "--gate" in refused.stderr, "install" in refused.stderr) == (1, True, False)
    picked = rig.gatewatch("bypass", session, "--gate", "twin", "--yes", "--wait", "60s")
    do(rig, "revoke", "--all")
    assert "no effect: calls are still blocked" in picked.stdout
    assert marks(project, "ran") == 0

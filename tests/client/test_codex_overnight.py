"""Alerts, the report and a user's hook log, on the real Codex."""

import json

import pytest

from tests.support import overnight
from tests.support.codex_rig import CODE_MODE, DIRECT, say, shell
from tests.support.rig import hooks, wait_for

pytestmark = pytest.mark.client
webhook, watchers = overnight.webhook, overnight.watchers

# It logs its own input, with a time, a name and a verdict put in front.
LOGGING_GUARD = """
printf '{"time":%s,"hook":"guard.sh","decision":"block",%s\\n' "$(date +%s)" "$(cut -c2-)" >> "$0.log"
echo 'The guard says no' >&2; exit 2"""


@pytest.mark.parametrize("model", [DIRECT, CODE_MODE])
def test_a_logged_lockout_is_alerted_and_reported_once(codex, paths, webhook, watchers, model):
    shop = codex.project("shop")
    guard, other = codex.hook_script("guard.sh", LOGGING_GUARD), codex.hook_script("other.sh", "true")
    codex.install_hooks(shop, hooks("PreToolUse", guard, other, matcher="Bash"))
    overnight.configure(paths, f'[alerts]\nurls = ["{webhook.url}"]\nafter = "1s"\n[[hook_log]]\npath = "{guard}.log"')
    watchers(env=codex.env)
    tries = [shell(command, model) for command in ("ls", "pwd", "id")]
    codex.start(shop, "held", [*tries, say("Late.", delay=200)], model=model)
    assert wait_for(lambda: webhook.alerts, 90)
    assert "guard.sh has denied 3 Bash calls" in webhook.alerts[0]["message"]
    blocking = [gate for gate in codex.sessions()[0]["gates"] if gate["blocks"]]
    assert [(gate["label"], gate["attribution"], gate["blocks"]) for gate in blocking] == [("guard.sh", "logged", 3)]
    refusals = json.loads(codex.gatewatch("refusals", "--json").stdout)["refusals"]
    assert [refusal["input"] for refusal in refusals] == ["ls", "pwd", "id"]
    assert "3 blocks in 1 session" in codex.gatewatch("report").stdout

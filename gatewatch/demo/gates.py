"""The demo's hook scripts, and the files that they read."""

import shlex
import sys
from pathlib import Path

SUPERVISOR, POLICYD = "agent-supervisor", "policyd"

_REVIEW = """\
cat >&2 <<'END'
Review is not recorded for the edited files:
  src/app.ts
  src/routes.ts
  src/cart/basket.ts
  src/cart/totals.ts
  src/checkout/address.ts
  src/checkout/payment.ts
  test/cart.test.ts
  test/checkout.test.ts
Each file needs a sign-off in .reviews/ from someone other than its author.
A sign-off lapses when the file changes again, even in its formatting.
See CONTRIBUTING.md, under "Reviews".
END
exit 2
"""
_FORBID = """\
# Refuses each call that is on the list, and all of them if it has no list.
# The file is really called forbidden.txt: mend the next line.
list=$(cat .claude/forbiden.txt) || exit 2
grep -qF "$list" || exit 0
echo 'That is on the forbidden list.' >&2
exit 2
"""
_RULE_ENGINE = """\
# The demo's small stand-in for hookify. A rule's last line is its message.
call=$(cat)
for rule in .claude/hookify.*.local.md; do
  grep -q '^enabled: true' "$rule" || continue
  printf %s "$call" | grep -Eq -- "$(sed -n 's/^pattern: //p' "$rule")" || continue
  printf '{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny",'
  printf '"permissionDecisionReason":"**[%s]**\\\\n%s"}}\\n' "$(sed -n 's/^name: //p' "$rule")" "$(tail -n 1 "$rule")"
  break
done
"""
RULE = """\
---
name: no-force-push
enabled: true
event: bash
pattern: git push.*--force
action: block
---
Do not force-push. Open a pull request from a new branch.
"""


def daemon_command(root: Path, verb: str, name: str) -> str:
    script = Path(__file__).with_name("daemon.py")
    return shlex.join([sys.executable, "-I", "-S", str(script), verb, str(root), socket_of(root, name).name])


def socket_of(root: Path, daemon: str) -> Path:
    return root / ("s.sock" if daemon == SUPERVISOR else f"{daemon}.sock")


def _refuse(reason: str) -> str:
    return f"echo {shlex.quote(reason)} >&2\nexit 2\n"


def scripts(root: Path) -> dict[str, str]:
    return {
        "review.sh": _REVIEW,
        "forbid.sh": _FORBID,
        "pretooluse.sh": _RULE_ENGINE,
        "stop.sh": _refuse("Lint failed: 14 problems in src/invoice.ts"),
        "sources.sh": _refuse("The report cites no sources. List the files that you read, then stop."),
        "keep-going.sh": _refuse("Locales remain. Carry on with the next one."),
        "keep-work.sh": "grep -q 'reset --hard' || exit 0\n" + _refuse("That would discard uncommitted work."),
        "freeze.sh": _refuse("The release freeze is on, so no command may run."),
        "guard.sh": "cat .claude/policy.json >/dev/null || exit 1\n",
        "supervisor.sh": '[ "$AGENT_SUPERVISOR_DISABLE" = 1 ] && exit 0\n'
        f"{daemon_command(root, 'ask', SUPERVISOR)} && exit 0\n"
        + _refuse(f"{SUPERVISOR} is unreachable, so the call is denied"),
        "ask-policyd.sh": f"{daemon_command(root, 'ask', POLICYD)} && exit 0\n"
        + _refuse(f"{POLICYD} is unreachable. Start it with `{POLICYD}`. Its socket is {socket_of(root, POLICYD)}"),
    }

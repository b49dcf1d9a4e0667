#!/bin/sh
# gatewatch's launch hook, written by `gatewatch install`. It notes how a `claude -p` run was started, and prints nothing.
input=$(cat)
[ "${CLAUDE_CODE_ENTRYPOINT-}" = sdk-cli ] || exit 0
printf '%s' "$input" | @PYTHON@ -P -m gatewatch.agents.claude.relaunch @STATE@ @DATA@ >/dev/null 2>&1
exit 0

#!/bin/sh
# gatewatch's nudge hook, written by `gatewatch install`. Whatever goes wrong, it stays silent and exits 0.
exec 2>/dev/null
input=$(cat)

# Refused and malformed calls raise no PostToolUseFailure, and parallel calls do not see each other's.
# So batches are read too, but only one that may hold such a call is worth starting Python for.
if [ "${1-}" = PostToolBatch ]; then
    signs='Exit code |<tool_use_error>|[^"]{0,200}(hook error|[Pp]ermission|approval|denied|blocked|does not exist)'
    printf '%s' "$input" | LC_ALL=C grep -Eq "\"tool_response\":\"($signs)" || exit 0
fi

nudge=$(printf '%s' "$input" | @PYTHON@ -P -m gatewatch.agents.claude.nudges @CONFIG@ @STATE@) || exit 0
case $nudge in '{"hookSpecificOutput":'*) printf '%s\n' "$nudge" ;; esac
exit 0

#!/bin/sh
# gatewatch's answer hook, written by `gatewatch install --answers`. Whatever goes wrong, it stays silent and exits 0.
exec 2>/dev/null

# A headless run has no dialog, and would only wait for this hook.
case ${CLAUDE_CODE_ENTRYPOINT-} in sdk*) exit 0 ;; esac

answer=$(@PYTHON@ -P -m gatewatch.agents.claude.prompts @DATA@) || exit 0
case $answer in '{"hookSpecificOutput":'*) printf '%s\n' "$answer" ;; esac
exit 0

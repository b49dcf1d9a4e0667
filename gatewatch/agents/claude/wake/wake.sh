#!/bin/sh
# gatewatch's wake hook, written by `gatewatch install`. It prints the letter that waits for this session, if one does.
# A letter's first line says until when it holds, for which client, and which gatewatch waits for it to be taken.
input=$(cat)
session=${input#*\"session_id\":\"}
session=${session%%\"*}
case $session in '' | *[!0-9A-Za-z_-]*) exit 0 ;; esac

letter=@DATA@/wake/$session
[ -f "$letter" ] && read -r deadline client sender <"$letter" || exit 0
[ "$(date +%s)" -le "$deadline" ] && [ "${CLAUDE_PID:-$client}" = "$client" ] && kill -0 "$sender" || exit 0

# Of several hooks that run at once, only one can move it.
mv "$letter" "$letter.$$" || exit 0
tail -n +2 "$letter.$$"
rm -f "$letter.$$"
exit 0

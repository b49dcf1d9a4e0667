# shellcheck shell=sh disable=SC3028 # other shells run it too
# A wrapped hook's line starts by reading this. It hands the rest of the line to gatewatch's shim.
# If anything is amiss it does nothing, and the shell goes on to the real hook.

gw_line=${BASH_EXECUTION_STRING:-${ZSH_EXECUTION_STRING:-$(sed -zn '$p' /proc/$$/cmdline 2>/dev/null || :)}}
gw_word=${gw_line#'[ -r '}
gw_word=${gw_word%%' ] && . '*}
gw_command=${gw_line#"[ -r $gw_word ] && . $gw_word; "}

# Only a whole shim that knows this client answers 42. An older one runs its first argument.
if [ "$gw_command" != "$gw_line" ] && { @SHIM@ false @AGENT@ </dev/null >/dev/null 2>&1; [ $? = 42 ]; }; then
  exec @SHIM@ false @AGENT@ "${ZSH_ARGZERO:-$0}" "$gw_command"
fi
unset gw_line gw_word gw_command

#!/bin/bash -p
{
# gatewatch's shim. Claude Code runs it as CLAUDE_CODE_SHELL_PREFIX, with one command line.
# Another client's wrapped hook runs it with `false`, the client's name, its shell and the line.
# Do not delete it while a running session names it: that session would lose every hook and its Bash tool.

# A listed hook is run unchanged and logged, unless a grant says otherwise. Any other line is only run.
# It is Bash because dash drops variables with names such as `my-key`; -p keeps BASH_ENV out.
# Variables start with gw_, so that none overwrites one that the hook inherits. joining.py puts the parts in.
#
# Bash parses one group at a time, and runs it only if it is whole. Parsing is much of a call's cost, so each kind of
# line leaves at the first group that can serve it. A copy that is cut short fails the shim check, and each group but
# the last ends with status 2, so that such a copy never passes a call by itself.

gw_dir=@DATA@ gw_line=$1
gw_log=$gw_dir/log/hooks.log
gw_hook='' gw_input='' gw_skip='' gw_hold='' gw_granted='' gw_began='' gw_key='' gw_late='' gw_grace=0.1
gw_shell=(/bin/sh) gw_unchained='' gw_plugin=${CLAUDE_PLUGIN_ROOT-} gw_kept=("PATH=$PATH")
[[ $1 == 'exit 42' || $1 == false && ${2-} ]] && gw_late=yes

# These change how Bash itself works, so they are set aside until the line is run.
for gw_name in LC_ALL TMOUT FUNCNEST POSIXLY_CORRECT BASH_COMPAT EXECIGNORE; do
  [[ ${!gw_name+set} ]] && gw_kept+=("$gw_name=${!gw_name}") && unset "$gw_name"
done
LC_ALL=C PATH=/usr/bin:/bin:$PATH gw_version=$((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1]))
unset PIPESTATUS BASH_REMATCH
((gw_version < 500)) && unset EPOCHREALTIME
((gw_version < 400)) && gw_grace=1

# The shim check. Seeing that the last line is there is quicker than parsing up to it.
if [[ $1 == 'exit 42' && -z ${GATEWATCH_CHAINED_PREFIX-}${GATEWATCH_INHERITED_PREFIX-} ]]; then
  IFS= read -r -d '' gw_text <"$0" || [[ ${gw_text: -13} != $'\n: the end\n}\n' ]] || exit 42
fi

gw_go_on() { return 2; }
gw_go_on
}

{
. ./call.sh
. ./usual.sh
gw_go_on
}

{
. ./lines.sh
[[ $gw_hook$gw_late ]] || { gw_find_hook && hash cat tee && [[ -e /dev/fd/1 ]]; } 2>/dev/null || gw_pass_on
gw_go_on
}

{
. ./input.sh
. ./pipeline.sh
[[ $1 == 'exit 42' ]] && gw_pass_on
gw_load_verdicts
if [[ $gw_late ]]; then
  gw_line=${4:-$1}
  # shellcheck source=/dev/null
  . "$gw_dir/wrap/$2.bash"
  gw_unchained=yes
  gw_become "${3:-/bin/sh}"
fi
gw_take_input
gw_parse_input || gw_run_unlogged

exec 7>&1
trap gw_time_out TERM
gw_rules=("$gw_dir"/grants/*/"$gw_hook".*)
# shellcheck source=grants.sh
[[ -e ${gw_rules[0]} ]] && . "${0%/*}/grants.sh" && gw_before_hook

gw_write_log started
shopt -s lastpipe # Saves a process, where Bash has it.
if [[ $gw_hold ]]; then gw_run_held | gw_pass_on_held; else gw_run_relayed | gw_await_exit; fi
gw_conclude "${PIPESTATUS[@]}"
# shellcheck disable=SC2317 # only the shim check reads it
: the end
}

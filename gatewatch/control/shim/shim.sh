#!/bin/bash -p
# gatewatch's shim. Claude Code runs it as CLAUDE_CODE_SHELL_PREFIX, with one command line.
# Another client's wrapped hook runs it with `false`, the client's name, its shell and the line.
# Do not delete it while a running session names it: that session would lose every hook and its Bash tool.
#
# A listed hook is run unchanged and logged, unless a grant says otherwise. Any other line is only run.
# It is Bash because dash drops variables with names such as `my-key`; -p keeps BASH_ENV out.
# Variables start with gw_, so that none overwrites one that the hook inherits.

gw_dir=@DATA@ gw_line=$1
gw_events=@EVENTS@ # For each event that can hold an agent: `|NAME HOLDS ANSWER... `.
gw_log=$gw_dir/log/hooks.log
gw_hook='' gw_input='' gw_skip='' gw_hold='' gw_granted='' gw_kept=()
gw_shell=(/bin/sh) gw_unchained='' gw_plugin=${CLAUDE_PLUGIN_ROOT-}
gw_key='[{,][[:space:]]*"' gw_is='"[[:space:]]*:[[:space:]]*'

# These change how Bash itself works, so they are set aside until the line is run.
for gw_name in PATH LC_ALL TMOUT FUNCNEST POSIXLY_CORRECT BASH_COMPAT EXECIGNORE; do
  [[ ${!gw_name+set} ]] && gw_kept+=("$gw_name=${!gw_name}")
done
unset LC_ALL TMOUT FUNCNEST POSIXLY_CORRECT BASH_COMPAT EXECIGNORE PIPESTATUS BASH_REMATCH
((BASH_VERSINFO[0] < 5)) && unset EPOCHREALTIME
LC_ALL=C PATH=/usr/bin:/bin:$PATH

# Replaces this process with the line, run by the given shell or by the user's own prefix.
gw_become() {
  [[ $gw_skip ]] && exit 0
  gw_prefix=${GATEWATCH_CHAINED_PREFIX:-${GATEWATCH_INHERITED_PREFIX-}}
  [[ $gw_unchained ]] && gw_prefix=''
  case $gw_prefix in
    '') set -- "$@" -c "$gw_line" ;;
    ?*' -'*) set -- /bin/sh -c "exec \"\$0\" -${gw_prefix##* -} \"\$1\"" "${gw_prefix% -*}" "$gw_line" ;;
    *) set -- "$gw_prefix" "$gw_line" ;;
  esac
  # Bash has put its own options in place of inherited ones. Only Linux still shows what those were.
  if ((BASH_VERSINFO[0] < 5)) || [[ ${SHELLOPTS@a}${BASHOPTS@a} == *x* ]]; then
    export -n SHELLOPTS BASHOPTS
    while IFS= read -r -d '' gw_text; do
      [[ $gw_text == SHELLOPTS=* || $gw_text == BASHOPTS=* ]] && set -- /usr/bin/env "$gw_text" "$@"
    done 2>/dev/null </proc/$$/environ
  fi
  export "${gw_kept[@]}" 2>/dev/null
  exec "$@"
}

# The Bash tool, an MCP server, the status line, or a hook that is not listed yet.
gw_pass_on() {
  if [[ -z ${CLAUDE_PROJECT_DIR-} || $gw_line == 'source '*/shell-snapshots/* || $gw_line == *'&& pwd -P >| '*-cwd* ]]; then
    [[ ${SHELL-} == *bash* || ${SHELL-} == *zsh* ]] && gw_become "$SHELL"
  fi
  # A hook has already been through /bin/sh, so a name that dash would drop marks an MCP server.
  gw_has_odd_names 2>/dev/null </proc/$$/environ && gw_become "$BASH" --norc -p
  gw_become /bin/sh
}

gw_has_odd_names() {
  while IFS= read -r -d '' gw_text; do
    [[ ${gw_text%%=*} == *[!A-Za-z0-9_]* || $gw_text == [0-9]* ]] && return
  done
  return 1
}

# A command that holds a secret is listed masked, and known by the checksum that follows.
gw_is_listed() {
  IFS= read -r -d '' gw_text || return
  if read -r gw_part; then [[ $gw_part == "$(printf %s "$gw_line" | cksum)" ]]; else [[ $gw_text == "$gw_line" ]]; fi
}

gw_find_hook() {
  for gw_file in "$gw_dir/hooks/${#gw_line}-"*; do
    gw_is_listed <"$gw_file" && gw_hook=${gw_file##*/} && return
  done
  return 1
}

# Sets the variable $1 to the string under the key $2 in $gw_text.
gw_field() {
  gw_pattern=$gw_key$2$gw_is'"([^"\[:cntrl:]]+)"'
  [[ $gw_text =~ $gw_pattern ]]
  printf -v "$1" %s "${BASH_REMATCH[1]-}"
}

# The client's own keys come before the tool's input, whose keys the agent chooses.
gw_parse_input() {
  gw_session='' gw_agent='' gw_event='' gw_tool='' gw_call=''
  gw_text=${gw_input:0:8192}
  gw_pattern='"(tool_input|tool_calls)"[[:space:]]*:.*'
  [[ $gw_text =~ $gw_pattern ]] && gw_text=${gw_text:0:${#gw_text}-${#BASH_REMATCH}}
  gw_head=${gw_text%%'"last_assistant_message"'*} gw_text=$gw_head
  gw_field gw_session session_id
  gw_field gw_event hook_event_name
  [[ $gw_text == *'"agent_id"'* ]] && gw_field gw_agent agent_id
  if [[ $gw_text == *'"tool_name"'* ]]; then
    gw_field gw_tool tool_name
    gw_text=${gw_input: -400}
    gw_text=${gw_text:-$gw_input}
    [[ $gw_text == *'"tool_use_id"'* ]] && gw_text=,\"tool_use_id\"${gw_text##*'"tool_use_id"'} && gw_field gw_call tool_use_id
  fi
  gw_look_up_event
}

gw_look_up_event() {
  gw_answers=' exit ' gw_text=${gw_events#*"|$gw_event "}
  [[ $gw_text == "$gw_events" ]] || gw_answers=" ${gw_text%%|*}"
  [[ $gw_session && $gw_event ]]
}

# Whether the client heeds this kind of answer on this event. gatewatch/hook_events.py explains the names.
gw_heeds() {
  [[ $gw_answers == *" $1 "* ]]
}

gw_write_log() {
  gw_now=${EPOCHREALTIME:-$(date +%s)}
  [[ -e $gw_log ]] || (umask 077 && : >>"$gw_log")
  printf '%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n' "$gw_now" "$gw_began" "$1" $$ "$gw_session" "$gw_agent" \
    "$gw_event" "$gw_hook" "$gw_tool" "$gw_call" "${gw_plugin//[[:cntrl:]]/ }" >>"$gw_log"
}

gw_says() {
  gw_pattern=$gw_key$1$gw_is$2
  [[ $gw_output =~ $gw_pattern ]]
}

gw_is_json() {
  gw_pattern='^[[:space:]]*[{].*[}][[:space:]]*$'
  [[ $gw_output =~ $gw_pattern ]]
}

gw_json_blocks() {
  gw_is_json || return
  gw_heeds decision && gw_says decision '"block"' && return
  gw_heeds halt && gw_says continue false && return
  gw_says hookEventName "\"$gw_event\"" || return
  gw_heeds deny && gw_says permissionDecision '"deny"' && return
  gw_heeds behavior && gw_says behavior '"deny"' && return
  gw_heeds decline && gw_says action '"decline"' && return
  gw_heeds context && gw_says additionalContext '"[^"]'
}

# What the output says, as a status: 10 is a JSON block, 11 is async, 12 leaves it to a person, 0 is none of these.
gw_judge() {
  gw_says async true && return 11
  gw_json_blocks && return 10
  gw_heeds ask && gw_is_json && gw_says permissionDecision '"(ask|defer)"' && return 12
  return 0
}

# Reports on a copy of the output. Bash reads a pipe a byte at a time, so it reads only the start itself.
# It reports at each `}`, since the end may be hours away if a background child of the hook holds the pipe.
gw_follow_copy() {
  for ((gw_rounds = 0; gw_rounds < 16; gw_rounds++)); do
    IFS= read -r -d '}' -n 512 gw_part || break
    ((${#gw_part} < 512)) && gw_part+='}'
    gw_output+=$gw_part
    gw_judge
    echo "$?"
  done
  gw_pattern='^[[:space:]]*[{]'
  if ((gw_rounds < 16)); then
    gw_output+=$gw_part
  elif [[ $gw_output =~ $gw_pattern ]]; then
    gw_pattern='"(async|continue|decision|hookEventName|action|permissionDecision|behavior|additionalContext)'$gw_is'"?[A-Za-z]{0,30}.?'
    gw_text=$({ printf %s "$gw_output" && cat; } | grep -aoE "$gw_pattern")
    gw_output="{${gw_text//$'\n'/,}}"
  else
    cat >/dev/null
  fi
  gw_judge
  printf '%s\ndone\n' "$?"
}

# Passes the hook's output on to the client (7) as it comes. Most hooks print nothing, and need no tee.
gw_relay() {
  trap '' PIPE
  exec 6<&- 8>&-
  IFS= read -r -d '' -n 1 gw_output || { echo 'done' && return; }
  if [[ $gw_output ]]; then printf %s "$gw_output"; else printf '\0'; fi >&7
  exec 5> >(exec 7>&- && gw_follow_copy)
  exec tee /dev/fd/5 >&7
}

# Waits until the hook has exited and its output is passed on, and returns the last report on that output.
gw_await_reports() {
  gw_said=0 gw_grace=0.1
  ((BASH_VERSINFO[0] < 4)) && gw_grace=1
  while read -r gw_word gw_tee && [[ $gw_word != exited ]]; do gw_said=$gw_word; done
  # A report is one short write, so none is lost to a timeout, even in Bash 3.2.
  for ((gw_rounds = 0; gw_rounds < 600; gw_rounds++)); do
    if read -r -t $gw_grace gw_word; then
      [[ $gw_word == 'done' ]] && break
      gw_said=$gw_word
    elif kill -0 "$gw_tee"; then
      # A background child may hold the pipe. Go on once the relay sleeps, with nothing left to pass on.
      read -r _ _ gw_word _ <"/proc/$gw_tee/stat"
      [[ $gw_word == [RDTZ] ]] || break
    fi
  done
  return "$gw_said"
}

# Runs the hook with its output on 9. Bash 3.2 would leave it the pipes of process substitutions, from 63 down.
gw_run_hook() {
  # A here-string saves a process, but only from Bash 5.1 is a short one a pipe, which needs no disk.
  if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] > 500 && ${#gw_input} < 4000)) && [[ $gw_input == *$'\n' ]]; then
    exec 6<<<"${gw_input%?}"
  else
    exec 6< <(exec 7>&- 8>&- 9>&- 62>&- 63>&- && printf %s "$gw_input")
  fi
  (exec <&6 >&9 2>&8 6<&- 7>&- 8>&- 9>&- 62>&- 63>&- && gw_become /bin/sh)
}

gw_run_relayed() {
  exec 9> >(gw_relay)
  gw_tee=$!
  gw_run_hook
  gw_status=$?
  trap '' PIPE
  echo "exited $gw_tee"
  return $gw_status
}

gw_finish() {
  gw_verdict=$1
  [[ $gw_granted ]] && gw_after_hook
  gw_write_log "$gw_verdict"
}

# shellcheck disable=SC2329 # a trap runs it
gw_time_out() {
  gw_finish timeout
  trap - TERM
  kill -TERM $$
}

# Two files of about 4 MB are kept. Measuring one costs a process, so it is done now and then.
gw_rotate_log() {
  ((RANDOM % 64)) || find "$gw_log" -size +8192 -exec mv -f {} "$gw_log.1" \;
}

# From here on the client's stderr is 8, so that no error of the shim's own can reach it.
gw_take_input() {
  exec 8>&2 2>/dev/null
  trap : XFSZ
  gw_began=${EPOCHREALTIME:-$(date +%s)}
  IFS= read -r -d '' -n 2048 gw_input || return 0
  if [[ ${#gw_input} != 2048 || $gw_input != '{'*'"session'[_I]* ]]; then
    # Not the client's JSON. It may hold NULs, which no variable can, so it is streamed.
    exec 6<&0
    exec < <(exec 8>&- && printf %s "$gw_input" && { ((${#gw_input} == 2048)) || printf '\0'; } && exec cat <&6)
    exec 2>&8 6<&- 8>&- 63<&-
    gw_become "${gw_shell[@]}"
  fi
  gw_text=$(cat && echo .)
  gw_input+=${gw_text%.}
}

gw_run_unlogged() {
  exec < <(exec 8>&- && printf %s "$gw_input")
  exec 2>&8 8>&- 63<&-
  gw_become "${gw_shell[@]}"
}

# Bash reads a group whole before it runs it, so a copy that is cut short fails the shim check.
{
  if [[ $1 == false && ${2-} ]]; then
    gw_line=${4:-$1}
    # shellcheck source=/dev/null
    . "$gw_dir/wrap/$2.bash"
    gw_unchained=yes
    gw_become "${3:-/bin/sh}"
  fi
  { gw_find_hook && hash cat tee && [[ -e /dev/fd/1 ]]; } 2>/dev/null || gw_pass_on
  gw_take_input
  gw_parse_input || gw_run_unlogged

  exec 7>&1
  trap gw_time_out TERM
  gw_rules=("$gw_dir"/grants/*/"$gw_hook".*)
  # shellcheck source=grants.sh
  [[ -e ${gw_rules[0]} ]] && . "${0%/*}/grants.sh" && gw_before_hook

  gw_write_log started
  shopt -s lastpipe # Saves a process, where Bash has it.
  if [[ $gw_hold ]]; then gw_run_held | gw_pass_on_held; else gw_run_relayed | gw_await_reports; fi
  gw_results=("${PIPESTATUS[@]}")
  case ${gw_results[0]}:${gw_results[1]} in
    *:11) gw_finish pass ;;
    *:10) gw_finish block ;;
    2:*) if gw_heeds exit; then gw_finish block; else gw_finish crash; fi ;;
    0:12) gw_finish asked ;;
    0:*) gw_finish pass ;;
    *) gw_finish crash ;;
  esac
  gw_rotate_log
  exit "${gw_results[0]}"
}

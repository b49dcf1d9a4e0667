# shellcheck shell=bash disable=SC2034,SC2154 # shares its variables with shim.sh
# Serves the usual call before Bash has parsed the rest: a listed hook, a short input in compact JSON, and no grant.
# At anything else it stops, and the rest of the shim goes on from there. It must log just what that would.

if ((gw_version > 500)) && [[ -z $gw_late${GATEWATCH_CHAINED_PREFIX-}${GATEWATCH_INHERITED_PREFIX-} &&
  ${SHELLOPTS@a}${BASHOPTS@a} != *x* && -x /bin/cat && -x /usr/bin/tee && -e /dev/fd/1 ]]; then
  for gw_file in "$gw_dir/hooks/${#gw_line}-"*; do
    { IFS= read -r -d '' gw_text && ! read -r gw_part; } <"$gw_file" && [[ $gw_text == "$gw_line" ]] &&
      gw_hook=${gw_file##*/} && break
  done 2>/dev/null
fi

while [[ $gw_hook ]]; do
  gw_begin_call
  gw_rules=("$gw_dir"/grants/*/"$gw_hook".*) gw_head=${gw_input%%'"tool_'[ic]*}
  [[ $gw_more || -e ${gw_rules[0]} || $gw_input != *$'\n' ]] && break
  [[ $gw_head == "$gw_input" || ${gw_input:${#gw_head}:13} == '"tool_input":' ]] || break
  gw_text=${gw_head%%'"last_assistant_message"'*} gw_ids=()
  for gw_name in session_id agent_id hook_event_name tool_name tool_use_id; do
    if [[ $gw_name == tool_use_id ]]; then
      gw_text=${gw_input: -400} gw_text=${gw_text:-$gw_input}
      [[ ${gw_ids[3]} && $gw_text == *'"tool_use_id"'* ]] && gw_text=,\"tool_use_id\"${gw_text##*'"tool_use_id"'} || gw_text=''
    fi
    # The first mention of the key must be as `,"key":"value"`, with nothing escaped.
    gw_part=${gw_text%%\""$gw_name"\"*} gw_word=${gw_text:${#gw_part}+${#gw_name}+4} gw_word=${gw_word%%[\"\\[:cntrl:]]*}
    [[ $gw_part == "$gw_text" || ($gw_word && $gw_text == "${gw_part%?}"[{,]\""$gw_name"\":\""$gw_word"\"*) ]] || break 2
    gw_ids+=("$gw_word")
  done
  gw_session=${gw_ids[0]} gw_agent=${gw_ids[1]} gw_event=${gw_ids[2]} gw_tool=${gw_ids[3]} gw_call=${gw_ids[4]}
  [[ $gw_session && $gw_event ]] || break

  exec 7>&1
  trap gw_time_out TERM
  gw_write_log started
  gw_pipes=()
  eval 'coproc gw_pipes { gw_relay; }' # It saves a process over a pipeline. Bash 3.2 could not parse it.
  gw_tee=$! gw_pipe=${gw_pipes[1]} gw_said=''
  exec <&"${gw_pipes[0]}" 9>&"$gw_pipe" {gw_pipe}>&-
  {
    trap - INT QUIT # `&` would leave them ignored.
    export "${gw_kept[@]}"
    exec /bin/sh -c "$gw_line" <<<"${gw_input%?}" >&9 2>&8 7>&- 8>&- 9>&-
  } &
  exec 9>&-
  wait $!
  gw_status=$?
  gw_await_reports
  gw_conclude $gw_status $?
done

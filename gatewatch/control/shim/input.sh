# shellcheck shell=bash disable=SC2034,SC2154 # shares its variables with shim.sh
# Takes in a hook's input, whatever its size or layout.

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

gw_take_input() {
  [[ $gw_began ]] || gw_begin_call
  [[ $gw_more ]] || return 0
  if [[ ${#gw_input} != 2048 || $gw_input != '{'*'"session'[_I]* ]]; then
    # Not the client's JSON. It may hold NULs, which no variable can, so it is streamed.
    exec 6<&0
    exec < <(exec 8>&- && printf %s "$gw_input" && { ((${#gw_input} == 2048)) || printf '\0'; } && exec cat <&6)
    exec 2>&8 6<&- 8>&- 63<&-
    gw_become "${gw_shell[@]}"
  fi
  if ((gw_version > 500)); then # Up to this size, reading it here is quicker than starting cat.
    IFS= read -r -N 65536 gw_text || gw_more=''
    gw_input+=$gw_text
  fi
  [[ $gw_more ]] || return 0
  gw_text=$(cat && echo .)
  gw_input+=${gw_text%.}
}

gw_run_unlogged() {
  exec < <(exec 8>&- && printf %s "$gw_input")
  exec 2>&8 8>&- 63<&-
  gw_become "${gw_shell[@]}"
}

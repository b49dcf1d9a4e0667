# shellcheck shell=bash disable=SC2034,SC2154 # shares its variables with shim.sh
# How Copilot CLI calls a hook and reads its answer. A hook that is written for Claude Code gets that client's keys.

gw_claude_style=''

# Its own input names no event. A tool's arguments can hold any key, so only the outermost count.
gw_infer_event() {
  gw_text=$gw_head
  if gw_outermost_says hookName '"permissionRequest"'; then
    gw_event=PermissionRequest
  elif gw_outermost_says toolName ''; then
    gw_event=PreToolUse
    [[ $gw_input == *'"toolResult"'* || $gw_input == *'"error"'* ]] || return
    gw_outermost "$gw_input"
    gw_outermost_says toolResult '' && gw_event=PostToolUse
    gw_outermost_says error '' && gw_event=PostToolUseFailure
  elif gw_outermost_says agentName '' && [[ $gw_input == *'"stopReason"'* ]]; then
    gw_event=SubagentStop
  elif gw_outermost_says stopReason ''; then
    gw_event=Stop
  elif gw_outermost_says prompt ''; then
    gw_event=UserPromptSubmit
  elif gw_outermost_says source ''; then
    gw_event=SessionStart
  elif gw_outermost_says reason ''; then
    gw_event=SessionEnd
  fi
}

gw_read_own_style() {
  gw_field gw_session sessionId
  gw_field gw_tool toolName
  gw_field gw_agent agentId
  gw_infer_event
  # A subagent's ids come last, after the tool's arguments.
  gw_pattern='(,"agentId":"([^"\]+)","agentType":"[^"]*")?,"parentAgentId":"([^"\]+)"[}][[:space:]]*$'
  gw_text=${gw_input: -400}
  [[ ${gw_text:-$gw_input} =~ $gw_pattern ]] && gw_agent=${BASH_REMATCH[2]:-$gw_agent} gw_parent=${BASH_REMATCH[3]}
}

gw_read_call() {
  gw_session='' gw_agent='' gw_parent='' gw_event='' gw_tool='' gw_call='' gw_text=${gw_input:0:8192}
  gw_pattern='"(toolArgs|toolInput|tool_input)"[[:space:]]*:.*'
  [[ $gw_text =~ $gw_pattern ]] && gw_text=${gw_text:0:${#gw_text}-${#BASH_REMATCH}}
  gw_head=$gw_text
  # Claude Code reads some of the same files, and gives no time.
  gw_outermost_says timestamp '' || return
  gw_field gw_session session_id
  if [[ $gw_session ]]; then
    gw_claude_style=yes
    gw_field gw_event hook_event_name
    gw_field gw_tool tool_name
    gw_field gw_agent agent_id
    gw_field gw_parent parent_agent_id
  else
    gw_read_own_style
  fi
  gw_session=${gw_parent:-$gw_session}
  # The client ignores what a Stop hook says of a subagent.
  [[ $gw_event != Stop || -z $gw_agent ]] && gw_look_up_event
}

gw_rule_on_call() {
  gw_verdict=crash gw_reply=$gw_output gw_pattern='^[[:space:]]*[{].*[}][[:space:]]*$'
  ((gw_status == 0)) && gw_verdict=pass
  ((gw_status == 2)) && gw_heeds exit && gw_verdict=block && return
  [[ $gw_reply == *'"progress"'* ]] && gw_reply=$(printf %s "$gw_reply" | sed -E "/${gw_key}type$gw_is\"progress\"/d")
  ((gw_status == 0 || gw_status == 2)) && [[ $gw_reply =~ $gw_pattern ]] || return
  gw_outermost "$gw_reply"
  gw_heeds decision && gw_outermost_says decision '"block"' && gw_says reason '"[^"]' && gw_verdict=block
  gw_heeds behavior && gw_outermost_says behavior '"deny"' && gw_verdict=block
  [[ $gw_claude_style ]] && gw_outermost_says hookSpecificOutput '' && gw_text=$gw_reply
  gw_heeds ask && gw_outermost_says permissionDecision '"ask"' && gw_verdict=asked
  gw_heeds deny && gw_outermost_says permissionDecision '"deny"' && gw_verdict=block
}

# What a hook prints with exit status 2 is lost, so that deny is put into JSON, in the client's own words.
gw_explain() {
  gw_heeds exit && ((gw_status == 2)) && ! gw_has_text "$gw_output" &&
    gw_status=0 gw_output='{"permissionDecision":"deny","permissionDecisionReason":"hook exited with code 2"}'
  gw_explain_refusal
}

gw_add_context() {
  gw_pattern='^[[:space:]]*([{][[:space:]]*[}][[:space:]]*)?$'
  [[ $gw_output =~ $gw_pattern ]] && gw_output="{\"additionalContext\":\"$gw_note_json\"}"
}

# Of several Stop hooks the last decision stands.
gw_say_ended() {
  echo '{"decision":"allow"}'
  exit 0
}

# Nothing names a turn, but only a new turn's first stop comes after no block.
gw_in_turn() {
  [[ $gw_input == *'"stop_hook_active":true'* ]] && return
  : >"${gw_rule%/*}/spent"
  return 1
}

# shellcheck shell=bash disable=SC2034,SC2154 # shares its variables with shim.sh
# How Gemini CLI reads a hook's answer: JSON decides whatever the exit status, and stderr stands in for empty output.

gw_read_call() {
  gw_parse_input || return
  case $gw_event in
    BeforeTool) gw_event=PreToolUse ;;
    AfterTool) gw_event=PostToolUse ;;
    BeforeAgent) gw_event=UserPromptSubmit ;;
    AfterAgent) gw_event=Stop ;;
  esac
  gw_look_up_event
}

gw_rule_on_call() {
  gw_has_text "$gw_output" || gw_output=$gw_errors
  if ((gw_status)); then gw_verdict=crash; else gw_verdict=pass; fi
  if gw_is_json; then
    gw_says '(decision|continue)' '' || return
    gw_outermost "$gw_output"
    if gw_outermost_says continue false; then
      if gw_heeds halt; then gw_verdict=block; else gw_verdict=pass; fi
    elif gw_outermost_says decision '"(deny|block)"'; then
      gw_verdict=block
    elif gw_heeds ask && gw_outermost_says decision '"ask"'; then
      gw_verdict=asked
    fi
  elif ((gw_status > 1)) && gw_has_text "$gw_output"; then
    gw_verdict=block
  fi
}

gw_explain() {
  if gw_is_json; then gw_explain_json reason decision; else gw_output+=$'\n'$gw_note_text; fi
}

# Nothing names a turn. It is known by how many prompts have been typed, and how often the session was resumed.
# Every session's prompts count, since after /clear they are logged under the id of an earlier one.
gw_in_turn() {
  gw_text=$gw_head gw_file=''
  gw_field gw_file transcript_path || return
  gw_turn=$(grep -cF '"sessionId":' "${gw_file%/chats/*}/logs.json")
  # shellcheck disable=SC2016
  [[ $gw_rule_turn == "${gw_turn:-0}.$(grep -c '^{"$set":{"sessionId"' "$gw_file")" ]]
}

# shellcheck shell=bash disable=SC2034,SC2154 # shares its variables with shim.sh
# How Codex reads a hook's answer: JSON counts only with exit status 0, and a refusal only with a reason.

gw_is_accepted() {
  gw_outermost "$gw_output"
  for gw_name in continue stopReason suppressOutput systemMessage decision reason hookSpecificOutput; do
    gw_text=${gw_text//\"$gw_name\"/}
  done
  ! gw_outermost_says '[A-Za-z_]*' '' && { gw_says continue false || gw_says '(permissionDecisionReason|reason|message)' '"[^"]'; }
}

gw_rule_on_call() {
  gw_verdict=crash
  if ((gw_status == 2)); then
    gw_heeds exit && gw_has_text "$gw_errors" && gw_verdict=block
  elif ((gw_status == 0)); then
    if ! gw_json_blocks || { gw_heeds stop && gw_says continue false; }; then
      gw_verdict=pass
    elif gw_is_accepted; then
      gw_verdict=block
    fi
  fi
}

gw_explain() {
  if ((gw_status == 2)); then gw_errors+=$'\n'$gw_note_text; else gw_explain_refusal; fi
}

gw_in_turn() {
  gw_text=$gw_head gw_turn=''
  gw_field gw_turn turn_id
  # A subagent's turn has an id of its own.
  [[ $gw_rule_turn == "$gw_turn" || ($gw_agent && $gw_rule_kind == note) ]]
}

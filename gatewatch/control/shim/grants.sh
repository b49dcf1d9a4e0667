# shellcheck shell=bash disable=SC2034,SC2154 # shares its variables with shim.sh
# What the shim does when a grant names this hook. If anything here fails, the real hook decides.
#
# A grant is a folder under grants/. Each rule in it names one hook, event and session; `calls` records its use.

gw_grant='' gw_note='' gw_token='' gw_lock='' gw_marker='' gw_mark=gatewatch-$$-$RANDOM:

# Reads a rule, whose fields each end in a NUL. One that is cut short or has lost a field is no rule.
gw_load() {
  for gw_name in kind session agent event root tools turn from until boot deadline uses value extra end; do
    IFS= read -r -d '' "gw_rule_$gw_name" || return
  done <"$1"
  gw_pattern='^([1-9][0-9]{0,15}:){3}$'
  [[ $gw_rule_end == end && $gw_rule_from:$gw_rule_until:$gw_rule_deadline: =~ $gw_pattern ]]
}

# In milliseconds. The time since boot is checked too, since the wall clock can be set back.
gw_in_time() {
  gw_now=${EPOCHREALTIME:-$(date +%s).999999} gw_now=$((${gw_now/[.,]/} / 1000))
  ((gw_rule_from <= gw_now && gw_now < gw_rule_until)) || return
  [[ $gw_rule_boot == none ]] && return
  read -r gw_text </proc/sys/kernel/random/boot_id && [[ $gw_text == "$gw_rule_boot" ]] || return
  read -r gw_text _ </proc/uptime && ((${gw_text%.*} < gw_rule_deadline))
}

# `FOLDER/*` is any version of one plugin, since a running session keeps the version that it began on.
gw_in_plugin() {
  [[ $gw_rule_root == "$1" || $gw_rule_root -ef $1 || $gw_rule_root == '*' ]] && return
  [[ $gw_rule_root == *'/*' && ($gw_rule_root == "${1%/*}/*" || ${gw_rule_root%/*} -ef ${1%/*}) ]]
}

# Takes the input's fields off its front one by one, so that nothing inside a value can pass for a field.
gw_is_the_call() {
  gw_wanted=()
  IFS= read -r gw_text && [[ $gw_text == "$gw_tool" ]] || return
  IFS= read -r gw_text && [[ -z $gw_text || $gw_head == *",$gw_text,"* ]] || return
  IFS= read -r gw_free || return
  while IFS= read -r gw_text && [[ $gw_text != end ]]; do gw_wanted+=("$gw_text"); done
  [[ $gw_text == end && ${gw_input:${#gw_head}:14} == '"tool_input":{' ]] || return
  gw_rest=${gw_input:${#gw_head}+14} gw_pattern='^"('$gw_free')":("([^"\]|\\.)*"|[0-9]+)'
  until [[ ${gw_rest:0:1} == '}' ]]; do
    gw_text=''
    for gw_index in "${!gw_wanted[@]}"; do
      gw_part=${gw_wanted[gw_index]}
      [[ ${gw_rest:0:${#gw_part}} == "$gw_part" ]] && gw_text=$gw_part && unset 'gw_wanted[gw_index]' && break
    done
    [[ $gw_text ]] || { [[ $gw_free && $gw_rest =~ $gw_pattern ]] && gw_text=${BASH_REMATCH[0]}; } || return
    gw_rest=${gw_rest:${#gw_text}}
    case ${gw_rest:0:1} in ,) gw_rest=${gw_rest:1} ;; '}') ;; *) return 1 ;; esac
  done
  ((${#gw_wanted[@]} == 0))
}

gw_fits_call() {
  [[ $gw_rule_tools == *" $gw_tool "* || $gw_rule_tools == '*' ]] && return
  [[ $gw_rule_tools == one-call ]] && gw_is_the_call <"${gw_rule%/*}/one-call"
}

gw_in_turn() {
  gw_text=$gw_head gw_turn=''
  gw_field gw_turn prompt_id
  [[ $gw_rule_turn == "$gw_turn" ]]
}

gw_fits() {
  gw_text=$gw_head
  gw_field gw_teammate teammate_name
  # Some clients give only a teammate's name. Its id is `a`, that name, a dash and a number.
  [[ -z $gw_agent && $gw_teammate && ${gw_rule_agent%-*} == "a$gw_teammate" ]] && gw_caller=$gw_rule_agent
  [[ $gw_rule_session == "$gw_session" || $gw_rule_session == '*' ]] &&
    [[ $gw_rule_agent == "$gw_agent" || $gw_rule_agent == "$gw_caller" || $gw_rule_agent == '*' ]] &&
    [[ $gw_rule_event == "$gw_event" ]] &&
    gw_in_plugin "$gw_plugin" &&
    gw_fits_call &&
    { [[ $gw_rule_turn == '*' ]] || gw_in_turn; } &&
    gw_in_time
}

gw_record() {
  gw_now=${EPOCHREALTIME:-$(date +%s)}
  [[ -f $1/calls ]] && printf '%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n' \
    "$gw_now" "$2" $$ "$gw_session" "$gw_caller" "$gw_event" "$gw_tool" "$gw_call" >>"$1/calls"
}

# Of parallel calls, only one can create `spent`. A call that cannot be recorded gets nothing.
gw_claim() {
  [[ $2 == many ]] || (umask 077 && set -C && : >"$1/spent") || return
  gw_record "$1" begun
}

# Loads the first rule of the kind $1 that fits this call, and runs the rest of the arguments on its grant.
gw_try() {
  for gw_rule in "${gw_rules[@]}"; do
    gw_load "$gw_rule" && [[ $gw_rule_kind == "$1" && ! -e ${gw_rule%/*}/spent ]] && gw_fits &&
      "$2" "${gw_rule%/*}" && return
  done
  return 1
}

gw_end_turn() {
  # A subagent's end leaves the grant for its parent.
  if [[ $gw_agent ]]; then gw_claim "$1" many; else gw_claim "$1" once; fi || return
  gw_record "$1" ended
  gw_write_log ended
  gw_say_ended
}

gw_say_ended() {
  printf '{"continue":false,"stopReason":"%s"}\n' "$gw_rule_value"
  gw_heeds stop && exit 0
  # Without exit status 2, the client would run the tool before it ends the turn.
  printf '%s\n' "$gw_rule_extra" >&8
  exit 2
}

gw_bypass() {
  gw_claim "$1" "$gw_rule_uses" && gw_grant=$1 gw_skip=yes
}

gw_disable() {
  gw_claim "$1" many && export "${gw_rule_value?}" && gw_grant=$1
}

# A token file is seen by every session in the project. So a granted call holds a lock while the file is there,
# and every other call of a hook that reads it leaves a marker while it runs.
# Each side waits two seconds for the other.

gw_alive() {
  for gw_file; do
    gw_text=''
    read -r gw_text <"$gw_file" && kill -0 "$gw_text" && return
    [[ $gw_text ]] && rm -f "$gw_file"
  done
  return 1
}

gw_pause() {
  ((gw_pauses++ < 40)) && sleep 0.05
}

gw_sign() {
  (
    umask 077 && set -C && exec >"$1" || exit
    echo $$ && exit
    rm -f "$1" # On a full disk; an empty lock would never be seen to be stale.
    exit 1
  )
}

gw_take_token() {
  [[ -e $gw_busy.placed ]] && rm -f "$gw_token" && rm -f "$gw_busy.placed"
  [[ -e $gw_token.gatewatch-kept || -L $gw_token.gatewatch-kept ]] && mv -n "$gw_token.gatewatch-kept" "$gw_token"
}

gw_place_token() {
  gw_take_token
  [[ -d $gw_token ]] && return 1
  if [[ -e $gw_token || -L $gw_token ]]; then mv -f "$gw_token" "$gw_token.gatewatch-kept" || return; fi
  # -p keeps the prepared file's time, which lies ahead of any file that the gate may refresh.
  gw_sign "$gw_busy.placed" && mkdir -p "${gw_token%/*}" && cp -p "$1/token" "$gw_token"
}

gw_use_token() {
  [[ -f $1/token ]] || return # gatewatch supplies it once the calls that were already running have markers.
  gw_token=$gw_rule_value gw_busy=$gw_dir/busy/$gw_rule_extra gw_pauses=0
  until gw_sign "$gw_busy.lock"; do
    gw_alive "$gw_busy.lock"
    gw_pause || return
  done
  gw_lock=$gw_busy.lock
  while gw_alive "$gw_busy".other.*; do gw_pause || break; done
  ! gw_alive "$gw_busy".other.* && gw_claim "$1" "$gw_rule_uses" && gw_grant=$1 && gw_place_token "$1" && return
  gw_take_token
  rm -f "$gw_lock"
  gw_lock=''
  return 1
}

gw_keep_clear_of_tokens() {
  gw_pauses=0 gw_markers=()
  for gw_rule in "${gw_rules[@]}"; do
    gw_load "$gw_rule" && [[ $gw_rule_kind == token || $gw_rule_kind == keep-clear ]] || continue
    gw_token=$gw_rule_value gw_busy=$gw_dir/busy/$gw_rule_extra gw_marker=$gw_dir/busy/$gw_rule_extra.other.$$
    gw_markers+=("$gw_marker")
    while gw_sign "$gw_marker"; gw_alive "$gw_busy.lock" && ((gw_pauses < 40)); do
      rm -f "$gw_marker"
      gw_pause
    done
    gw_take_token
  done
}

gw_await_note() {
  hash sed || return
  gw_hold=yes gw_note=$1 gw_note_when=$gw_rule_uses gw_note_json=$gw_rule_value gw_note_text=$gw_rule_extra
}

# Puts $2 right after the first match of $1 in the output.
gw_insert() {
  [[ $gw_output =~ $1 ]] || return
  gw_text=${BASH_REMATCH[0]}
  gw_output=${gw_output%%"$gw_text"*}$gw_text$2${gw_output#*"$gw_text"}
}

gw_append_to() {
  gw_insert "$gw_key$1$gw_is"'"([^"\]|\\.)+' "\\n$gw_note_json"
}

gw_explain_json() {
  gw_append_to "$1" && return
  gw_says "$1" '' && { gw_insert "$gw_key$1$gw_is\"" "Blocked by hook\\n$gw_note_json"; return; }
  gw_insert "$gw_key$2$gw_is"'"[a-z]+"' ",\"$1\":\"Blocked by hook\\n$gw_note_json\""
}

gw_explain_refusal() {
  if gw_says permissionDecision '"deny"'; then gw_explain_json permissionDecisionReason permissionDecision
  elif gw_says decision '"block"'; then gw_explain_json reason decision
  else gw_append_to additionalContext; fi
}

gw_add_context() {
  gw_part="\"hookSpecificOutput\":{\"hookEventName\":\"$gw_event\",\"additionalContext\":\"$gw_note_json\"}"
  gw_pattern='^[[:space:]]*([{][[:space:]]*[}][[:space:]]*)?$'
  if [[ $gw_output =~ $gw_pattern ]]; then
    gw_output="{$gw_part}"
  elif ! gw_is_json; then
    return 1
  elif gw_says additionalContext ''; then
    gw_append_to additionalContext
  elif gw_says hookSpecificOutput ''; then
    gw_insert "${gw_key}hookEventName$gw_is\"$gw_event\"" ",\"additionalContext\":\"$gw_note_json\""
  else
    gw_insert '[{]' "$gw_part,"
  fi
}

# Anything printed beside a gate's JSON voids its deny, so the note only ever goes inside that JSON.
# It fails where the note would not reach the agent or could change the verdict; a later call then carries it.
gw_add_note() {
  [[ $gw_output != *'"updated'* ]] && ! gw_says continue false && ! gw_says async true || return
  if gw_json_blocks; then
    [[ $gw_event != UserPromptSubmit ]] || return
    gw_explain_refusal
  elif [[ $gw_status == 2 ]]; then
    [[ $gw_event != UserPromptSubmit ]] && gw_note_stderr=yes
  else
    # On a passing Stop, added context would force another round.
    [[ $gw_status == 0 && $gw_note_when == once ]] && ! gw_heeds stop && gw_add_context
  fi
}

# To add a note, the output is held until the hook exits. Its end is marked, since a background child may hold the pipe.
gw_run_held() {
  exec 9>&1
  gw_run_hook
  gw_status=$?
  printf '}%s%3d\n' "$gw_mark" $gw_status
  return $gw_status
}

gw_pass_on_held() {
  gw_sent=0 gw_note_stderr=''
  IFS= read -r -d '}' -n 512 gw_output
  ((${#gw_output} < 512)) && gw_output+='}'
  gw_says async true && printf %s "$gw_output" >&7 && gw_sent=${#gw_output}
  gw_output+=$(sed "/$gw_mark/q")
  gw_text=${gw_output: -200} gw_text=${gw_text:-$gw_output} gw_text="}$gw_mark${gw_text##*"$gw_mark"}"
  gw_status=${gw_text:${#gw_mark}+1:3} gw_status=${gw_status// /}
  gw_original=${gw_output:0:${#gw_output}-${#gw_text}}
  # Searching megabytes would take so long that the hook could time out. Then only stderr carries the note.
  if ((${#gw_original} > 65536)); then gw_output=${gw_original:0:8192}${gw_original: -8192}; else gw_output=$gw_original; fi
  gw_judge
  gw_said=$?
  if { ((${#gw_original} <= 65536)) || [[ $gw_status:$gw_said == 2:0 ]]; } && gw_add_note && gw_claim "$gw_note" once; then
    if [[ $gw_note_stderr ]]; then printf '\n%s\n' "$gw_note_text" >&8; else gw_original=$gw_output; fi
    gw_record "$gw_note" noted
  fi
  printf %s "${gw_original:gw_sent}" >&7
  cat <&0 >&7 8>&- & # Whatever a background child still prints.
  return $gw_said
}

gw_after_hook() {
  [[ $gw_lock ]] && { gw_take_token; rm -f "$gw_lock"; }
  [[ $gw_marker ]] && rm -f "${gw_markers[@]}"
  [[ $gw_grant ]] || return
  if [[ $gw_verdict == block || $gw_verdict == asked ]]; then gw_record "$gw_grant" refused; else gw_record "$gw_grant" passed; fi
  [[ $gw_verdict == pass ]] && gw_verdict=bypassed
}

gw_before_hook() {
  gw_granted=yes gw_caller=$gw_agent
  gw_try end-turn gw_end_turn
  gw_try disable gw_disable
  [[ $gw_grant ]] || gw_try bypass gw_bypass || gw_try token gw_use_token
  [[ $gw_skip || $gw_lock ]] || gw_keep_clear_of_tokens
  gw_try note gw_await_note
}

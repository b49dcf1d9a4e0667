# shellcheck shell=bash disable=SC2034,SC2154 # shares its variables with shim.sh
# What the shim does for a wrapped hook. `gatewatch wrap` joins this and the client's dialect.sh.
#
# These clients wait until a hook's streams are closed, and some read a verdict from stderr. So both are held.
# A dialect may replace any function. It must have gw_rule_on_call, which sets gw_verdict.

gw_note='' gw_mark=gatewatch-$$-$RANDOM: gw_rules=()

# Most calls meet no grant. grants.sh comes first, since what follows replaces some of its functions.
{
  gw_find_hook && gw_rules=("$gw_dir"/grants/*/"$gw_hook".*)
  # shellcheck source=/dev/null
  [[ -e ${gw_rules[0]-} ]] && . "${0%/*}/grants.sh" || gw_rules=()
} 2>/dev/null

gw_read_call() {
  gw_parse_input
}

gw_has_text() {
  [[ $1 == *[![:space:]]* ]]
}

# Sets gw_text to that JSON object without the objects inside it. Each string is cut to its first word.
gw_outermost() {
  gw_text='{'$(printf %s "$1" | tr '\n' ' ' | sed -E -e 's/\\././g' -e 's/"([A-Za-z_]*)[^"]*"/"\1"/g' \
    -e 's/^[^{]*[{]//' -e :a -e 's/[{][^{}]*[}]/0/g' -e ta)
}

# As gw_says, of what gw_outermost left.
gw_outermost_says() {
  gw_pattern=$gw_key$1$gw_is$2
  [[ $gw_text =~ $gw_pattern ]]
}

gw_say_ended() {
  printf '{"continue":false,"stopReason":"%s"}\n' "$gw_rule_value"
  exit 0
}

# It fails where the note would not reach the agent or could change the verdict; a later call then carries it.
gw_add_note() {
  ((${#gw_output} <= 65536)) && ! gw_says '(updated|modified|tool_input)[A-Za-z]*' '' && ! gw_says continue false || return
  case $gw_verdict in
    block) gw_heeds explains && gw_explain ;;
    pass) [[ $gw_status == 0 && $gw_note_when == once ]] && gw_heeds hears && gw_add_context ;;
    *) return 1 ;;
  esac
}

# Runs the hook with its stderr on 9, after it has reported its pid on 5.
gw_run_wrapped() {
  exec 6< <(exec 5>&- 7>&- 8>&- 9>&- 62>&- 63>&- && printf %s "$gw_input")
  (
    echo "${BASHPID:-$(exec sh -c 'echo $PPID')}" >&5
    exec <&6 2>&9 5>&- 6<&- 7>&- 8>&- 9>&- 62>&- 63>&- && gw_become "${gw_shell[@]}"
  )
  printf %s "$gw_mark$?:"
}

# Sets gw_output, gw_errors and gw_status. What a background child writes later follows a mark, and is joined on.
gw_hold_streams() {
  gw_text=$(exec 9>&1 && printf %s "$gw_mark$(gw_run_wrapped)$gw_mark")
  gw_pattern="^(.*)$gw_mark(.*)$gw_mark([0-9]+):(.*)$gw_mark(.*)$"
  [[ $gw_text =~ $gw_pattern ]] || exit
  gw_output=${BASH_REMATCH[2]}${BASH_REMATCH[4]} gw_errors=${BASH_REMATCH[1]}${BASH_REMATCH[5]}
  gw_status=${BASH_REMATCH[3]}
}

# Gives the client (7 and 8) the hook's answer, and reports its status and verdict.
gw_answer() {
  exec 5>&1
  gw_hold_streams
  gw_own_output=$gw_output gw_own_errors=$gw_errors gw_own_status=$gw_status
  gw_rule_on_call
  if [[ $gw_note ]] && kill -0 $$ && gw_add_note && gw_claim "$gw_note" once; then
    gw_record "$gw_note" noted
  else
    gw_output=$gw_own_output gw_errors=$gw_own_errors gw_status=$gw_own_status
  fi
  trap '' PIPE
  printf %s "$gw_output" >&7
  printf %s "$gw_errors" >&8
  echo "$gw_status $gw_verdict"
}

# $1 is the client's shell. Without one, the wrapper only asks whether all is here.
gw_serve_wrapped() {
  [[ $1 ]] || exit 42
  gw_shell=("$1") gw_unchained=yes gw_plugin=''
  [[ $1 == *bash ]] && gw_shell+=(--norc)
  { [[ $gw_hook ]] && hash cat sed tr && [[ -e /dev/fd/1 ]]; } 2>/dev/null || gw_become "${gw_shell[@]}"
  gw_take_input
  gw_read_call || gw_run_unlogged
  [[ $gw_tools == *"|$gw_tool "* ]] && gw_tool=${gw_tools#*"|$gw_tool "} gw_tool=${gw_tool%%|*}
  exec 7>&1
  # A client may signal this process alone. It waits in `read`, which a trap can interrupt.
  trap 'kill -TERM "$gw_child"; gw_time_out' TERM
  ((${#gw_rules[@]})) && gw_before_hook
  gw_write_log started
  exec 5< <(gw_answer)
  read -r gw_child <&5 || gw_run_unlogged
  read -r gw_status gw_verdict <&5 || gw_status=1 gw_verdict=crash
  gw_finish "$gw_verdict"
  gw_rotate_log
  exit "$gw_status"
}

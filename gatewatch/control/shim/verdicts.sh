# shellcheck shell=bash disable=SC2034,SC2154 # shares its variables with shim.sh
# What a hook's answer means.

gw_events=@EVENTS@ # For each event that can hold an agent: `|NAME HOLDS ANSWER... `.
gw_key='[{,][[:space:]]*"' gw_is='"[[:space:]]*:[[:space:]]*'

gw_look_up_event() {
  gw_answers=' exit ' gw_text=${gw_events#*"|$gw_event "}
  [[ $gw_text == "$gw_events" ]] || gw_answers=" ${gw_text%%|*}"
  [[ $gw_session && $gw_event ]]
}

# Whether the client heeds this kind of answer on this event. gatewatch/hook_events.py explains the names.
gw_heeds() {
  [[ $gw_answers == *" $1 "* ]]
}

gw_says() {
  # $1 is mostly a plain key, whose absence is quicker seen than a pattern is compiled.
  [[ $1 == *[!A-Za-z]* || $gw_output == *\""$1"\"* ]] || return
  gw_pattern=$gw_key$1$gw_is$2
  [[ $gw_output =~ $gw_pattern ]]
}

gw_is_json() {
  [[ $gw_output ]] || return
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

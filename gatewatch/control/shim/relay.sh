# shellcheck shell=bash disable=SC2034,SC2154 # shares its variables with shim.sh
# Passes on the output of a hook whose first byte is in gw_output, and reports on it.

# Reports on a copy of the output. Bash reads a pipe a byte at a time, so it reads only the start itself.
# It reports at each `}`, since the end may be hours away if a background child of the hook holds the pipe.
gw_follow_copy() {
  for ((gw_rounds = 0; gw_rounds < 16; gw_rounds++)); do
    IFS= read -r -d '}' -n 512 gw_part || break
    ((${#gw_part} < 512)) && gw_part+='}'
    gw_output+=$gw_part
    gw_judge
    printf %x "$?"
  done
  gw_pattern='^[[:space:]]*[{]'
  if ((gw_rounds < 16)); then
    ((gw_rounds)) && [[ $gw_part != *[![:space:]]* ]] && printf . && return # The last report stands.
    gw_output+=$gw_part
  elif [[ $gw_output =~ $gw_pattern ]]; then
    gw_pattern='"(async|continue|decision|hookEventName|action|permissionDecision|behavior|additionalContext)'$gw_is'"?[A-Za-z]{0,30}.?'
    gw_text=$({ printf %s "$gw_output" && cat; } | grep -aoE "$gw_pattern")
    gw_output="{${gw_text//$'\n'/,}}"
  else
    cat >/dev/null
  fi
  gw_judge
  printf %x. "$?"
}

if [[ $gw_output ]]; then printf %s "$gw_output"; else printf '\0'; fi >&7
gw_load_verdicts
gw_look_up_event
export LC_ALL # Spares tee the loading of a locale.
exec 5> >(exec 7>&- && gw_follow_copy)
exec tee /dev/fd/5 >&7

# shellcheck shell=bash disable=SC2034,SC2154 # shares its variables with shim.sh
# The two ends of the pipeline that runs a hook in any Bash, and with any input.

# Runs the hook with its output on 9. Bash 3.2 would leave it the pipes of process substitutions, from 63 down.
gw_run_hook() {
  # A here-string saves a process, but only from Bash 5.1 is a short one a pipe, which needs no disk.
  if ((gw_version > 500 && ${#gw_input} < 4000)) && [[ $gw_input == *$'\n' ]]; then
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
  echo "x$gw_tee"
  return $gw_status
}

gw_await_exit() {
  IFS= read -r -d x gw_said
  read -r gw_tee
  gw_await_reports
}

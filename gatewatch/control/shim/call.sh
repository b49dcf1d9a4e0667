# shellcheck shell=bash disable=SC2034,SC2154 # shares its variables with shim.sh
# What each logged call needs. Bash parses all of it every time, so it is kept short.

# From here on the client's stderr is 8, so that no error of the shim's own can reach it.
gw_begin_call() {
  exec 8>&2 2>/dev/null
  trap : XFSZ
  gw_began=${EPOCHREALTIME:-$(date +%s)} gw_more=''
  IFS= read -r -d '' -n 2048 gw_input && gw_more=yes
}

gw_write_log() {
  gw_now=${EPOCHREALTIME:-$(date +%s)}
  [[ -e $gw_log ]] || (umask 077 && : >>"$gw_log")
  printf '%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n' "$gw_now" "$gw_began" "$1" $$ "$gw_session" "$gw_agent" \
    "$gw_event" "$gw_hook" "$gw_tool" "$gw_call" "${gw_plugin//[[:cntrl:]]/ }" >>"$gw_log"
}

gw_load_verdicts() {
  [[ $gw_key ]] && return
  . ./verdicts.sh
}

# Passes the hook's output on to the client (7) as it comes. Most hooks print nothing, and need no tee.
# A report is one byte, so that no timeout can split it: gw_judge's status as a hex digit, or `.` at the end.
gw_relay() {
  trap '' PIPE
  exec 6<&- 8>&-
  IFS= read -r -d '' -n 1 gw_output || { printf . && return; }
  gw_relay_output
}

gw_relay_output() {
  . ./relay.sh
}

# Waits until the output of a hook that has exited is passed on, and returns the last report on that output.
gw_await_reports() {
  for ((gw_rounds = 0; gw_rounds < 600; gw_rounds++)); do
    gw_word=''
    read -r -n 1 -t $gw_grace gw_word
    [[ $gw_word == . ]] && break
    gw_said+=$gw_word
    if [[ -z $gw_word ]] && kill -0 "$gw_tee"; then
      # A background child may hold the pipe. Go on once the relay sleeps, with nothing left to pass on.
      read -r _ _ gw_word _ <"/proc/$gw_tee/stat"
      [[ $gw_word == [RDTZ] ]] || break
    fi
  done
  gw_said=0${gw_said%.}
  return $((16#${gw_said: -1}))
}

gw_finish() {
  gw_verdict=$1
  [[ $gw_granted ]] && gw_after_hook
  gw_write_log "$gw_verdict"
}

# shellcheck disable=SC2329 # a trap runs it
gw_time_out() {
  gw_finish timeout
  trap - TERM
  kill -TERM $$
}

# Two files of about 4 MB are kept. Measuring one costs a process, so it is done now and then.
gw_rotate_log() {
  ((RANDOM % 64)) || find "$gw_log" -size +8192 -exec mv -f {} "$gw_log.1" \;
}

# $1 is the hook's exit status, and $2 what gw_judge made of its output.
gw_conclude() {
  case $1:$2 in
    *:11) gw_finish pass ;;
    *:10) gw_finish block ;;
    2:*) if gw_load_verdicts; gw_look_up_event; gw_heeds exit; then gw_finish block; else gw_finish crash; fi ;;
    0:12) gw_finish asked ;;
    0:*) gw_finish pass ;;
    *) gw_finish crash ;;
  esac
  gw_rotate_log
  exit "$1"
}

# shellcheck shell=bash disable=SC2034,SC2154 # shares its variables with shim.sh
# Tells a listed hook from any other line, and runs either.

# Replaces this process with the line, run by the given shell or by the user's own prefix.
gw_become() {
  [[ $gw_skip ]] && exit 0
  gw_prefix=${GATEWATCH_CHAINED_PREFIX:-${GATEWATCH_INHERITED_PREFIX-}}
  [[ $gw_unchained ]] && gw_prefix=''
  case $gw_prefix in
    '') set -- "$@" -c "$gw_line" ;;
    ?*' -'*) set -- /bin/sh -c "exec \"\$0\" -${gw_prefix##* -} \"\$1\"" "${gw_prefix% -*}" "$gw_line" ;;
    *) set -- "$gw_prefix" "$gw_line" ;;
  esac
  # Bash has put its own options in place of inherited ones. Only Linux still shows what those were.
  if ((gw_version < 500)) || [[ ${SHELLOPTS@a}${BASHOPTS@a} == *x* ]]; then
    export -n SHELLOPTS BASHOPTS
    while IFS= read -r -d '' gw_text; do
      [[ $gw_text == SHELLOPTS=* || $gw_text == BASHOPTS=* ]] && set -- /usr/bin/env "$gw_text" "$@"
    done 2>/dev/null </proc/$$/environ
  fi
  export "${gw_kept[@]}" 2>/dev/null
  exec "$@"
}

# The Bash tool, an MCP server, the status line, or a hook that is not listed yet.
gw_pass_on() {
  if [[ -z ${CLAUDE_PROJECT_DIR-} || $gw_line == 'source '*/shell-snapshots/* || $gw_line == *'&& pwd -P >| '*-cwd* ]]; then
    [[ ${SHELL-} == *bash* || ${SHELL-} == *zsh* ]] && gw_become "$SHELL"
  fi
  # A hook has already been through /bin/sh, so a name that dash would drop marks an MCP server.
  gw_has_odd_names 2>/dev/null </proc/$$/environ && gw_become "$BASH" --norc -p
  gw_become /bin/sh
}

gw_has_odd_names() {
  while IFS= read -r -d '' gw_text; do
    [[ ${gw_text%%=*} == *[!A-Za-z0-9_]* || $gw_text == [0-9]* ]] && return
  done
  return 1
}

# A command that holds a secret is listed masked, and known by the checksum that follows.
gw_is_listed() {
  IFS= read -r -d '' gw_text || return
  if read -r gw_part; then [[ $gw_part == "$(printf %s "$gw_line" | cksum)" ]]; else [[ $gw_text == "$gw_line" ]]; fi
}

gw_find_hook() {
  for gw_file in "$gw_dir/hooks/${#gw_line}-"*; do
    gw_is_listed <"$gw_file" && gw_hook=${gw_file##*/} && return
  done
  return 1
}

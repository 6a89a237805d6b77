# shellcheck shell=bash
_tailrace() {
  # COMP_WORDS is cut at every = and :, so the line is split again. Bash replaces only what follows the last cut.
  local line=${COMP_LINE:0:COMP_POINT} words word
  read -ra words <<<"$line"
  [[ $line != *[[:space:]] ]] || words+=("")
  local last=${words[${#words[@]} - 1]}
  local kept=${last%"$2"}
  COMPREPLY=()
  while IFS=$'\t' read -r word _; do
    COMPREPLY+=("${word#"$kept"}")
  done <<<"$("${1/#\~/$HOME}" complete "${words[@]:1}" 2>/dev/null)"
  case ${COMPREPLY[0]} in
    "") COMPREPLY=() ;;
    *=) compopt -o nospace 2>/dev/null ;;
  esac
}
complete -o default -F _tailrace tailrace

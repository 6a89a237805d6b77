#compdef tailrace
_tailrace() {
  local word help
  local -a whole keys
  ${~words[1]} complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null | while IFS=$'\t' read -r word help; do
    if [[ $word == *= ]]; then
      keys+=("$word")
    else
      whole+=("$word${help:+:$help}")
    fi
  done
  if (($#whole + $#keys)); then
    _describe tailrace whole -- keys -S ''
  else
    compset -P '--*='
    _files
  fi
}

# From a folder of $fpath this file is the function's body. Otherwise it is being sourced.
if [[ $funcstack[1] == _tailrace ]]; then
  _tailrace "$@"
else
  compdef _tailrace tailrace
fi

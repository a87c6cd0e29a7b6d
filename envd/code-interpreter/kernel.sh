# Sourced by the shell that runs bash cells. Braces with 2>/dev/null hide our commands from `set -x`.

# These keep the pipes, whatever a cell redirects.
exec 8>&1 9>&2
__errexit= __on_error=

# Prints the marker that cell-pipes.ts waits for.
PROMPT_COMMAND='{
  builtin printf -v __marker "brood-cell %09d %03d" $__cell $?
  PS1=
  [[ $- != *e* ]] || { __errexit=1; set +e; }
  builtin printf "\0%s" "$__marker" >&8
  builtin printf "\0%s" "$__marker" >&9
} 2>/dev/null'

# `set -e` must end the cell and not the shell. A cell runs under an `eval` whose status is tested, where bash notes the
# option but does not act on it. The ERR trap acts instead: it returns from each function, and then from the cell.
__begin_cell() {
  [[ -z $__errexit ]] || set -e
  __errexit= __is_leaving=
  set -E
  __trap_errors
}

__trap_errors() {
  builtin trap 'if { __status=$?; [[ ${BASH_SOURCE-} ]]; } 2>/dev/null; then
    if { [[ -z $__is_leaving ]]; } 2>/dev/null; then { __return $__status && :; } 2>/dev/null; '"$__on_error"'
    fi
    { if [[ $- == *e* ]]; then __is_leaving=1; [[ $BASHPID == $$ ]] || exit $__status; return $__status; fi; } 2>/dev/null
  fi' ERR
}

__return() { return "$1"; }

# A cell's own ERR trap runs as a part of ours.
trap() {
  [[ ${1-} != -- ]] || shift
  if [[ ${2-} == RETURN && $1 != - ]]; then
    # Not for this function's own return.
    builtin trap '[[ ${FUNCNAME-} == trap ]] || { :'$'\n'"$1"$'\n}' "${@:2}"
  else
    builtin trap "$@" || return
  fi
  if [[ " ${*:2} " == *" ERR "* && $1 != -p || $* == ERR ]]; then
    [[ $1 == - || $# == 1 ]] && __on_error= || __on_error=$1
    __trap_errors
  fi
}
# Or bash would undo, at its return, what it did to the DEBUG and RETURN traps.
declare -ft trap

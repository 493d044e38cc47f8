import type { Mark } from './frames.ts';

/** Ends process $1 and its descendants, each frozen first so that none can start another. */
const KILL_TREE = `_q_kill() {
  kill -STOP "$1" || return
  if [ -d /proc/self ]; then
    _q_children=$(grep -ls "^PPid:[[:space:]]*$1\\$" /proc/[0-9]*/status | cut -d/ -f3)
  else
    _q_children=$(pgrep -P "$1")
  fi
  for _q_child in $_q_children; do _q_kill "$_q_child"; done
  kill -KILL "$1"
}`;

/**
 * What every shell is taught first. Both ways to run something answer with two frames, the output
 * with the exit code and then the errors, and neither needs a temporary file.
 *
 * `_q_call` is for our own commands, which leave nothing running.
 *
 * `_q_run` is for scripts, which may leave a daemon that holds their output. So they write to
 * relays, which carry on into /dev/null when we are gone, and the end of their errors is a line
 * instead of the end of the pipe (BusyBox's sed reads one line further). A third frame says that
 * the relays have ended, which shows that nothing can write into later frames.
 */
export const shellLibrary = (mark: Mark): string => `exec 2>/dev/null
LC_ALL=C PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin
export LC_ALL PATH
unset CDPATH
_q_end() { ${mark.print('"$1"')}; }
_q_call() {
  { _q_errors=$(eval "shift; $1" 2>&1 >&3 3>&- </dev/null); _q_end $?; } 3>&1
  printf %s "$_q_errors"
  _q_end 0
}
_q_run() {
  {
    {
      (eval "shift; $1")
      _q_end $?
      printf '\\n%s\\n\\n' ${mark.first} >&2
    } 2>&1 >&3 3>&- | {
      _q_errors=$(sed '/^${mark.first}$/q')
      printf %s "$_q_errors" >&3
      _q_end 0 >&3
      exec >/dev/null 3>&-
      read -r _ && exec cat
    }
  } 3>&1 | { cat || exec cat >/dev/null; }
  _q_end 0
}
${KILL_TREE}
`;

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { shellQuote } from '../core/text/shell-quote.ts';

const HEAD = `#!/bin/sh
cd "$(dirname "$0")" || exit 1
. ./functions
`;

const FUNCTIONS = `# Sets $pid from a pid file, and succeeds if that process is this host's and alive.
running() {
  [ -s "$1" ] && read -r pid <"$1" || return 1
  if [ -d /proc/self/task ]; then
    # A zombie has no working folder, and a stranger with a reused pid has another.
    for thread in /proc/"$pid"/task/*; do [ "$thread/cwd" -ef . ] && return 0; done
    return 1
  fi
  ps -o command= -p "$pid" | grep -qE '/etcd$|\\./(launch|supervisor)$'
}

# The kernel takes the working folder from a process that exits before it closes its files. Until
# then it holds its ports and locks, and a thread that is no zombie has the flag PF_EXITING.
exiting() {
  [ -s "$1" ] && read -r pid <"$1" || return 1
  for thread in /proc/"$pid"/task/*; do
    read -r stat 2>/dev/null <"$thread/stat" || continue
    set -- \${stat##*) }
    [ "$1" != Z ] && [ $(($7 & 4)) -ne 0 ] && return 0
  done
  return 1
}

# Ends the process of a pid file, frozen or not, with SIGKILL after ten seconds.
end() {
  if running "$1"; then
    kill -s "$2" "$pid" 2>/dev/null
    kill -s CONT "$pid" 2>/dev/null
  fi
  tries=0
  while running "$1" || exiting "$1"; do
    tries=$((tries + 1))
    [ "$tries" -ne 200 ] || kill -s KILL "$pid" 2>/dev/null
    [ "$tries" -lt 600 ] || { echo "process $pid will not end" >&2; return 1; }
    sleep 0.05
  done
}
`;

const START = `${HEAD}
if [ -e supervised ]; then program=supervisor file=supervisor.pid; else program=launch file=etcd.pid; fi
if running "$file"; then exit 0; fi
end "$file" TERM || exit
exec 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-
if command -v setsid >/dev/null; then detach=setsid; else detach=nohup; set -m; fi
env -i PATH="$PATH" "$detach" sh "./$program" </dev/null >>etcd.log 2>&1 &
echo $! >"$file"
`;

const STOP = `${HEAD}
end supervisor.pid TERM && end etcd.pid "\${1:-TERM}" && rm -f supervisor.pid etcd.pid
`;

const STATUS = `${HEAD}
running etcd.pid && echo "$pid"
`;

const SUPERVISOR = `${HEAD}
# Leaves the last child's pid behind, so that whoever stops this loop finds it.
trap '[ -z "$!" ] || echo $! >etcd.pid; exit' TERM
while [ -e ./launch ]; do
  if ! running etcd.pid; then
    sh ./launch &
    echo $! >etcd.pid
    wait $!
  fi
  sleep 0.5
done
`;

export const asUser = (id: number): string[] => [
  'setpriv',
  `--reuid=${id}`,
  `--regid=${id}`,
  '--clear-groups',
];

const launch = (bin: string, user?: number): string => `#!/bin/sh
set -a
. ./etcd.env
exec ${[...(user ? asUser(user) : []), join(bin, 'etcd')].map(shellQuote).join(' ')}
`;

const gate = (name: string): string => `#!/bin/sh
# Stands in for ssh: runs its arguments, unless the host is out of reach.
if [ -e "$(dirname "$0")/unreachable" ]; then
  echo ${shellQuote(`ssh: connect to host ${name} port 22: No route to host`)} >&2
  exit 255
fi
exec "$@"
`;

/** Gives a host's folder its stand-ins for an init system and for ssh. */
export function writeScripts(folder: string, name: string, bin: string, user?: number): void {
  const scripts = {
    functions: FUNCTIONS,
    start: START,
    stop: STOP,
    status: STATUS,
    supervisor: SUPERVISOR,
    launch: launch(bin, user),
    gate: gate(name),
  };
  for (const [file, text] of Object.entries(scripts)) {
    writeFileSync(join(folder, file), text, { mode: 0o755 });
  }
}

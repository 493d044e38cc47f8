import type { Host } from '../host/host.ts';

/** The end of etcd's log. */
export interface Log {
  readonly source: string;
  readonly text: string;
}

// Enough for the usage text or the stack traces that follow the deciding line.
const TAIL = 'printf "%s\\n" "$log"; tail -c 131072 "$log"';

/** The newest log of the etcd pod's container, which outlives the container. */
export const podLog = (host: Host): Promise<Log | undefined> =>
  readLog(
    host,
    `log=
    for f in /var/log/pods/kube-system_etcd-*/etcd/*.log; do
      [ -f "$f" ] && { [ -z "$log" ] || [ "$f" -nt "$log" ]; } && log=$f
    done
    [ -n "$log" ] || exit
    ${TAIL}`,
    [],
  );

export const journalOf = (host: Host, unit: string): Promise<Log | undefined> =>
  readLog(
    host,
    'printf "journalctl -u %s\\n" "$1"; journalctl -q --no-pager --all -o cat -n 600 -u "$1"',
    [unit],
  );

/** The first of these paths that is a regular file, through any links. */
export const firstLogOf = (host: Host, paths: readonly string[]): Promise<Log | undefined> =>
  readLog(
    host,
    `for log; do
      [ -f "$log" ] || continue
      case $log in /proc/*) log=$(readlink "$log") ;; esac
      ${TAIL}
      exit
    done
    exit 1`,
    paths,
  );

async function readLog(
  host: Host,
  script: string,
  args: readonly string[],
): Promise<Log | undefined> {
  const { exitCode, stdout } = await host.run(script, args);
  const end = stdout.indexOf('\n');
  if (exitCode !== 0 || end < 0) return undefined;
  return { source: stdout.toString('utf8', 0, end), text: stdout.toString('utf8', end + 1) };
}

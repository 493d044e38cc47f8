import type { Host, RunResult } from '../../host/host.ts';
import { parseDate } from '../../host/scripts.ts';

/** The end of etcd's log. */
export interface Log {
  readonly source: string;
  readonly text: string;
  /** By the host's clock, where it is a file. */
  readonly modifiedMs: number | undefined;
}

const SEARCH_MS = 30_000;

// A crash lists every goroutine, which can push the deciding line megabytes back.
const WITHOUT_IDLE_STACKS = String.raw`sed -E '/goroutine [0-9]+ .*\[([^r]|runnable)/,/goroutine [0-9]+ .*\[running/{
/goroutine [0-9]+ .*\[running/b
/^([^ ]+ stderr F )?(goroutine [0-9]|created by |[[:space:]]+[^ ]+:[0-9]+( .*)?$|[a-z][^ ]*\(.*\)$|$)/d
}' | tail -c 131072`;
const TAIL = `printf '%s\\n' "$log"; date -r "$log" +%s 2>/dev/null || echo
[ -n "$has_stacks" ] || { tail -c 131072 "$log"; exit 0; }
tail -c 4194304 "$log" | ${WITHOUT_IDLE_STACKS}`;
const JOURNAL = `printf 'journalctl -u %s\\n\\n' "$1"
journalctl -q --no-pager --all -o cat -n 6000 -u "$1" | ${WITHOUT_IDLE_STACKS}`;

// The zone comes first, for the format that names none. Binary junk after a power cut must not end the search.
const MATCHING = `LC_ALL=C tr -d '\\000' | LC_ALL=C grep -E -e "$pattern" | cut -c 1-700 | tail -n 4000`;

const SEARCH = `printf '%s\\n\\n' "$log"; date +%z
for f; do tail -c 33554432 "$f"; echo; done | ${MATCHING}`;

const SEARCH_JOURNAL = `printf 'journalctl -u %s\\n\\n' "$1"; date +%z
journalctl -q --no-pager --all -o short-unix -n 100000 -u "$1" | ${MATCHING}`;

/**
 * Each of these gives the log's end. With a `pattern` for `grep -E`, it gives the host's time zone
 * and then the matching lines, from further back.
 */
export type LogPattern = string | undefined;

/** The logs of the etcd pod's containers, which outlive them. The end is that of the newest. */
export const podLog = (host: Host, pattern?: LogPattern): Promise<Log | undefined> =>
  readLog(
    host,
    `log=
    for f in /var/log/pods/kube-system_etcd-*/etcd/*.log; do
      [ -f "$f" ] && { [ -z "$log" ] || [ "$f" -nt "$log" ]; } && log=$f
    done
    [ -n "$log" ] || exit
    ${pattern ? `set -- $(ls -tr /var/log/pods/kube-system_etcd-*/etcd/*.log* | grep -v '[.]gz$' | tail -n 8)\n${SEARCH}` : TAIL}`,
    [],
    pattern,
  );

export const journalOf = (
  host: Host,
  unit: string,
  pattern?: LogPattern,
): Promise<Log | undefined> => readLog(host, pattern ? SEARCH_JOURNAL : JOURNAL, [unit], pattern);

/** The first of these paths that is a regular file, through any links. */
export const firstLogOf = (
  host: Host,
  paths: readonly string[],
  pattern?: LogPattern,
): Promise<Log | undefined> =>
  readLog(
    host,
    `for log; do
      [ -f "$log" ] || continue
      case $log in /proc/*) log=$(readlink "$log") ;; esac
      ${pattern ? `[ -r "$log" ] || exit; set -- "$log"\n${SEARCH}` : TAIL}
      exit
    done
    exit 1`,
    paths,
    pattern,
  );

async function readLog(
  host: Host,
  script: string,
  args: readonly string[],
  pattern: LogPattern,
): Promise<Log | undefined> {
  if (pattern)
    return logIn(
      await host.run(`pattern=$1; shift\n${script}`, [pattern, ...args], { timeoutMs: SEARCH_MS }),
    );
  const log = logIn(await host.ask(`has_stacks=\n${script}`, args));
  const mayBeCut = script.includes(TAIL) && log?.text.includes('goroutine ');
  return mayBeCut ? logIn(await host.ask(`has_stacks=yes\n${script}`, args)) : log;
}

function logIn({ exitCode, stdout }: RunResult): Log | undefined {
  const [, source, modified, text] = /^(.*)\n(.*)\n([^]*)/.exec(stdout.toString()) ?? [];
  if (exitCode !== 0 || source === undefined || text === undefined) return undefined;
  return { source, text, modifiedMs: parseDate(modified)?.to };
}

import type { Lineage } from '../history/histories.ts';
import { hex } from '../model/id.ts';
import type { ReachedHost } from '../model/observation.ts';
import type { Evidence } from '../model/report.ts';

// What etcd says as it dies of damage that a bounded read of the disk can miss.
const DIED_OF_DAMAGE =
  /crc mismatch|wal: (file not found|max entry size)|failed to recover v3 backend|freepages: |invalid database|invalid page type|page \d+ already freed/i;
const DIED_OF_AMNESIA = /tocommit\(\d+\) is out of range/;

function lastWordsMatch({ facts, disk }: ReachedHost, pattern: RegExp): boolean {
  // Restored data is at term 1 until it has run, so the log speaks of the data that it replaced.
  if (disk.kind === 'data' && disk.log?.origin === 'restore' && disk.log.term <= 1) return false;
  return facts.process.kind === 'none' && pattern.test(facts.lastWords?.line ?? '');
}

export function damageOn(host: ReachedHost): Evidence | undefined {
  if (host.disk.kind === 'corrupt') return { source: 'disk', detail: host.disk.reason };
  if (host.disk.kind !== 'data' || !lastWordsMatch(host, DIED_OF_DAMAGE)) return undefined;
  return { source: 'disk', detail: `etcd could not open ${host.facts.dataDir}` };
}

/** Why a host that is set up to run a member has nothing to run it from. */
export function lossOn(host: ReachedHost, { blank, retired }: Lineage): Evidence | undefined {
  const { disk, facts } = host;
  if (facts.config.kind !== 'read' || facts.dataDir === undefined) return undefined;
  const says = (what: string): Evidence => ({ source: 'disk', detail: `${facts.dataDir} ${what}` });
  if (disk.kind === 'empty') return says('holds no log and no database');
  if (disk.kind === 'no-log') return says('has a database but no log');
  if (disk.kind !== 'data') return undefined;
  if (blank.some((copy) => copy.host === host)) {
    return says('has only what a start on an empty disk leaves: no client write');
  }
  if (retired.some((copy) => copy.host === host)) {
    return says(`holds the data of ${hex(disk.memberId)}, which is no longer a member`);
  }
  return lastWordsMatch(host, DIED_OF_AMNESIA) && !facts.supervisor.claimsHealthy
    ? says('has lost log entries that this member acknowledged')
    : undefined;
}

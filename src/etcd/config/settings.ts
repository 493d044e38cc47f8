import { isIP } from 'node:net';
import type { Settings } from '../../core/model/seat.ts';
import { MEMBERSHIP_FLAGS, normalised, redacted, wantedInstead } from './flags.ts';
import type { Sources } from './launch.ts';
import type { Reading } from './reading.ts';
import { isKnown } from './traced.ts';

export interface Values {
  /** With their secrets. */
  readonly known: ReadonlyMap<string, string>;
  readonly unresolved: readonly string[];
}

export function valuesOf({ entries, open }: Sources, reading: Reading): Values {
  const known = new Map<string, string>();
  const unresolved = open ? MEMBERSHIP_FLAGS.filter((flag) => !entries.has(flag)) : [];
  for (const [flag, { value }] of entries) {
    if (flag === 'config-file') continue;
    if (!isKnown(value.value)) {
      unresolved.push(flag);
      continue;
    }
    known.set(flag, normalised(flag, value.value));
    const wanted = wantedInstead(flag, value.value);
    if (wanted) reading.problem(`${flag} must be ${wanted}`, value);
  }
  return { known, unresolved: unresolved.sort() };
}

export const withoutSecrets = ({ known }: Values): Settings =>
  Object.fromEntries([...known].map(([flag, value]) => [flag, redacted(flag, value)]));

/** Settings that are each well formed, and that etcd refuses all the same. */
export function conflictsIn({ known, unresolved }: Values, isYaml: boolean): string[] {
  const conflicts: string[] = [];
  const seeds = ['initial-cluster', 'discovery', 'discovery-srv', 'discovery-endpoints'];
  const given = seeds.filter((flag) => known.get(flag));
  if (given.length > 1) conflicts.push(`${given.join(' and ')} exclude each other`);

  const advertised =
    known.has('advertise-client-urls') || unresolved.includes('advertise-client-urls');
  const isProxy = (known.get('proxy') ?? 'off') !== 'off';
  if (!isYaml && !isProxy && known.has('listen-client-urls') && !advertised) {
    conflicts.push('listen-client-urls needs advertise-client-urls beside it');
  }
  for (const [flag, value] of known) {
    if (flag.startsWith('listen-') && value.split(',').some(hasHostName)) {
      conflicts.push(`${flag} must name IP addresses or localhost`);
    }
  }
  if (unresolved.includes('heartbeat-interval') || unresolved.includes('election-timeout'))
    return conflicts;
  const heartbeatMs = Number(known.get('heartbeat-interval') ?? 100);
  const electionMs = Number(known.get('election-timeout') ?? 1000);
  if (electionMs < 5 * heartbeatMs || electionMs > 50_000) {
    conflicts.push('election-timeout must be from 5 times heartbeat-interval up to 50000');
  }
  return conflicts;
}

function hasHostName(url: string): boolean {
  const host = /^https?:\/\/([^[\]@/:]+):\d+$/.exec(url.trim())?.[1];
  return host !== undefined && host !== 'localhost' && isIP(host) === 0;
}

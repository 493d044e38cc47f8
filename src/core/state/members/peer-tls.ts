import type { Settings } from '../../model/instance.ts';
import { settingsOf } from '../../model/observation.ts';
import { labelOf, reachedHostOf, type MemberState } from '../cluster-state.ts';

const [MIN, MAX, SUITES] = ['tls-min-version', 'tls-max-version', 'cipher-suites'];

/** One of the facts that together leave two members no handshake. Only a setting has a `flag`. */
export interface TlsLimit {
  readonly on: MemberState;
  readonly flag?: string;
  readonly detail: string;
}

const settingsIn = ({ host }: MemberState): Settings => (host && settingsOf(host)) ?? {};

const limitBy = (on: MemberState, flag: string): TlsLimit => ({
  on,
  flag,
  detail: `${flag} is ${settingsIn(on)[flag]} on ${labelOf(on)}`,
});

/** Go has two names for each ChaCha20 suite. */
const suitesOf = (state: MemberState): string[] =>
  (settingsIn(state)[SUITES] ?? '')
    .split(',')
    .map((name) => name.trim().replace(/(?<=POLY1305)_SHA256$/, ''))
    .filter(Boolean);

function wrongKey(on: MemberState, suites: readonly string[]): TlsLimit | undefined {
  const type = reachedHostOf(on)?.facts.certificates.find(({ use }) => use === 'peer')?.keyType;
  if (!type || suites.some((name) => name.includes(type === 'rsa' ? '_RSA_' : '_ECDSA_')))
    return undefined;
  return { on, detail: `${labelOf(on)} has an ${type.toUpperCase()} key` };
}

/** Empty unless the settings of these two rule out a handshake, in one direction at least. */
export function tlsClash(a: MemberState, b: MemberState): TlsLimit[] {
  const ends = [a, b];
  if (!ends.every(({ member }) => member.peerUrls.every((url) => url.startsWith('https:'))))
    return [];
  const capped = ends.find((end) => settingsIn(end)[MAX] === 'TLS1.2');
  // TLS 1.3 goes by no list of suites.
  if (!capped) return [];
  const ceiling = limitBy(capped, MAX);
  const floor = ends.find((end) => end !== capped && settingsIn(end)[MIN] === 'TLS1.3');
  if (floor) return [ceiling, limitBy(floor, MIN)];

  const choosy = ends.filter((end) => suitesOf(end).length > 0);
  if (choosy.length === 0) return [];
  const shared = choosy
    .flatMap(suitesOf)
    .filter((name) => choosy.every((end) => suitesOf(end).includes(name)));
  const limits = [
    ...choosy.map((end) => limitBy(end, SUITES)),
    { on: capped, detail: ceiling.detail },
  ];
  if (shared.length === 0) return limits;
  const key = wrongKey(a, shared) ?? wrongKey(b, shared);
  return key ? [...limits, key] : [];
}

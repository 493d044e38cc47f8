import { InputError } from './input-error.ts';

/** Every finding's code, root causes first: a report lists equal severities in this order. */
export const FINDING_CODES = [
  'data-misplaced',
  'history-replaced',
  'writes-left-out',
  'split-brain',
  'data-diverged',
  'member-quarantined',
  'disk-full',
  'data-unreadable',
  'cannot-start',
  'no-quorum',
  'force-new-cluster-set',
  'volume-missing',

  'cert-invalid',
  'member-data-lost',
  'member-data-corrupt',
  'member-orphaned',
  'member-down',
  'alarm',
  'clients-refused',
  'apiserver-down',
  'repair-interrupted',
  'duplicate-identity',
  'member-unstarted',
  'learner-stuck',
  'member-missing',
  'peer-url-mismatch',
  'partial-partition',
  'slow-disk',
  'leader-unstable',
  'member-lagging',
  'wrong-responder',
  'false-healthy',
  'pod-not-ready',
  'stray-manifest',
  'config-drift',
  'data-ephemeral',
  'members-colocated',
  'unsafe-bootstrap',
  'initial-cluster-stale',
  'apiserver-endpoints-stale',
  'cert-expiring',
  'quota-near',
  'fragmented',
  'backup-stale',
  'even-size',
  'version-unsafe',
  'version-skew',
  'clock-skew',
  'evidence-missing',
  'amnesia-possible',
] as const;

export type FindingCode = (typeof FINDING_CODES)[number];

export const isFindingCode = (text: string): text is FindingCode =>
  FINDING_CODES.some((code) => code === text);

export function rejectUnknownCodes(texts: readonly string[] = []): void {
  const unknown = texts.find((text) => !isFindingCode(text));
  if (unknown === undefined) return;
  throw new InputError(
    `there is no finding ${JSON.stringify(unknown)}`,
    '`quorate explain` lists them.',
  );
}

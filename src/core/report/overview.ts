// What a person reads first: the worst fault and its effect, and the one thing to do next.
import type { FindingCode } from '../model/codes.ts';
import type { ClusterReport, Status } from '../model/report.ts';
import { quorumOf } from '../state/cluster-state.ts';
import { count } from '../text/words.ts';
import { entriesOf, type Entry } from './entries.ts';

export const WORST_STATUS_FIRST: readonly Status[] = ['critical', 'unknown', 'warning', 'ok'];

export interface Overview {
  readonly report: ClusterReport;
  readonly headline: string;
  /** The quorum arithmetic. */
  readonly margin: string;
  readonly entries: readonly Entry[];
}

export function overviewOf(report: ClusterReport): Overview {
  const entries = entriesOf(report.findings, report.members);
  return { report, headline: headlineOf(report, entries), margin: marginOf(report), entries };
}

export const worstFirst = <T extends { readonly report: ClusterReport }>(all: readonly T[]): T[] =>
  all.toSorted(
    (a, b) =>
      WORST_STATUS_FIRST.indexOf(a.report.status) - WORST_STATUS_FIRST.indexOf(b.report.status),
  );

const isFault = ({ severity }: Entry): boolean => severity !== 'info';
const isGap = ({ code }: Entry): boolean => code === 'evidence-missing';

function headlineOf(report: ClusterReport, entries: readonly Entry[]): string {
  const { status, hasQuorum, tolerates, voters, votersUp, members } = report;
  const say = (effect: string, entry: Entry | undefined): string =>
    entry
      ? `${effect}: ${entry.impact?.cause ?? asClause(entry.summary, report).replace(': ', '; ')}`
      : effect;
  if (status === 'unknown') return say('Its health is not known', entries.find(isGap));

  const [worst] = entries.filter(isFault);
  if (!worst) return hasQuorum ? 'No fault was found' : 'No quorum was seen';
  const gravest = entries.filter(({ severity }) => severity === worst.severity);
  const felt = gravest.find(({ impact }) => impact);
  if (felt?.impact) {
    // Only a member that answers has a version.
    const isOut = ({ member }: Entry): boolean =>
      members.some(({ id, version, state }) => id === member && !version && state !== 'no quorum');
    return say(felt.impact.effect, felt.impact.cause ? felt : (gravest.find(isOut) ?? felt));
  }
  if (!hasQuorum) return say('Reads and writes may fail', worst);
  const isLastStraw = tolerates === 0 && votersUp < voters;
  return say(isLastStraw ? 'One more failure stops the cluster' : 'Serving, but at risk', worst);
}

/** A name keeps its capital. */
function asClause(summary: string, { members }: ClusterReport): string {
  const [word = ''] = summary.split(' ', 1);
  const isName =
    word === 'Kubernetes' || members.some(({ name, host }) => [name, host].includes(word));
  return /^[A-Z][a-z]*$/.test(word) && !isName
    ? word.toLowerCase() + summary.slice(word.length)
    : summary;
}

function marginOf(report: ClusterReport): string {
  const { histories, hasQuorum, tolerates, voters, votersUp, findings, status } = report;
  if (histories > 1)
    return `is split into ${histories} histories: restart nothing until one is chosen`;
  if (voters === 0)
    return status === 'critical' ? 'has no working member' : 'could not be asked about its members';
  if (!hasQuorum) {
    const isSure = findings.some(({ code }) => code === 'no-quorum');
    const needed = `it takes ${quorumOf(voters)} of ${count(voters, 'voter')}`;
    return isSure ? `has no quorum (${needed})` : `was not seen to have a quorum (${needed})`;
  }
  const spare = tolerates === 0 ? 'no further failure' : count(tolerates, 'more failure');
  return `survives ${spare} (${votersUp} of ${count(voters, 'voter')} up, ${quorumOf(voters)} needed)`;
}

/** Their commands bring a member back, which helps even while a worse fault waits for a person. */
const MENDS_MEMBERS: readonly FindingCode[] = [
  'member-orphaned',
  'member-down',
  'apiserver-down',
  'duplicate-identity',
  'member-unstarted',
  'learner-stuck',
  'member-missing',
  'peer-url-mismatch',
];

/** The remedy of an entry that is to be followed first. */
export const firstRemedy = ({ remedies }: Entry): Entry['remedies'][0] =>
  remedies.find(({ command }) => command !== undefined) ?? remedies[0];

/** The one entry to act on, among all the clusters. */
export function nextEntry(overviews: readonly Overview[]): Entry | undefined {
  const sorted = worstFirst(overviews);
  const entries = sorted.flatMap((one) => one.entries);
  const hasCommand = (entry: Entry): boolean => firstRemedy(entry).command !== undefined;
  const [worst] = sorted;
  const lead = worst?.entries.find(worst.report.status === 'unknown' ? isGap : isFault);
  if (!lead) return entries.find(isFault) ?? entries.find(hasCommand);
  const runnable = entries.filter(isFault).filter(hasCommand);
  return (
    worst?.entries.find((one) => one.code === 'repair-interrupted' && hasCommand(one)) ??
    runnable.find(
      (one) =>
        one === lead ||
        one.severity === 'critical' ||
        one.code === 'repair-interrupted' ||
        MENDS_MEMBERS.includes(one.code),
    ) ??
    lead
  );
}

/** In an emergency no command is shown but the next. Otherwise the faults can be fixed in any order. */
export const isUrgent = (overviews: readonly Overview[]): boolean =>
  overviews.some(
    ({ report, entries }) =>
      report.status === 'critical' || entries.some(({ code }) => code === 'repair-interrupted'),
  );

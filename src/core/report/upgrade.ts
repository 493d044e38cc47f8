// What stands in the way of another version of etcd, by etcd's upgrade guides and its own checks.
import { hasFlag, releaseOf } from '../model/flag-versions.ts';
import { hex } from '../model/id.ts';
import { InputError } from '../model/input-error.ts';
import type { Member } from '../model/member.ts';
import { unfinishedWork, type ReachedHost } from '../model/observation.ts';
import { faultsOfRelease, firstSoundRelease } from '../model/release-faults.ts';
import {
  labelOf,
  reachedHostOf,
  type ClusterState,
  type MemberState,
} from '../state/cluster-state.ts';
import { rejectedSettings, unknownFlag } from '../state/hosts/rejected-settings.ts';
import { CHECK, text, type Text } from '../text/command.ts';
import { listed, unique } from '../text/words.ts';
import { remedyAsGiven } from './advice.ts';
import { examine } from './diagnose.ts';

/** What a data folder of 3.5 has that 3.6 takes differently. */
export type V2Remains =
  | { readonly kind: 'unreadable'; readonly reason: string }
  | {
      readonly kind: 'read';
      readonly inSnapshot: boolean;
      /** Among the entries that a start applies again. */
      readonly inLog: boolean;
      /** 3.5 goes by the v2 store's list, and 3.6 by this one. */
      readonly databaseMembers: readonly Member[];
    };

export interface UpgradeIssue {
  readonly cause: 'health' | 'unknown' | 'version' | 'setting' | 'v2-data' | 'membership';
  readonly host?: string | undefined;
  readonly reason: string;
  readonly remedy: Text;
}

export interface UpgradeVerdict {
  readonly cluster: string;
  readonly safe: boolean;
  readonly obstacles: readonly UpgradeIssue[];
  /** Worth knowing, and no reason to hold back. */
  readonly notes: readonly UpgradeIssue[];
}

type Issue = UpgradeIssue & { readonly isNote?: boolean };

/** By minor version: the patch release from which etcd's guide allows the next one. */
const LEAST_PATCH: Readonly<Record<number, number>> = { 5: 26, 6: 11 };

/** Without a leading "v", as in an image's tag. */
export function parseRelease(text: string): string {
  const version = /^v?(3\.\d{1,3}\.\d{1,4})(?:-\d+)?$/.exec(text)?.[1];
  if (version !== undefined) return version;
  throw new InputError(
    `${JSON.stringify(text)} is not a release of etcd 3`,
    'Give all three numbers, as in --upgrade-to 3.6.14.',
  );
}

const versionOf = ({ copy }: MemberState): string | undefined => copy?.answer?.version;
const minorIn = (version: string | undefined): number | undefined => releaseOf(version)?.[0];

/** The hosts whose `V2Remains` the verdict needs. */
export const hostsLeavingV2 = ({ members }: ClusterState, target: string): ReachedHost[] =>
  members.flatMap(
    (state) =>
      (minorIn(target) === 6 && minorIn(versionOf(state)) === 5 && reachedHostOf(state)) || [],
  );

export function judgeUpgrade(
  cluster: ClusterState,
  target: string,
  remains: ReadonlyMap<string, V2Remains>,
  ignore: readonly string[] = [],
): UpgradeVerdict {
  const issues = [
    ...ofHealth(cluster, ignore),
    ...ofTarget(target, cluster.tally.voters),
    ...unique(cluster.members.flatMap((state) => versionOf(state) ?? [])).flatMap((version) =>
      ofStep(
        version,
        target,
        cluster.members.filter((state) => versionOf(state) === version),
      ),
    ),
    ...cluster.members.flatMap((state) => ofSettings(state, target)),
    ...hostsLeavingV2(cluster, target).flatMap((host) =>
      ofV2(host, remains.get(host.name), cluster),
    ),
  ];
  const those = (notes: boolean): UpgradeIssue[] =>
    issues.flatMap(({ isNote = false, ...issue }) => (isNote === notes ? issue : []));
  const obstacles = those(false);
  return {
    cluster: cluster.observation.name,
    safe: obstacles.length === 0,
    obstacles,
    notes: those(true),
  };
}

/** An upgrade restarts every member, so each has to be well, and able to start. */
function ofHealth(cluster: ClusterState, ignore: readonly string[]): Issue[] {
  const { status, findings } = examine(cluster, ignore, remedyAsGiven);
  const critical = findings.filter(({ severity }) => severity === 'critical');
  const unwell = cluster.members.filter(
    ({ member, condition }) =>
      condition !== 'healthy' && !critical.some((one) => one.member === hex(member.id)),
  );
  const remedy = text`Fix that first: ${CHECK} says how.`;
  const issues: Issue[] = [
    ...critical.map(({ host, summary }): Issue => ({
      cause: 'health',
      host,
      reason: summary,
      remedy,
    })),
    ...unwell.map((state): Issue => ({
      cause: 'health',
      host: state.host?.name,
      reason: `${labelOf(state)} is not healthy`,
      remedy,
    })),
    ...unfinishedWork(cluster.observation).map(({ command }): Issue => ({
      cause: 'health',
      reason: `"quorate ${command}" has not finished`,
      remedy,
    })),
  ];
  return status === 'unknown' && issues.length === 0
    ? [{ cause: 'unknown', reason: 'the cluster was not seen to be healthy', remedy }]
    : issues;
}

function ofTarget(target: string, voters: number): Issue[] {
  if (hasFlag(target, 'feature-gates') === undefined)
    return [
      {
        cause: 'unknown',
        reason: `quorate knows etcd 3.4 to 3.7, and not ${target}`,
        remedy: "Go by etcd's own upgrade guide.",
      },
    ];
  return faultsOfRelease(target, voters).map(({ detail, isRare }) => ({
    cause: 'version',
    reason: `in ${target}, ${detail}`,
    remedy: `Take ${firstSoundRelease(target)} or later.`,
    isNote: isRare,
  }));
}

function ofStep(version: string, target: string, runners: readonly MemberState[]): Issue[] {
  const runs = `${listed(runners.map(labelOf))} ${runners.length === 1 ? 'runs' : 'run'} ${version}`;
  const issue = (why: string, remedy: string, isNote = false): Issue[] => [
    { cause: 'version', reason: `${runs}, ${why}`, remedy, isNote },
  ];
  const [minor, patch = 0] = releaseOf(version) ?? [];
  const [to = 0, toPatch = 0] = releaseOf(target) ?? [];
  if (minor === undefined)
    return issue('which is no release that quorate knows', "Go by etcd's own upgrade guide.");
  if (to < minor)
    return issue(
      `and ${target} would refuse its data`,
      "That is a downgrade: go by etcd's own guide for it.",
    );
  if (to === minor)
    return toPatch < patch
      ? issue(`which is newer than ${target}`, 'Check the version.', true)
      : [];
  const least = LEAST_PATCH[minor] ?? 0;
  const first = patch < least ? `3.${minor}.${least} or later` : undefined;
  if (to > minor + 1)
    return issue(
      'and no minor version may be skipped',
      `Upgrade every member to ${first ? `${first}, and then to ` : 'the newest '}3.${minor + 1} first.`,
    );
  if (first)
    return issue(
      `and 3.${to} needs ${first}`,
      `Upgrade every member to the newest 3.${minor} first.`,
    );
  return minor === 5 && patch < 32
    ? issue(
        "and etcd's newest guide asks for 3.5.32, which has better tools for v2 data",
        'That matters only if v2 data is found.',
        true,
      )
    : [];
}

function ofSettings(state: MemberState, target: string): Issue[] {
  const facts = reachedHostOf(state)?.facts;
  const host = state.host?.name;
  // A manager makes the settings for whichever version it runs.
  if (facts?.manager) return [];
  if (facts?.config.kind !== 'read')
    return [
      {
        cause: 'unknown',
        host,
        reason: `the settings of ${labelOf(state)} could not be read`,
        remedy: 'Give access to its host, with --ssh or in quorate.yaml.',
      },
    ];
  const { path, settings, flagsGiven = [] } = facts.config;
  const lost = Object.keys(settings).filter(
    (flag) =>
      !flagsGiven.includes(flag) &&
      hasFlag(versionOf(state), flag) &&
      hasFlag(target, flag) === false,
  );
  const remedy = 'Change that as you upgrade this member.';
  const keepsV2 = (minorIn(target) ?? 0) >= 6 && settings['v2-deprecation'] === 'not-yet';
  const refused = [
    ...rejectedSettings({ ...facts, etcdVersion: target, lastWords: undefined }),
    ...(keepsV2 ? [{ detail: `${path}: etcd ${target} has no v2-deprecation=not-yet` }] : []),
  ];
  return [
    ...refused.map(({ detail }): Issue => ({ cause: 'setting', host, reason: detail, remedy })),
    ...lost.map((flag): Issue => ({
      cause: 'setting',
      host,
      reason: `${path}: ${unknownFlag(flag, target, settings).detail}`,
      remedy: 'It will start, and that setting will have no effect.',
      isNote: true,
    })),
  ];
}

function ofV2(
  { name: host }: ReachedHost,
  remains: V2Remains | undefined,
  { members }: ClusterState,
): Issue[] {
  if (remains?.kind !== 'read')
    return [
      {
        cause: 'unknown',
        host,
        reason: `the data on ${host} could not be searched for v2 keys: ${remains?.reason ?? 'its folder is not known'}`,
        remedy: 'Log in as root or with sudo, and try again.',
      },
    ];
  const { inSnapshot, inLog, databaseMembers } = remains;
  const flush = 'restart each member once with --snapshot-count=1, and write a key';
  const v2: Issue[] =
    inSnapshot || inLog
      ? [
          {
            cause: 'v2-data',
            host,
            reason: `${inSnapshot ? 'its v2 store holds keys, users or roles' : 'its log holds requests of the v2 API'}, on which 3.6 does not start`,
            remedy: `Move what is needed to v3, and delete the rest through the v2 API. Then turn enable-v2 off, ${flush}.`,
          },
        ]
      : [];
  const differences = [
    ...members.flatMap((state) => {
      const stored = databaseMembers.find(({ id }) => id === state.member.id);
      if (!stored) return `only the v2 store lists ${labelOf(state)}, which 3.6 would forget`;
      return stored.learner && !state.member.learner
        ? `its database has ${labelOf(state)} as a learner, which 3.6 would believe`
        : [];
    }),
    ...databaseMembers
      .filter(({ id }) => !members.some(({ member }) => member.id === id))
      .map(
        ({ id }) => `its database still lists ${hex(id)}, which 3.6 would bring back as a member`,
      ),
  ];
  const remedy =
    'Restart it on 3.5.26 or later, which fixes the list in its database, and check again.';
  return [
    ...v2,
    ...differences.map((reason): Issue => ({ cause: 'membership', host, reason, remedy })),
  ];
}

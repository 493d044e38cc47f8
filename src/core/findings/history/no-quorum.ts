import { reachedHosts } from '../../model/observation.ts';
import type { Evidence } from '../../model/report.ts';
import { startsGiveQuorum } from '../../plan/guards/intact.ts';
import { whyRealDataMayBeUnseen } from '../../plan/guards/unseen.ts';
import { inWords } from '../../plan/plan.ts';
import { renewalGivesQuorum } from '../../state/certificates.ts';
import {
  isBlind,
  labelOf,
  membersIn,
  quorumOf,
  reachedHostOf,
  type ClusterState,
  type MemberState,
} from '../../state/cluster-state.ts';
import { bestMisplaced } from '../../state/hosts/misplaced.ts';
import { managerOf } from '../../state/manager.ts';
import { describeAhead } from '../../state/members/ahead.ts';
import { aheadUnproven, furthestUnproven } from '../../state/members/furthest.ts';
import { whereMoved } from '../../state/members/moved.ts';
import { badPeerSetting, type PeerSetting } from '../../state/members/peer-settings.ts';
import { occupiedHostOf } from '../../state/members/placement.ts';
import {
  canVote,
  isBlockedFromStart,
  isStartable,
  isWaiting,
} from '../../state/members/startable.ts';
import { damagedHosts, lacksDatabase, pathsOf, showsBase } from '../../state/members/storage.ts';
import {
  changeCommand,
  REPAIR,
  RESTORE,
  RESTORE_A_BACKUP,
  STATUS,
  text,
} from '../../text/command.ts';
import { count, listed, unique } from '../../text/words.ts';
import { whyStartGoesBack } from '../../upkeep/rolled-back.ts';
import { repair, run } from '../remedies.ts';
import type { Advice, Detection, Rule } from '../rule.ts';

const FAILING = 'Reads and writes fail';

export const noQuorum: Rule = {
  level: 'critical',
  means:
    'No majority of the voters is working, so the cluster accepts no write and no consistent read.',
  withQuorate:
    '`quorate repair` starts what is only stopped, if the intact copies make a majority. ' +
    'Otherwise `quorate recover` rebuilds from the newest copy, or salvages damaged ones.',
  byHand:
    'Keep members with empty disks stopped: with a stale member they form a quorum that has lost ' +
    'writes. Start those with intact data. If they are no majority, restore all from a snapshot ' +
    'of the newest.',
  check(cluster) {
    const { hasQuorum, histories, members, tally } = cluster;
    if (hasQuorum || histories.length > 1 || bestMisplaced(cluster)) return [];
    if (members.length === 0) return isBlind(cluster) ? [] : [nothingLeft(cluster)];
    const voters = members.filter(({ member }) => !member.learner);
    const running = voters.filter(isWaiting);
    const others = voters.filter((voter) => !running.includes(voter));
    const needed = quorumOf(tally.voters);
    // Those that turn quorate away may well have a quorum among themselves.
    const unheard = membersIn(cluster, 'unverified', 'bad-certificate').filter(
      ({ copy }) => !copy?.answer && copy?.running !== false,
    );
    if (running.length === 0 && unheard.length >= needed) return [];
    const shutOut = shutOutIn(cluster);
    return [
      {
        summary:
          running.length >= needed
            ? `No quorum, although ${running.length} of ${count(tally.voters, 'voter')} are running`
            : `No quorum: ${running.length} of ${count(tally.voters, 'voter')} running, ${needed} needed`,
        impact: {
          effect: voters.filter(isUnseen).length >= needed ? 'Reads and writes may fail' : FAILING,
          cause:
            running.length < needed
              ? undefined
              : shutOut.length > 0
                ? `${listed(flagsOf(shutOut))} ${flagsOf(shutOut).length > 1 ? 'keep' : 'keeps'} the members apart`
                : 'the members run, but have elected no leader',
        },
        evidence: [
          ...running.flatMap((voter) =>
            voter.evidence.map(({ source, detail }) => ({
              source,
              detail: `${labelOf(voter)}: ${detail}`,
            })),
          ),
          ...shutOut.map(({ state, evidence }) => ({
            ...evidence,
            detail: `${labelOf(state)}: ${evidence.detail}`,
          })),
          others.length > 0
            ? { source: 'etcd', detail: `not taking part: ${listed(others.map(labelOf))}` }
            : { source: 'peers', detail: 'all are running, and have elected no leader' },
          ...mayServeUnseen(voters, needed),
        ],
        remedy: remedyFor(running.length, cluster),
      },
    ];
  },
};

type ShutOut = PeerSetting & { readonly state: MemberState };

const shutOutIn = (cluster: ClusterState): ShutOut[] =>
  cluster.members.filter(isWaiting).flatMap((state) => {
    const setting = badPeerSetting(state, cluster);
    return setting ? { ...setting, state } : [];
  });

const flagsOf = (settings: readonly PeerSetting[]): string[] =>
  unique(settings.map(({ flag }) => flag));

const placesOf = (settings: readonly PeerSetting[]): string[] =>
  flagsOf(settings).map((flag) => {
    const labels = settings.flatMap((one) => (one.flag === flag ? one.label : []));
    return `${flag} on ${listed(unique(labels))}`;
  });

const isUnseen = (state: MemberState): boolean =>
  state.condition === 'down' && !state.copy && !reachedHostOf(state);

function mayServeUnseen(voters: readonly MemberState[], needed: number): Evidence[] {
  const unseen = voters.filter(isUnseen).map(labelOf);
  const detail = `${listed(unseen)} could not be seen, and may still be serving on their own`;
  return unseen.length >= needed ? [{ source: 'host', detail }] : [];
}

function remedyFor(running: number, cluster: ClusterState): Advice {
  const { members, tally } = cluster;
  const rebuild = (summary: string): Advice => run(summary, { kind: 'recover' });
  const needed = quorumOf(tally.voters);
  const inPlace = members.filter(canVote);
  const unseen = whyRealDataMayBeUnseen(cluster);
  if (unseen) return text`Start nothing: ${inWords(unseen)}`;
  if (renewalGivesQuorum(cluster)) return repair('Renew the certificates. The data is intact.');
  const rejected = membersIn(cluster, 'bad-certificate').filter(({ copy }) => copy?.host);
  if (inPlace.length < needed && inPlace.length + rejected.length >= needed)
    return `Replace the certificates of ${listed(rejected.map(labelOf))}. The data is intact.`;
  if (
    inPlace.length < needed &&
    members.filter((state) => isWaiting(state) || isStartable(state)).length >= needed &&
    members.some(whereMoved)
  )
    return rebuild(
      'They look for each other at old addresses. Move them back, or rebuild at the new.',
    );
  const shutOut = shutOutIn(cluster);
  if (running >= needed && !inPlace.some(isStartable))
    return shutOut.length > 0
      ? `Correct ${placesOf(shutOut).join(', ')}, and restart etcd there. The data is intact.`
      : 'Check the network and the certificates between their peer ports.';
  const bare = members.filter((state) => !state.up && lacksDatabase(state)).map(labelOf);
  const remade =
    bare.length > 0
      ? `The database on ${listed(bare)} is missing, and etcd makes it again from the log.`
      : undefined;
  if (startsGiveQuorum(cluster)) {
    const back = whyStartGoesBack(cluster);
    if (back)
      return {
        summary: text`Start the stopped members, but mind that ${back.why}. If you have backups, first try ${changeCommand({ kind: 'recover', backups: 'PLACE' }, '--dry-run')}.`,
        command: REPAIR,
      };
    return repair(
      remade
        ? `Start the stopped members. ${remade}`
        : 'Start the stopped members, whose data is intact.',
    );
  }
  const blocked = members.filter(isBlockedFromStart);
  if (blocked.length > 0 && inPlace.length + blocked.length >= needed)
    return `Fix what keeps ${listed(blocked.map(labelOf))} from starting. ${remade ?? 'The data is intact.'}`;
  const ahead = cluster.main && aheadUnproven(cluster, cluster.main.copies);
  if (ahead && !managerOf(cluster.observation))
    return run(
      `The newest writes are in ${describeAhead(ahead)}, and too few intact copies have them. Salvage that, once the plan's comparison shows it to be this cluster's.`,
      { kind: 'recover', keep: ahead.host.name },
    );
  const mayReturn = membersIn(cluster, 'down', 'volume-missing', 'bad-certificate', 'unverified')
    .filter((state) => !isStartable(state) && !occupiedHostOf(state, cluster.observation))
    .map(labelOf);
  return mayReturn.length > 0
    ? rebuild(`Bring back ${listed(mayReturn)} if you can. If not, rebuild from the freshest copy.`)
    : rebuild('Too few intact copies are left for a quorum. Rebuild from the freshest.');
}

function nothingLeft({ observation }: ClusterState): Detection {
  const seen = reachedHosts(observation);
  const sawAll = seen.length === observation.hosts.length;
  const isMounted = seen.every(({ facts }) => facts.volume?.mounted !== false);
  const damaged = managerOf(observation) ? [] : damagedHosts(observation);
  const strays = seen.flatMap(({ name, strays: parts = [] }): Evidence[] =>
    parts.length > 0
      ? [{ source: 'disk', detail: `out of place on ${name}: ${listed(parts.flatMap(pathsOf))}` }]
      : [],
  );
  const keep = furthestUnproven(damaged)?.name;
  if (sawAll && isMounted && damaged.some(showsBase))
    return {
      summary: 'No quorum: nothing serves, and every copy of the data is damaged',
      impact: { effect: FAILING, cause: 'every copy of the data is damaged' },
      evidence: [
        {
          source: 'disk',
          detail: `a database or a whole log is left on ${listed(damaged.filter(showsBase).map(({ name }) => name))}`,
        },
        ...strays,
      ],
      remedy: run('Salvage the data from what is left. The plan says how much comes back.', {
        kind: 'recover',
        ...(keep && { keep }),
      }),
    };
  const hasLog = damaged.some(({ disk }) => disk.kind === 'corrupt' && disk.lastWriteIndex);
  const withLog = hasLog
    ? text` To lose nothing, apply the hosts' logs to it instead, with ${changeCommand({ kind: 'recover', backups: 'PLACE' })}, where PLACE holds the backup.`
    : damaged.some(({ disk }) => disk.kind === 'corrupt')
      ? text` First, ${changeCommand({ kind: 'recover' }, '--dry-run')} shows whether part of the data can be salvaged.`
      : '';
  const hasKept = seen.some(({ journal }) => journal.endedIds.length > 0);
  const withKept =
    hasLog && (hasKept || strays.length > 0)
      ? text`First, ${changeCommand({ kind: 'recover' }, '--dry-run')} shows whether the logs and an earlier copy on the hosts give all the data back. If not: `
      : '';
  const withStray = seen.some((host) => host.strays?.some(({ database }) => database))
    ? ' If you have none newer, copy a database that is out of place to this machine, and restore that.'
    : '';
  return {
    summary: 'No quorum: nothing serves, and no usable copy of the data was found',
    impact: { effect: FAILING, cause: 'no usable copy of the data was found' },
    evidence: [
      { source: 'disk', detail: `none on ${listed(seen.map(({ name }) => name)) || 'any host'}` },
      ...strays,
    ],
    remedy:
      sawAll && isMounted
        ? {
            summary: hasKept
              ? text`${withKept}${RESTORE_A_BACKUP}${withStray} ${STATUS} lists the snapshots and data that earlier changes kept.${withLog}`
              : text`${withKept}${RESTORE_A_BACKUP}${withStray}${withLog}`,
            command: RESTORE,
          }
        : 'Start nothing. First reach the hosts and disks that could not be seen.',
  };
}

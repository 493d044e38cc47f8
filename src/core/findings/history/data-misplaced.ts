import { findHistories, losslessSide } from '../../history/histories.ts';
import { filesOf } from '../../model/settings.ts';
import { hex } from '../../model/id.ts';
import { ReachedHost, reachedHosts } from '../../model/observation.ts';
import type { Evidence } from '../../model/report.ts';
import { memberOn, type ClusterState } from '../../state/cluster-state.ts';
import {
  bestMisplaced,
  hasBackupName,
  misplacedCopies,
  otherFolders,
  pendingMove,
  sameClusterAs,
} from '../../state/hosts/misplaced.ts';
import { withDataBack, type Misplaced } from '../../state/hosts/nearby.ts';
import { keeping, text } from '../../text/command.ts';
import { rejoinRemedy, run } from '../remedies.ts';
import type { Advice, Detection, Rule } from '../rule.ts';

export const dataMisplaced: Rule = {
  level: 'critical',
  means:
    "etcd uses, or would start on, a blank folder. This member's data is in a folder nearby, " +
    "or in etcd's default folder. Usually `data-dir` was changed, or `member` was renamed.",
  withQuorate:
    '`quorate recover --keep HOST` moves the data to where etcd looks, and rebuilds from it; ' +
    '`--keep FOLDER` does the same. If the other members serve, the member is rejoined instead. ' +
    'To discard the old data, move its folder away.',
  byHand: 'Stop etcd, set `data-dir` to the folder that holds `member`, and start it.',
  check: (cluster) => [
    ...misplacedCopies(cluster).map((copy) => leftBehind(copy, cluster)),
    ...reachedHosts(cluster.observation).flatMap((host) => aboutToBeMisplaced(host, cluster)),
  ],
};

function leftBehind(copy: Misplaced, cluster: ClusterState): Detection {
  const { host, folder, suffix = '', disk } = copy;
  const { dataDir, process } = host.facts;
  const where =
    suffix || (copy.isLoose && folder === dataDir)
      ? `${folder}/snap${suffix} and ${folder}/wal${suffix}`
      : folder;
  const inUse = host.disk.kind === 'data' ? host.disk.database?.revision : undefined;
  return {
    member: memberOn(cluster, host.name),
    host: host.name,
    summary: `The data of ${host.name} is in ${where}, where etcd does not look`,
    impact: bestMisplaced(cluster) && {
      effect: 'Clients do not see their data',
      cause: `it is in ${where} on ${host.name}, where etcd does not look`,
    },
    evidence: [
      {
        source: 'disk',
        detail: `${where} ${where === folder ? 'holds' : 'hold'} member ${hex(disk.memberId)} of cluster ${hex(disk.clusterId)}, at revision ${disk.database?.revision ?? 'unknown'}`,
      },
      {
        source: 'config',
        detail: `etcd ${process.kind === 'running' ? 'runs' : 'would start'} on ${dataDir}${copy.isLoose ? '/member' : ''}, which ${(inUse ?? 1) > 1 ? `is at revision ${inUse}, and does not go on from that` : 'is blank'}`,
      },
      ...otherFolders(cluster)
        .filter((other) => other.host === host)
        .map((other): Evidence => ({
          source: 'disk',
          detail: `${other.folder} holds other data, at revision ${other.disk.database?.revision ?? 'unknown'}; --keep takes that folder too`,
        })),
    ],
    remedy: remedyFor(copy, cluster),
  };
}

function remedyFor(copy: Misplaced, cluster: ClusterState): Advice {
  const best = bestMisplaced(cluster);
  if (best && hasBackupName(best) && wouldLoseWrites(best, cluster))
    return text`The members that serve have writes of their own. To go back to that folder, and give those up, run ${keeping(best.host.name)}. To give the folder up, move it away.`;
  if (best)
    return run('Move it back, and rebuild from it.', { kind: 'recover', keep: best.host.name });
  const state = memberOn(cluster, copy.host.name);
  if (state && cluster.hasQuorum && cluster.histories.length === 1)
    return rejoinRemedy(state, cluster);
  return 'Other members hold all that it does. Fix the cluster from those, and it is rejoined.';
}

function wouldLoseWrites(best: Misplaced, cluster: ClusterState): boolean {
  const { histories } = findHistories(
    withDataBack(cluster.observation, sameClusterAs(best, cluster)),
  );
  const isKept = losslessSide(histories)?.copies.some(({ label }) => label === best.host.name);
  return histories.length > 1 && histories.some(({ serving }) => serving) && !isKept;
}

function aboutToBeMisplaced(host: ReachedHost, cluster: ClusterState): Detection[] {
  const move = pendingMove(host);
  if (!move) return [];
  return [
    {
      member: memberOn(cluster, host.name),
      host: host.name,
      summary: `At its next start, etcd on ${host.name} will not find its data`,
      evidence: [
        {
          source: 'config',
          detail: `it runs on ${move.from}, and ${filesOf(host.facts.config, move.flag)} now sets ${move.flag} to ${move.to}`,
        },
      ],
      remedy: `Set ${move.flag} back. Or stop etcd, move the data there, and only then start it.`,
    },
  ];
}

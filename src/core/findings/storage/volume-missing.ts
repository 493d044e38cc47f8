import { reachedHosts } from '../../model/observation.ts';
import { memberOn, type ClusterState } from '../../state/cluster-state.ts';
import { program, REPAIR, text } from '../../text/command.ts';
import type { Detection, Rule } from '../rule.ts';
import { claimsLost } from '../statefulset/pods.ts';

export const volumeMissing: Rule = {
  level: 'critical',
  means:
    'A mount that is declared to hold the data (in fstab, a mount unit or `volume:`) is not ' +
    'there, or the data folder is a link to nothing. The folder looks empty, but the data is probably safe on the volume.',
  withQuorate:
    'Mount it, then `quorate repair` starts the member. Until then it neither starts nor rejoins it.',
  byHand: 'Stop etcd, mount the volume, and start etcd. Never start it on the bare mount point.',
  checkPods: claimsLost,
  check: (cluster) =>
    reachedHosts(cluster.observation).flatMap(({ name, facts }): Detection | [] => {
      const { volume, process, manager } = facts;
      if (!volume || volume.mounted) return [];
      if (volume.isLink) return danglingLink(volume, name, cluster);
      const first = process.kind === 'running' ? 'Stop etcd, mount' : 'Mount';
      const detail = `${volume.path} is declared in ${volume.declaredBy}, and is not a mount point`;
      return {
        member: memberOn(cluster, name),
        host: name,
        summary: `The data volume of ${name} is not mounted`,
        evidence: [{ source: 'host', detail }],
        remedy: manager
          ? `${manager.name} attaches and mounts it; ${manager.log ?? 'its log'} says why it has not. It may still be attached to another machine.`
          : `${first} ${volume.path} on ${name}, and only then start etcd.`,
      };
    }),
};

function danglingLink(
  { path, declaredBy }: { readonly path: string; readonly declaredBy: string },
  host: string,
  cluster: ClusterState,
): Detection {
  const make = program('mkdir', '-p', '-m', '700', path);
  return {
    member: memberOn(cluster, host),
    host,
    summary: `The data folder of ${host} is a link to nothing`,
    evidence: [{ source: 'host', detail: `${declaredBy} is a link, and ${path} does not exist` }],
    remedy: text`Mount the disk that holds ${path} on ${host}. Only if that data is gone for good, make the folder there with ${make}. Then run ${REPAIR}.`,
  };
}

import { type FindingCode } from '../../model/codes.ts';
import type { PodVolume } from '../../model/statefulset.ts';
import { memberOf } from '../../testdata/scene.ts';
import { type Edit, type Cases } from './scenes.ts';

const inPods =
  (nodes: string[], volume: PodVolume): Edit =>
  (s) => {
    const unknown = { known: false, source: { kind: 'variable' } } as const;
    s.endpointsAlone();
    s.statefulSet = {
      namespace: 'shop',
      name: 'etcd',
      replicas: 3,
      firstOrdinal: 0,
      container: 'etcd',
      entry: 'etcd',
      initialCluster: unknown,
      initialClusterState: unknown,
      pods: nodes.map((node, at) => ({
        name: `etcd-${at}`,
        node,
        peerUrls: memberOf(at + 1).peerUrls,
        running: true,
        hasStarted: true,
        volume,
      })),
    };
  };
const claim = { kind: 'claim', name: 'data', fromTemplate: true } as const;

export const STATEFULSET: Partial<Record<FindingCode, Cases>> = {
  'data-ephemeral': {
    raised: { 'an emptyDir': inPods(['a', 'b', 'c'], { kind: 'ephemeral', what: 'an emptyDir' }) },
    nearMisses: {
      'a claim': inPods(['a', 'b', 'c'], claim),
      'a host path': inPods(['a', 'b', 'c'], { kind: 'other' }),
    },
  },
  'members-colocated': {
    raised: { 'all on one node': inPods(['a', 'a', 'a'], claim) },
    nearMisses: { 'a node each': inPods(['a', 'b', 'c'], claim) },
  },
};

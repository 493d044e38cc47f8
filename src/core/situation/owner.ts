import { reachedHosts } from '../model/observation.ts';
import type { Observation } from '../model/observation.ts';
import { liveSettings } from '../model/settings.ts';

/** A controller that manages membership itself, and would race any change of ours. */
export interface Owner {
  readonly name: string;
  /** Its own way to be rid of a member, or to have one made anew. */
  readonly replace: string;
  /** Its own way out of a loss of quorum. */
  readonly rebuild: string;
}

const rancher = (name: string, program: string): Owner => ({
  name,
  replace: `Delete the server's Node; then move its server/db folder aside, and restart ${program} there.`,
  rebuild: `Stop ${program} on all servers, and run \`${program} server --cluster-reset\` on the one with the best copy.`,
});

/** Each with what gives it away: in a host's paths, or in a Node's annotation keys and OS image. */
const OWNERS: readonly (readonly [RegExp, Owner])[] = [
  [
    /\/etc\/kubernetes\/static-pod-|^machineconfiguration\.openshift\.io\//,
    {
      name: 'OpenShift',
      replace: "Delete the member's Machine: `oc -n openshift-machine-api delete machine NAME`.",
      rebuild: 'Run `quorum-restore.sh` on the host with the best copy.',
    },
  ],
  [
    /^Talos\b/,
    {
      name: 'Talos',
      replace: 'Run `talosctl etcd remove-member ID`, and reset the node so that it joins again.',
      rebuild:
        'Reset etcd on all nodes, then run `talosctl bootstrap --recover-from=SNAPSHOT` on one.',
    },
  ],
  [/\/rancher\/rke2\/server\/db\/etcd|^etcd\.rke2\.cattle\.io\//, rancher('RKE2', 'rke2')],
  [/\/rancher\/k3s\/server\/db\/etcd|^etcd\.k3s\.cattle\.io\//, rancher('k3s', 'k3s')],
  [
    /^cluster\.x-k8s\.io\/machine$/,
    {
      name: 'Cluster API',
      replace:
        "In the management cluster, delete the member's Machine: `kubectl delete machine NAME`.",
      rebuild: 'It has no way of its own: pause the Cluster, restore etcd by hand, and unpause it.',
    },
  ],
];

export function ownerOf(observation: Observation): Owner | undefined {
  const onHosts = reachedHosts(observation).flatMap(({ facts }) => [
    facts.dataDir ?? '',
    liveSettings(facts)?.['peer-cert-file'] ?? '',
    ...facts.traces,
  ]);
  const views = observation.kube?.onThisEtcd ? observation.kube.views : [];
  const onNodes = views.flatMap((view) =>
    view.kind === 'answered' ? view.nodes.flatMap(({ marks = [] }) => marks) : [],
  );
  return OWNERS.find(([mark]) => [...onHosts, ...onNodes].some((text) => mark.test(text)))?.[1];
}

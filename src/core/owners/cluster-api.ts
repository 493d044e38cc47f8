import { program } from '../text/command.ts';
import type { Owner } from './owner.ts';

const deleteMachine: Owner['remove'] = ({ namespace, machine }) => ({
  summary: 'In the management cluster, delete its Machine. Another is made in its place.',
  command: program('kubectl', '-n', namespace, 'delete', 'machine', machine),
});
const PAUSE =
  'It has no way of its own. In the management cluster, run `kubectl patch cluster NAME --type merge -p \'{"spec":{"paused":true}}\'`; restore etcd by hand with `etcdutl snapshot restore`; then unpause it.';

export const CLUSTER_API: Owner = {
  name: 'Cluster API',
  signs: { layout: 'cluster-api', node: /^cluster\.x-k8s\.io\/machine$/ },
  usesKubeadm: true,
  start: ({ node }) => ({
    summary: `See why it does not start, on ${node}.`,
    command: program('journalctl', '-u', 'kubelet'),
  }),
  remove: deleteMachine,
  rejoin: deleteMachine,
  renew:
    "While the cluster works, replace its machines: set `spec.rollout.after` (in v1beta1, `spec.rolloutAfter`) of its KubeadmControlPlane to now, in the management cluster. If it is down, run `kubeadm certs renew all` on each control-plane machine, and move the static pods' manifests away for 20 s.",
  renewCa:
    'It renews no CA, and new machines get theirs from the Secrets CLUSTER-etcd, CLUSTER-ca and CLUSTER-proxy in the management cluster. Sign the CA again with its own key, as with `openssl x509 -in tls.crt -signkey tls.key -days 3650`, and put the result in its Secret. Then replace the machines; if the cluster is down, first copy it over the old file on each control-plane machine, and restart etcd and the API server.',
  rebuild: PAUSE,
  restore: PAUSE,
};

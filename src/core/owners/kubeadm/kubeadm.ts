import type { Certificate, InstanceFacts } from '../../model/instance.ts';

/** kubeadm's names for etcd's certificates, and their files in its folder. */
const STEMS = {
  'etcd-server': 'etcd/server',
  'etcd-peer': 'etcd/peer',
  'etcd-healthcheck-client': 'etcd/healthcheck-client',
  'apiserver-etcd-client': 'apiserver-etcd-client',
};
/** kubeadm dates a certificate back by this much. */
const BACKDATED_MS = 300_000;

interface Renewable {
  readonly name: string;
  readonly folder: string;
  readonly stem: string;
}

export interface Renewal {
  readonly kind: 'renew-certificates';
  readonly host: string;
  readonly certificates: readonly Renewable[];
  /** kubeadm reads the lifetime and the key type there. Where nothing answers, it would wait 10 s for each. */
  readonly asksCluster: boolean;
}

/** What stands in the way of a renewal. A foreign certificate is none that kubeadm has made. */
type Hindrance =
  | 'foreign'
  | 'faulty'
  | 'ca-invalid'
  | 'external-ca'
  | 'no-program'
  | 'not-root'
  | 'clock';

function renewable(
  { path, keyPath, fault }: Certificate,
  facts: InstanceFacts,
  nowMs: number,
): Renewable | Hindrance {
  const [name, stem] = Object.entries(STEMS).find(([, one]) => path.endsWith(`/${one}.crt`)) ?? [];
  if (facts.layout !== 'kubeadm' || !name || !stem) return 'foreign';
  const folder = path.slice(0, -`/${stem}.crt`.length);
  const ca = facts.certificates.find((one) => one.path === `${folder}/etcd/ca.crt`);
  if (!ca || keyPath !== `${folder}/${stem}.key`) return 'foreign';
  if (ca.fault || ca.notAfterMs < nowMs) return 'ca-invalid';
  if (fault) return 'faulty';
  if (!facts.privileged) return 'not-root';
  if (!facts.issuer?.authorities.includes(ca.path)) return 'external-ca';
  if (!facts.issuer.hasProgram) return 'no-program';
  return Math.abs(facts.clockOffsetMs) > BACKDATED_MS ? 'clock' : { name, folder, stem };
}

export const KUBEADM = {
  name: 'kubeadm',
  renewCertificates: 'kubeadm certs renew',
  renewable,
  howToJoin:
    'On a healthy control-plane node, run `kubeadm token create --print-join-command --certificate-key "$(kubeadm init phase upload-certs --upload-certs | tail -n 1)"`, and run what that prints on this one. If its old Node is still there, delete that first.',
};

export type KubeadmAction = { readonly kind: 'kubeadm-state'; readonly state: 'existing' | null };

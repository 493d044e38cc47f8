// How each installer's certificates are renewed, where `repair` does not do it.
import { Certificate } from '../model/instance.ts';
import { Observation, ReachedHost } from '../model/observation.ts';
import { fileSettings } from '../model/settings.ts';
import { isAuthority, isOfKubernetes, needsRenewal } from '../state/hosts/certificates.ts';
import { HARDEN, program, REPAIR, text, type Instruction, type Text } from '../text/command.ts';
import { duration } from '../text/words.ts';
import { ownerOf } from './detect.ts';
import { KUBEADM } from './kubeadm/kubeadm.ts';

const REREAD = 'It is read at each new connection, so restart nothing.';
const RESTART_PODS =
  'move the manifests of kube-apiserver, kube-controller-manager and kube-scheduler out of their folder for 20 s';
const KOPS =
  'Replace the control-plane machines, which issues new ones: `kops rolling-update cluster --instance-group-roles=control-plane --force --yes`, with `--cloudonly` if the API is down. The volumes keep the data.';
const KOPS_CA =
  'Run `kops create keypair all`, `kops promote keypair all` and `kops distrust keypair all`. After each, run `kops update cluster --yes` and `kops rolling-update cluster --yes`, with `--cloudonly` if the API is down. Then give out a new kubeconfig from `kops export kubeconfig --admin` before the next, or clients will be locked out.';
const KUBESPRAY = program(
  'ansible-playbook',
  '-b',
  '-i',
  'INVENTORY',
  'cluster.yml',
  '--tags=etcd',
  '-e',
  // As key=value it would be a string, on which the role fails.
  '{"force_etcd_cert_refresh":true}',
);

/** The steps for these certificates of a host, which do not work or soon will not. */
export function howToRenew(
  certificates: readonly Certificate[],
  host: ReachedHost | undefined,
  observation: Observation,
): Instruction {
  const owner = ownerOf(observation);
  const ca = certificates.find(
    (one) => isAuthority(one) && !one.fault && needsRenewal(one, observation.atMs),
  );
  if (host?.facts.manager) return { summary: ca ? KOPS_CA : KOPS };
  if (ca) return { summary: owner?.renewCa ?? extend(ca) };
  if (owner) return { summary: owner.renew };
  const leaf = certificates.find((one) => !isAuthority(one));
  if (!host || !leaf)
    return {
      summary: `Put a valid one from the same CA in its place. ${certificates.length > 0 ? 'A CA file takes a restart.' : REREAD}`,
    };
  const named = certificates.find(({ namedIn }) => namedIn !== undefined);
  if (named)
    return {
      summary: text`${named.namedIn ?? ''} names its certificate by path, and kubeadm renews no such one. ${byRequest(named, observation.atMs, `Then ${RESTART_PODS}.`)}`,
    };
  if (isOfKubernetes(leaf)) return ofControlPlane(host);
  const { facts } = host;
  if (/^k8s_(events_)?etcd$/.test(fileSettings(facts)?.['initial-cluster-token'] ?? ''))
    return { summary: text`In kubespray's folder, run ${KUBESPRAY}, and then ${HARDEN}.` };
  const renewable = KUBEADM.renewable(leaf, facts, observation.atMs);
  switch (renewable) {
    case 'not-root':
      return { summary: text`Log in as root or with sudo, and ${REPAIR} renews it.` };
    case 'no-program':
      return { summary: text`Install kubeadm on ${host.name}, and ${REPAIR} renews it.` };
    case 'clock':
      return {
        summary: `The clock of ${host.name} is ${duration(Math.abs(facts.clockOffsetMs))} from this machine's. Set the wrong one right first.`,
      };
    case 'external-ca':
      return {
        summary: text`The CA's key is not on ${host.name}, so kubeadm cannot sign. ${byRequest(leaf, observation.atMs)}`,
      };
    default:
      return { summary: byRequest(leaf, observation.atMs) };
  }
}

function byRequest(
  { path, keyPath = 'its key', fault, notAfterMs }: Certificate,
  nowMs: number,
  then = REREAD,
): Text {
  if (fault || !needsRenewal({ notAfterMs }, nowMs))
    return `Have the same CA issue one for this host's names and addresses, and replace ${path} and ${keyPath}. ${then}`;
  const request = program(
    'openssl',
    'x509',
    '-x509toreq',
    '-copy_extensions',
    'copy',
    '-in',
    'FILE',
    '-signkey',
    'KEY',
    '-out',
    'csr',
  );
  const sign = program(
    'openssl',
    'x509',
    '-req',
    '-copy_extensions',
    'copy',
    '-in',
    'csr',
    '-CA',
    'CA',
    '-CAkey',
    'CA_KEY',
    '-days',
    '365',
    '-out',
    'new',
  );
  return text`For each FILE and its KEY, such as ${path} and ${keyPath}, make a request with ${request}, have the same CA sign it, as with ${sign}, and copy the new file over FILE. ${then}`;
}

/** With the same key and name, all that the CA has signed stays valid. */
function extend({ path, use }: Certificate): Text {
  const key = path.endsWith('.pem')
    ? path.replace(/\.pem$/, '-key.pem')
    : `${path.replace(/\.crt$/, '')}.key`;
  const sign = program(
    'openssl',
    'x509',
    '-in',
    path,
    '-signkey',
    key,
    '-days',
    '3650',
    '-out',
    'new-ca.crt',
  );
  const then =
    use === 'kubernetes-ca'
      ? `Put it in every kubeconfig too, run \`kubeadm certs renew all\`, restart the kubelets, and ${RESTART_PODS}.`
      : 'Then restart etcd and the API server, on one host at a time: they read a CA only at their start.';
  return text`Extend the CA with its own key, so that what it has signed stays valid. Where that key is, run ${sign}; for an intermediate CA, ask its issuer. Copy new-ca.crt over ${path} on every host. ${then}`;
}

function ofControlPlane({ facts }: ReachedHost): Instruction {
  const { issuer, clientCertificates = [] } = facts;
  const authorities = clientCertificates.filter(({ use }) => use === 'kubernetes-ca');
  if (!issuer?.hasProgram)
    return { summary: `Renew them with the tool that made them. Then ${RESTART_PODS}.` };
  if (authorities.some(({ path }) => !issuer.authorities.includes(path)))
    return {
      summary: text`A CA's key is not on the node, so kubeadm cannot sign. On each, run ${program('kubeadm', 'certs', 'generate-csr', '--config', 'CONFIG', '--cert-dir', 'new', '--kubeconfig-dir', 'new')}, have the CA sign the requests, and put the results and their keys in place. Then ${RESTART_PODS}.`,
    };
  const folder = authorities[0]?.path.replace(/\/[^/]*$/, '') ?? '/etc/kubernetes/pki';
  return {
    summary: `On each of those hosts in turn, as root: renew them with kubeadm, and then ${RESTART_PODS}. Afterwards copy the new admin.conf to wherever you use it, such as ~/.kube/config.`,
    command: program(
      'kubeadm',
      'certs',
      'renew',
      'all',
      ...(folder === '/etc/kubernetes/pki' ? [] : ['--cert-dir', folder]),
    ),
  };
}

import { createHash, X509Certificate } from 'node:crypto';
import type { Certificate, Settings } from '../../core/model/instance.ts';
import { memoize, memoizeText } from '../../core/model/memoize.ts';
import { tryParse } from '../../core/text/try-parse.ts';
import { keyFit, readWithoutKey } from '../../host/files/private-key.ts';
import type { Host } from '../../host/host.ts';
import { ifAllowed } from '../../host/scripts.ts';
import { shortestForm } from '../machine/survey.ts';

export const MAX_PEM_BYTES = 1 << 20;
/** clientAuth, and anyExtendedKeyUsage. */
const CALLING_USAGES = ['1.3.6.1.5.5.7.3.2', '2.5.29.37.0'];

/** etcd's settings, with a way to find the files that they name. */
export interface Setup {
  readonly settings: Settings;
  hostPath(path: string): string | undefined;
}

export function settingPath(setup: Setup, flag: string): string | undefined {
  const path = setup.settings[flag];
  return path ? setup.hostPath(path) : undefined;
}

interface Pem {
  readonly path: string;
  /** Undefined if the file does not exist. */
  readonly bytes: Buffer | undefined;
  readonly chain: X509Certificate[];
}

/** Reads each file once. One that this login may not read is undefined: nothing is known of it. */
type PemReader = (path: string | undefined) => Promise<Pem | undefined>;

/** Of the files among `keys`, only the certificates leave the host. */
export function pemReader(host: Host, keys: readonly (string | undefined)[]): PemReader {
  const reads = new Map<string, Promise<Pem | undefined>>();
  return async (path) => {
    if (path === undefined) return undefined;
    if (!reads.has(path)) reads.set(path, ifAllowed(readPem(host, path, keys.includes(path))));
    return reads.get(path);
  };
}

export async function readCertificates(host: Host, setup: Setup): Promise<Certificate[]> {
  const keys = ['', 'peer-', 'peer-client-'].map((side) => settingPath(setup, `${side}key-file`));
  const read = pemReader(host, keys);
  const [server, clientCa, peer, peerCa, peerClient] = await Promise.all(
    [
      'cert-file',
      'trusted-ca-file',
      'peer-cert-file',
      'peer-trusted-ca-file',
      'peer-client-cert-file',
    ].map((flag) => read(settingPath(setup, flag))),
  );
  // The client CA vouches for clients. It is the server's own only where one CA serves for all.
  const serverCa = clientCa === peerCa ? clientCa : undefined;
  const [serverKey, peerKey, peerClientKey] = keys;
  const leaves = await Promise.all([
    server && describeLeaf(host, 'server', server, serverKey, serverCa),
    peer && describeLeaf(host, 'peer', peer, peerKey, peerCa),
    peerClient && describeLeaf(host, 'peer-client', peerClient, peerClientKey, peerCa),
  ]);
  // A peer that has a CA verifies its callers.
  const isVerified = peerCa && setup.settings['listen-peer-urls']?.includes('https:');
  const [calling, callingUse] = peerClient ? [peerClient, 'peer-client'] : [peer, 'peer'];
  const checked = leaves.map((leaf) =>
    isVerified && leaf?.use === callingUse && !leaf.fault && !allowsCalls(calling)
      ? { ...leaf, fault: 'its extended key usage lacks clientAuth, so its peers refuse its calls' }
      : leaf,
  );
  return [
    ...checked,
    clientCa && describeCa('client-ca', clientCa, server),
    peerCa && { ...describeCa('peer-ca', peerCa, peer), authorities: peerCa.chain.map(keyOf) },
  ].filter((certificate) => certificate !== undefined);
}

/** One that states no extended key usage is good for any. */
const allowsCalls = (pem: Pem | undefined): boolean =>
  pem?.chain[0]?.keyUsage?.some((usage) => CALLING_USAGES.includes(usage)) ?? true;

async function readPem(host: Host, path: string, holdsKey: boolean): Promise<Pem> {
  const bytes = await (holdsKey ? readWithoutKey(host, path) : host.read(path, MAX_PEM_BYTES));
  return { path, bytes, chain: bytes ? parseChain(bytes) : [] };
}

/** Every host has the same CA, and every look the same certificates. */
const parseBlock = memoizeText((block) => tryParse(() => [new X509Certificate(block)]) ?? []);

export function parseChain(pem: Buffer): X509Certificate[] {
  const blocks = pem.toString().match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g);
  return (blocks ?? []).flatMap((block) => parseBlock(block));
}

export async function describeLeaf(
  host: Host,
  use: Certificate['use'],
  pem: Pem,
  key: string | undefined,
  ca: Pem | undefined,
): Promise<Certificate> {
  const [leaf] = pem.chain;
  const described = { ...describe(use, pem, leaf), keyPath: key };
  if (!leaf) return described;
  const fit = key && (await keyFit(host, key, leaf.publicKey));
  if (fit === 'missing') return { ...described, fault: `its key ${key} is missing` };
  if (fit === 'other') return { ...described, fault: `${key} is not its key` };
  if (ca && ca.chain.length > 0 && anchorsOf(pem, ca).length === 0) {
    return { ...described, fault: `it is not signed by ${ca.path}` };
  }
  // Through an intermediate, another host may reach a CA that this one does not hold.
  const isDirect = ca && use.startsWith('peer') && pem.chain.length === 1;
  return isDirect ? { ...described, authorities: anchorsOf(pem, ca).map(keyOf) } : described;
}

/** A CA that was renewed keeps its key. */
const keyOf = memoize(({ publicKey }: X509Certificate) =>
  createHash('sha256')
    .update(publicKey.export({ type: 'spki', format: 'der' }))
    .digest('hex')
    .slice(0, 16),
);

/** Of a bundle, the one that matters: the longest-lived of those that vouch for this member. */
export function describeCa(use: Certificate['use'], ca: Pem, leaf: Pem | undefined): Certificate {
  const anchors = leaf ? anchorsOf(leaf, ca) : [];
  const [lasting] = (anchors.length > 0 ? anchors : ca.chain).toSorted(
    (a, b) => Date.parse(b.validTo) - Date.parse(a.validTo),
  );
  return describe(use, ca, lasting);
}

const signedBy = memoize((issuer: X509Certificate) =>
  memoize(
    (subject: X509Certificate) =>
      issuer.raw.equals(subject.raw) || subject.verify(issuer.publicKey),
  ),
);

function anchorsOf({ chain }: Pem, ca: Pem): X509Certificate[] {
  const reached = chain.slice(0, 1);
  for (const subject of reached) {
    reached.push(...chain.filter((next) => !reached.includes(next) && signedBy(next)(subject)));
  }
  return ca.chain.filter((anchor) => reached.some((subject) => signedBy(anchor)(subject)));
}

export function describe(
  use: Certificate['use'],
  { path, bytes }: Pem,
  certificate: X509Certificate | undefined,
): Certificate {
  if (!certificate) {
    const fault = bytes ? 'it holds no certificate' : 'it is missing';
    return { path, use, notBeforeMs: 0, notAfterMs: 0, names: [], fault };
  }
  const names = (certificate.subjectAltName ?? '').matchAll(/(?:^|, )(?:DNS|IP Address):([^,]+)/g);
  return {
    path,
    use,
    ...(use === 'server' && { fingerprint: certificate.fingerprint256 }),
    ...((use === 'peer' || use === 'peer-client') && {
      commonName: [certificate.toLegacyObject().subject?.CN ?? ''].flat().at(-1),
      keyType: tryParse(() => certificate.publicKey.asymmetricKeyType),
    }),
    notBeforeMs: Date.parse(certificate.validFrom),
    notAfterMs: Date.parse(certificate.validTo),
    names: Array.from(names, ([, name = '']) => shortestForm(name)),
  };
}

import { posix } from 'node:path';
import type { Certificate, InstanceFacts } from '../../core/model/instance.ts';
import { unique } from '../../core/text/words.ts';
import type { Host } from '../../host/host.ts';
import { keyedLines, SAY, WIDE_PATH } from '../../host/scripts.ts';
import type { Installation } from '../installers/installer.ts';
import {
  describe,
  describeCa,
  describeLeaf,
  parseChain,
  pemReader,
  settingPath,
} from './certificates.ts';

/** The API server's flags for a certificate and its key, and for a CA. */
const API_PAIRS = [
  ['tls-cert-file', 'tls-private-key-file'],
  ['kubelet-client-certificate', 'kubelet-client-key'],
  ['proxy-client-cert-file', 'proxy-client-key-file'],
] as const;
const API_AUTHORITIES = ['client-ca-file', 'requestheader-client-ca-file'];

/** Outside a comment, in YAML or JSON. A lone CR ends a line there, but not for grep. */
const EMBEDDED = `(^|[\r{,])[[:blank:]]*["']?client-certificate-data["']?[[:blank:]]*:[[:blank:]]*["']?[A-Za-z0-9+/=]+`;

const BY_PATH = `(^|[\r{,])[[:blank:]]*["']?client-certificate["']?[[:blank:]]*:[[:blank:]]*("[^"\r]+"|'[^'\r]+'|[^[:space:]"'#,}]+)`;

// A kubeconfig holds a key too, so only the certificate's own field is sent.
const ISSUER = `${SAY}
${WIDE_PATH}
folder=$1 field=$2; shift 2
command -v kubeadm >/dev/null && say program yes
for ca; do [ -f "\${ca%.crt}.key" ] && say authority "$ca"; done
cd "$folder" && LC_ALL=C grep -s -o -E "$field" \\
  admin.conf super-admin.conf controller-manager.conf scheduler.conf
exit 0`;

type Found = Pick<InstanceFacts, 'clientCertificates' | 'issuer'>;

/** The certificates of the API server and of etcd's other clients, read beside the member's own. */
export async function readClientCertificates(
  host: Host,
  installation: Installation,
): Promise<Found> {
  const { file, etcd, node, layout, clientCertificates = [] } = installation;
  const setup = file ?? etcd;
  const path = (flag: string): string | undefined => setup && settingPath(setup, flag);
  const { flags = {}, etcdClient: api } = node?.apiServer ?? {};
  const clients = [
    { cert: path('client-cert-file'), key: path('client-key-file') },
    ...clientCertificates,
  ];
  const others = API_PAIRS.map(([cert, key]) => ({ cert: flags[cert], key: flags[key] }));
  const read = pemReader(
    host,
    [api, ...clients, ...others].map((pair) => pair?.key),
  );
  const etcdCa = path('trusted-ca-file');
  const authorities = API_AUTHORITIES.flatMap((flag) => flags[flag] || []);

  const ofApiServer = async (): Promise<Certificate[]> => {
    const [leaf, ca] = await Promise.all([read(api?.cert), read(api?.ca)]);
    // With neither there, the pod sees other paths than the host.
    if (!leaf?.bytes && !ca?.bytes) return [];
    const isShared = api?.ca === etcdCa;
    return [
      ...(leaf
        ? [await describeLeaf(host, 'api-client', leaf, api?.key, isShared ? ca : undefined)]
        : []),
      ...(ca && !isShared ? [describeCa('api-ca', ca, undefined)] : []),
    ];
  };
  const ifThere = async (
    use: Certificate['use'],
    cert: string | undefined,
    keyPath?: string,
  ): Promise<Certificate[]> => {
    const pem = await read(cert);
    if (!pem?.chain[0]) return [];
    return [
      use === 'kubernetes-ca'
        ? describeCa(use, pem, undefined)
        : { ...describe(use, pem, pem.chain[0]), keyPath },
    ];
  };
  const isKubeadms = node && (layout === 'kubeadm' || node.apiServer);
  const [installer, ...found] = await Promise.all([
    isKubeadms &&
      askIssuer(
        host,
        posix.dirname(node.folder),
        unique([...(etcdCa ? [etcdCa] : []), ...authorities]),
      ),
    ofApiServer(),
    ...clients.map(({ cert, key }) => ifThere('client', cert, key)),
    ...others.map(({ cert, key }) => ifThere('kubernetes', cert, key)),
    ...authorities.map((ca) => ifThere('kubernetes-ca', ca)),
  ]);
  const { issuer, clientCertificates: embedded = [] } = installer || {};
  const all = [...found.flat(), ...(api ? embedded : [])].filter(
    (one, at, list) => list.findIndex((other) => other.path === one.path) === at,
  );
  return { ...(all.length > 0 && { clientCertificates: all }), ...(issuer && { issuer }) };
}

async function askIssuer(
  host: Host,
  folder: string,
  authorities: readonly string[],
): Promise<Found> {
  const output = (
    await host.ask(ISSUER, [folder, `${EMBEDDED}|${BY_PATH}`, ...authorities])
  ).stdout.toString();
  const lines = keyedLines(output);
  const fields = output.matchAll(/^([a-z-]+\.conf):[^:\n]*?(-data)?["'\s]*:[ \t"']*([^"'\n]+)/gm);
  const found = [...fields].map(
    async ([, name = '', isEmbedded, value = '']): Promise<Certificate[]> => {
      const kubeconfig = posix.join(folder, name);
      if (isEmbedded) {
        const bytes = Buffer.from(value, 'base64');
        const chain = parseChain(bytes);
        return chain[0]
          ? [describe('kubernetes', { path: kubeconfig, bytes, chain }, chain[0])]
          : [];
      }
      const path = posix.resolve(folder, value);
      // The file may hold its key too.
      const pem = await pemReader(host, [path])(path);
      return pem?.chain[0]
        ? [{ ...describe('kubernetes', pem, pem.chain[0]), namedIn: kubeconfig }]
        : [];
    },
  );
  return {
    issuer: { hasProgram: lines('program').length > 0, authorities: lines('authority') },
    clientCertificates: (await Promise.all(found)).flat(),
  };
}

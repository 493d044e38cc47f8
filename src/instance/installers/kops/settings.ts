import { posix } from 'node:path';
import { InputError } from '../../../core/model/input-error.ts';
import { secretsIn } from '../../../core/text/secrets.ts';
import { isOn } from '../../../core/model/settings.ts';
import { addressOf, splitUrls, urlOf } from '../../../core/model/url.ts';
import { settingsOfProcess } from '../../../etcd/config/process.ts';
import type { EtcdConfig } from '../../../etcd/config/types.ts';
import type { ManagerPod } from './manifest.ts';
import { dnsSuffixOf } from './names.ts';
import type { Names } from './names.ts';
import type { State } from './state.ts';

/** All that etcd-manager makes etcd's settings from. Paths are the host's. */
interface Inputs {
  readonly pod: ManagerPod;
  readonly manifest: string;
  readonly volume: string;
  readonly state: State;
  /** Also that of data which has outlived its `state`. */
  readonly token: string | undefined;
  readonly name: string | undefined;
  readonly names: Names;
  /** The manager issues the certificates anew at each start, so a stopped etcd's say nothing. */
  readonly isRunning: boolean;
}

/** No file holds etcd's settings. These are the ones that the manager would give it. */
export function deriveConfig(from: Inputs): EtcdConfig {
  const { pod, manifest, name } = from;
  const environment = {
    ...membership(from),
    ...(from.isRunning && certificates(from)),
    ...Object.fromEntries(
      Object.entries(pod.environment).filter(([key]) => key.startsWith('ETCD_')),
    ),
  };
  return {
    syntax: 'manifest',
    files: [manifest],
    settings: settingsOfProcess(['etcd'], environment).settings,
    unresolved: name === undefined ? ['name', 'initial-advertise-peer-urls'] : [],
    problems: problemsOf(from),
    faults: problemsOf(from).map((detail) => ({ flags: [], detail })),
    origins: {},
    flagsGiven: [],
    runsAs: {},
    notes: [],
    configFile: undefined,
    environment: {},
    program: undefined,
    image: undefined,
    options: {},
    secrets: () => secretsIn(Object.entries(pod.environment)),
    trueValueOf: () => undefined,
    hostPath: (path) => path,
    edit() {
      throw new InputError(
        `kops writes ${manifest} anew at each boot, so quorate does not edit it`,
        'Change etcdClusters with `kops edit cluster`, and roll the control plane.',
      );
    },
  };
}

function membership(from: Inputs): Record<string, string> {
  const { pod, volume, state, token, name, names } = from;
  const { flags } = pod;
  const suffix = dnsSuffixOf(pod);
  const urlsOf = (flag: string, port: number, host = `${name ?? 'unknown'}${suffix}`): string[] =>
    splitUrls(flags[flag] ?? `https://__address__:${port}`).map((url) =>
      url
        .replace('__name__', () => host)
        .replace('__address__', () => flags['address'] ?? '127.0.0.1')
        .replace(/^https/, isOn(flags['etcd-insecure']) ? 'http' : 'https'),
    );
  const listening = (urls: readonly string[]): string =>
    urls
      .flatMap((url) => addressOf(url) ?? [])
      .map((address) => urlOf({ ...address, host: flags['etcd-address'] ?? '0.0.0.0' }))
      .join();
  const member = state.kind === 'member' ? state : undefined;
  const peers = urlsOf('peer-urls', 2380);
  const clients = member?.quarantined
    ? urlsOf('quarantine-client-urls', 8001)
    : urlsOf('client-urls', 4001);
  const nodes =
    member?.nodes ??
    Object.keys(names).map((host) => ({
      name: host.slice(0, host.length - suffix.length),
      peerUrls: urlsOf('peer-urls', 2380, host),
    }));
  const list = nodes.flatMap((node) => node.peerUrls.map((url) => `${node.name}=${url}`));
  return {
    ETCD_DATA_DIR: posix.join(volume, 'data', token ?? ''),
    ETCD_LISTEN_PEER_URLS: listening(peers),
    ETCD_LISTEN_CLIENT_URLS: listening(clients),
    ETCD_INITIAL_CLUSTER_STATE: member?.newCluster ? 'new' : 'existing',
    ...(list.length > 0 && { ETCD_INITIAL_CLUSTER: list.join() }),
    ...(name !== undefined && {
      ETCD_NAME: name,
      ETCD_INITIAL_ADVERTISE_PEER_URLS: peers.join(),
      ETCD_ADVERTISE_CLIENT_URLS: clients.join(),
    }),
  };
}

function certificates({ pod, volume, token }: Inputs): Record<string, string> {
  if (token === undefined || isOn(pod.flags['etcd-insecure'])) return {};
  const pki = posix.join(volume, 'pki', token);
  return {
    ETCD_TRUSTED_CA_FILE: `${pki}/clients/ca.crt`,
    ETCD_CERT_FILE: `${pki}/clients/server.crt`,
    ETCD_KEY_FILE: `${pki}/clients/server.key`,
    ETCD_PEER_TRUSTED_CA_FILE: `${pki}/peers/ca.crt`,
    ETCD_PEER_CERT_FILE: `${pki}/peers/me.crt`,
    ETCD_PEER_KEY_FILE: `${pki}/peers/me.key`,
  };
}

function problemsOf({ state, volume }: Inputs): string[] {
  if (state.kind === 'member') return [];
  return state.kind === 'idle'
    ? [`no state on ${volume} names a cluster, so etcd-manager starts no etcd`]
    : [`${volume}/state is damaged, so etcd-manager starts no etcd`];
}

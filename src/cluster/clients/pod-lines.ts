// The ways to an etcd in a pod: a forwarded port, or etcdctl where its keys are only in the pod.
import type { Settings } from '../../core/model/instance.ts';
import {
  advertisedClientUrls,
  advertisedPeerUrls,
  listenClientUrls,
  listenPeerUrls,
} from '../../core/model/settings.ts';
import {
  addressOf,
  hostsOf,
  isLoopback,
  isWildcard,
  splitUrls,
  urlOf,
} from '../../core/model/url.ts';
import type { EtcdctlWay } from '../../etcd/etcdctl/runner.ts';
import { dialAway } from '../../host/network/dial.ts';
import { isOwnAddress } from '../../host/network/tcp.ts';
import type { Instance, PodAccess } from '../../instance/instance.ts';
import type { Line } from './client-pool.ts';
import { direct, Route, through } from './route.ts';

export type InPod = Instance & { readonly pod: PodAccess };

export const podsOf = (instances: readonly Instance[]): InPod[] =>
  instances.filter((one): one is InPod => one.pod !== undefined);

export interface PodSurroundings {
  readonly pods: () => readonly InPod[];
  /** The operator has given etcd's certificates. */
  readonly hasTls: boolean;
  readonly withMetrics: boolean;
}

/** A forwarded port leads to the pod's loopback, and the URL names whom the certificate is for. */
function ownUrl(listening: readonly string[], advertised: readonly string[]): string | undefined {
  const sockets = listening
    .flatMap((url) => addressOf(url) ?? [])
    .filter(({ scheme }) => scheme.startsWith('http'));
  const socket = sockets.find(({ host }) => isLoopback(host) || isWildcard(host)) ?? sockets[0];
  const name = advertised
    .map((url) => addressOf(url)?.host)
    .find((host) => host && !isWildcard(host));
  return socket && urlOf({ ...socket, host: name ?? '127.0.0.1' });
}

const clientUrlOf = (settings: Settings = {}): string | undefined =>
  ownUrl(listenClientUrls(settings), advertisedClientUrls(settings));

const needsEtcdctl = ({ pod }: InPod, { hasTls }: PodSurroundings): boolean =>
  !hasTls && !pod.tls && clientUrlOf(pod.settings)?.startsWith('https:') === true;

/** With etcd's certificates, a node's address is worth a try from here. */
export const isDialledDirectly = ({ pod }: InPod, { hasTls }: PodSurroundings): boolean =>
  hasTls && pod.hasHostNetwork;

/** To a member's URL from the other pods, for when it has none that runs or its kubelet is down. */
export function waysFromPods(
  url: string,
  around: PodSurroundings,
  except?: Instance,
): EtcdctlWay[] {
  if (!addressOf(url) || hostsOf([url]).some(isOwnAddress)) return [];
  return around
    .pods()
    .filter(
      (one) => one !== except && one.pod.facts.state === 'running' && needsEtcdctl(one, around),
    )
    .slice(0, 2)
    .map(({ pod }) => ({ etcdctl: pod.etcdctl, url }));
}

export function linesTo(
  instance: InPod,
  around: PodSurroundings,
): { client: Line; peer?: Line } | undefined {
  const { settings } = instance.pod;
  const url = settings && clientUrlOf(settings);
  if (!settings || url === undefined) return undefined;
  const forward = through(instance.network);
  const over = (to: string): Line => {
    const route = new Route(() =>
      isDialledDirectly(instance, around) ? [direct(dialAway), forward] : [forward],
    );
    return { url: to, host: instance.name, instance, route, dial: route.dial };
  };
  const byEtcdctl = needsEtcdctl(instance, around);
  const metrics =
    around.withMetrics &&
    ['listen-metrics-urls', 'listen-client-http-urls']
      .flatMap((flag) => splitUrls(settings[flag]))
      .flatMap((one) => ownUrl([one], [url]) ?? [])
      .filter((one) => !byEtcdctl || one.startsWith('http:'))
      .map((one) => ({ url: one, dial: forward.dial }));
  if (byEtcdctl) {
    const etcdctl = (): EtcdctlWay[] => [
      { etcdctl: instance.pod.etcdctl, url, isOwn: true },
      ...waysFromPods(url, around, instance),
    ];
    return { client: { ...over(url), route: undefined, metrics, etcdctl } };
  }
  const peerUrl = ownUrl(listenPeerUrls(settings), advertisedPeerUrls(settings));
  // A peer port with TLS checks the caller's address, which a forwarded port has not.
  return {
    client: { ...over(url), metrics },
    ...(peerUrl?.startsWith('http:') && { peer: over(peerUrl) }),
  };
}

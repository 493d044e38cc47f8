import { stripVTControlCharacters } from 'node:util';
import * as z from 'zod/mini';
import { messageOf } from '../../core/model/input-error.ts';
import type { Settings } from '../../core/model/instance.ts';
import type { HostObservation } from '../../core/model/observation.ts';
import type { PodFacts } from '../../core/model/pod.ts';
import { EtcdError } from '../../etcd/client/outcome.ts';
import { hideSecrets } from '../../core/text/secrets.ts';
import type { Etcdctl } from '../../etcd/etcdctl/runner.ts';
import { Variables } from '../../etcd/etcdctl/variables.ts';
import { HostError } from '../../host/host.ts';
import type { Kube } from '../../kube/client.ts';
import type { Pod, PodRef } from '../../kube/pods.ts';
import { KubeError } from '../../kube/transport.ts';
import { lastWordsIn } from '../facts/last-words.ts';
import type { Instance, LookDepth, Network, PodAccess } from '../instance.ts';
import type { PodSetup } from './settings.ts';

const EVENT_LINES = 10_000;
const EVENTS_MS = 30_000;

interface PodOptions {
  readonly name: string;
  readonly ref: PodRef;
  readonly kube: Kube;
  readonly timeoutMs: number;
  /** Undefined where there is no such pod. */
  read(): Promise<Pod | undefined>;
  setup(pod: Pod | undefined): Promise<PodSetup>;
}

/** An etcd in a pod, as far as the Kubernetes API shows it. All that takes its host is refused. */
export class PodInstance implements Instance {
  readonly name: string;
  readonly access: string;
  readonly address = undefined;
  readonly facts = undefined;
  readonly isReached = false;
  readonly byHand = { stop: '# stop etcd', start: '# start etcd' };
  readonly network: Network;
  pod: PodAccess | undefined;
  readonly #options: PodOptions;
  #etcdctl: (Etcdctl & { readonly from: string }) | undefined;
  #last: HostObservation | undefined;

  constructor(options: PodOptions) {
    const { name, ref, kube } = (this.#options = options);
    [this.name, this.access] = [name, `pod ${ref.namespace}/${ref.name}`];
    this.network = {
      access: { kind: 'exec', prefix: ['kubectl'] },
      roundTripMs: 0,
      dial: (_address, port, signal) => kube.portForward(ref, port, signal),
      ping: () => this.#ping(),
    };
  }

  async look(depth: LookDepth, onFacts?: () => void): Promise<HostObservation> {
    const identity = { name: this.name, access: this.access };
    let pod: Pod | undefined;
    let setup: PodSetup;
    try {
      pod = await this.#options.read();
      setup = await this.#options.setup(pod);
    } catch (error) {
      // An API server that stalls may serve again in time for the calls to etcd.
      if (this.#last) onFacts?.();
      return (
        this.#last ?? {
          ...identity,
          kind: 'unreachable',
          fault: 'unreachable',
          reason: messageOf(error),
        }
      );
    }
    const facts = factsOf(this.#options.ref, pod, setup);
    const { config, tls, login } = setup;
    const settings = config.kind === 'read' ? config.settings : undefined;
    const etcdctl = this.#etcdctlIn(setup, settings ?? {});
    this.pod = {
      facts,
      settings,
      tls,
      login,
      etcdctl,
      hasHostNetwork: pod?.spec.hostNetwork === true,
      fetchSnapshot: async (url, idleMs) => {
        if (!pod || !settings) throw new EtcdError('rejected', 'its pod is gone');
        const { snapshotThroughPod } = await import('./snapshot-pod.ts');
        return snapshotThroughPod(
          this.#options.kube,
          { pod, container: setup.container, settings, url, flags: etcdctl.flags },
          idleMs,
        );
      },
    };
    onFacts?.();
    return (this.#last = {
      ...identity,
      kind: 'pod',
      pod: { ...facts, ...(await this.#readLog(pod, setup, depth)) },
    });
  }

  /** Kubernetes keeps the log of the container's last run too. */
  async events(): ReturnType<Instance['events']> {
    const { kube, ref } = this.#options;
    const { container = '', restarts = 0 } = this.pod?.facts ?? {};
    const read = (previous: boolean): Promise<string> =>
      kube.readLog(ref, container, previous, EVENTS_MS, EVENT_LINES);
    const [{ eventsIn }, before, now] = await Promise.all([
      import('../facts/log-events.ts'),
      restarts > 0 ? read(true).catch(() => '') : '',
      read(false).catch((cause: unknown) => {
        throw new HostError('failed', messageOf(cause));
      }),
    ]);
    // A container that waits to restart gives the same log both ways.
    const text = before === now ? now : `${before}\n${now}`;
    return { source: `kubectl -n ${ref.namespace} logs ${ref.name}`, ...eventsIn(text, 'Z') };
  }

  get files(): never {
    return this.#refuse();
  }

  readonly #refuse = (): never => {
    throw new HostError(
      'denied',
      `that takes a host, and ${this.name} is reached only as ${this.access}`,
    );
  };
  readonly #needsHost = async (): Promise<never> => this.#refuse();
  readonly readDisk = this.#needsHost;
  readonly fingerprints = this.#needsHost;
  readonly strayParts = this.#needsHost;
  readonly operations = this.#needsHost;
  readonly artifacts = this.#needsHost;
  readonly credentials = this.#needsHost;
  readonly pki = this.#needsHost;
  readonly kubeconfig = this.#needsHost;
  readonly callers = this.#needsHost;
  readonly cpuWaitMs = this.#needsHost;
  readonly provisioner = this.#needsHost;
  readonly etcdVersion = this.#needsHost;
  readonly restorer = this.#needsHost;
  readonly preview = this.#needsHost;
  readonly replay = this.#needsHost;
  readonly lockHolder = this.#needsHost;
  readonly lastLockHolder = this.#needsHost;
  readonly lock = this.#needsHost;
  readonly record = this.#needsHost;
  readonly remember = this.#needsHost;
  readonly perform = this.#needsHost;
  readonly deleteArtifact = this.#needsHost;

  /** The log comes the same way as a forwarded port, and even a refusal shows that the way works. */
  async #ping(): Promise<void> {
    const { kube, ref, timeoutMs } = this.#options;
    await kube
      .readLog(ref, this.pod?.facts.container ?? '', false, timeoutMs)
      .catch((error: unknown) => {
        if (!(error instanceof KubeError) || (error.status ?? 500) >= 500) throw error;
      });
  }

  /** With the member's own certificate. What it has learned is kept until the pod's text changes. */
  #etcdctlIn({ container, environment = {} }: PodSetup, settings: Settings): Etcdctl {
    const paths = {
      cacert: settings['trusted-ca-file'],
      cert: settings['client-cert-file'] ?? settings['cert-file'],
      key: settings['client-key-file'] ?? settings['key-file'],
    };
    const flags = Object.entries(paths)
      .filter(([, path]) => path !== undefined)
      .map(([flag, path]) => `--${flag}=${path}`);
    const { kube, ref } = this.#options;
    const from = JSON.stringify([flags, environment]);
    if (this.#etcdctl?.from !== from)
      this.#etcdctl = {
        from,
        start: kube.exec(ref, container),
        flags,
        variables: new Variables(environment),
      };
    return this.#etcdctl;
  }

  /** Only of a container that is not ready. One that has just restarted tells by its last run. */
  async #readLog(
    pod: Pod | undefined,
    { container, secrets }: PodSetup,
    depth: LookDepth,
  ): Promise<Pick<PodFacts, 'lastWords' | 'logFault'>> {
    const { kube, ref, timeoutMs } = this.#options;
    const status = pod?.status?.containerStatuses?.find(({ name }) => name === container);
    if (status?.ready && isMarkedNotReady(pod) && (depth === 'bounded' || depth === 'full')) {
      const log = await kube.readLog(ref, container, false, timeoutMs).catch(() => '');
      const words = lastWordsIn(log, secrets);
      const source = `kubectl -n ${ref.namespace} logs ${ref.name}`;
      return words ? { lastWords: { ...words, source } } : {};
    }
    if (!status || status.ready || !(status.state?.terminated ?? status.lastState?.terminated))
      return {};
    const previous = !status.state?.terminated;
    try {
      const log = await kube.readLog(ref, container, previous, timeoutMs);
      const words = lastWordsIn(log, secrets) ?? lastLineOfScript(log, secrets);
      const source = `kubectl -n ${ref.namespace} logs ${ref.name}${previous ? ' --previous' : ''}`;
      return words ? { lastWords: { ...words, source } } : {};
    } catch (error) {
      return { logFault: messageOf(error) };
    }
  }
}

const Conditions = z.array(z.object({ type: z.string(), status: z.string() }));

/**
 * kubeadm's kubelet may report to its own node's API server, which fails with that node's etcd.
 * The container's status then stays as it was, and only the node controller marks the pod.
 */
const isMarkedNotReady = (pod: Pod | undefined): boolean =>
  (Conditions.safeParse(pod?.status?.['conditions']).data ?? []).some(
    ({ type, status }) => type === 'Ready' && status !== 'True',
  );

function factsOf(
  ref: PodRef,
  pod: Pod | undefined,
  { container, config, facts }: PodSetup,
): PodFacts {
  const status = pod?.status?.containerStatuses?.find(({ name }) => name === container);
  const { running, waiting, terminated } = status?.state ?? {};
  return {
    ...ref,
    container,
    node: pod?.spec.nodeName ?? undefined,
    nodeAddress: pod?.status?.hostIP ?? undefined,
    ip: pod?.status?.podIP ?? undefined,
    state: !pod ? 'absent' : running ? 'running' : 'stopped',
    reason: running
      ? undefined
      : ((waiting ?? terminated)?.reason ?? pod?.status?.reason ?? pod?.status?.phase ?? undefined),
    restarts: status?.restartCount ?? 0,
    config,
    ...facts,
  };
}

/** A script may die before etcd starts. etcd's own lines are left out: they can hold keys and values. */
function lastLineOfScript(
  log: string,
  secrets: readonly string[] | undefined,
): { line: string } | undefined {
  const line = stripVTControlCharacters(log.trimEnd().split('\n').at(-1) ?? '');
  const isEtcds = /^\{|\t| [A-Z] \| /.test(line);
  return line === '' || isEtcds ? undefined : { line: hideSecrets(line, secrets).slice(0, 400) };
}

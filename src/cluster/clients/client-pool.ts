import type { Reading } from '../../core/model/timing.ts';
import type { Answer, Failure, PeerAnswer, Served } from '../../core/model/observation.ts';
import type { Via } from '../../core/plan/action.ts';
import { SharedToken } from '../../etcd/client/auth.ts';
import { EtcdClient } from '../../etcd/client/client.ts';
import type { Outcome } from '../../etcd/client/outcome.ts';
import type { Target } from '../../etcd/client/socket.ts';
import type { TlsMaterial } from '../../etcd/client/tls-material.ts';
import type { EtcdctlWay } from '../../etcd/etcdctl/runner.ts';
import type { Together } from '../../etcd/etcdctl/together.ts';
import { allowanceMs } from '../../host/network/pace.ts';
import type { Dial } from '../../host/network/tcp.ts';
import type { Instance } from '../../instance/instance.ts';
import type { Scope } from '../scope.ts';
import {
  askMember,
  askAcknowledged,
  askMetrics,
  askPeerPort,
  askSenders,
  failureOf,
  ownMetrics,
  type Asking,
} from './ask-member.ts';
import { Keyring } from './keyring.ts';
import { SilenceCache } from './racing.ts';
import type { Route } from './route.ts';

/** One way to a port. */
export interface Line {
  readonly url: string;
  /** The host whose own listener this is. */
  readonly host?: string | undefined;
  readonly dial: Dial;
  /** Its host shows the process as stopped or frozen. */
  readonly isPaused?: boolean;
  /** That of `dial`. */
  readonly route?: Route | undefined;
  /** The instance that it is dialled from, or whose certificates to prefer. */
  readonly instance?: Instance | undefined;
  /** It is called by etcdctl in these pods, and not dialled. */
  readonly etcdctl?: () => readonly EtcdctlWay[];
  /** Where to ask for metrics if the client port does not serve them; false leaves them out. */ readonly metrics?:
    | readonly Target[]
    | false
    | undefined;
}

export const keyOf = ({ host, url }: Pick<Line, 'host' | 'url'>): string => `${host ?? ''} ${url}`;

interface Connection {
  readonly client: EtcdClient;
  /** The one that it was made with. Later looks bring routes of their own. */
  readonly route: Route | undefined;
  readonly tls?: TlsMaterial;
  readonly host?: string | undefined;
  readonly answeredAs?: Via;
  readonly metricsAt?: readonly Target[];
}

const CREDENTIAL_FAULTS = ['server-cert', 'client-cert', 'auth', 'denied'];
const MAX_CERTIFICATES_TRIED = 5;
export const isTurnedAway = (result: Answer | Failure): boolean =>
  result.kind === 'failed' && CREDENTIAL_FAULTS.includes(result.fault);
const fingerprintOnDisk = ({ instance }: Line): string | undefined =>
  instance?.facts?.certificates.find(({ use }) => use === 'server')?.fingerprint;

const hasFailed = ({ kind }: { kind: string }): boolean => kind === 'failed';

/** What a slow or broken path looks like, as well as a member in trouble. */
const isSilence = (result: Answer | Failure): boolean =>
  result.kind === 'failed'
    ? ['refused', 'no-connection', 'hung'].includes(result.fault)
    : !result.serving && !result.learner && result.leaderId !== undefined;

/** No port can be forwarded to a container that does not run, and that is no fault of the path. */
function stoppedPod({ instance, etcdctl }: Line, result: Answer | Failure): Failure | undefined {
  const state = instance?.pod?.facts.state ?? 'running';
  const isStopped =
    state !== 'running' && !etcdctl && result.kind === 'failed' && isSilence(result);
  return isStopped
    ? { kind: 'failed', fault: 'refused', reason: 'its container is not running' }
    : undefined;
}

const targetOf = ({ url, dial, route, instance }: Line, tls: TlsMaterial | undefined): Target => ({
  url,
  dial,
  tls,
  allowanceMs: route?.allowanceMs ?? (() => (instance ? allowanceMs(instance.network) : 0)),
});

/** Keeps one connection a member, and finds the certificate that each takes. */
export class ClientPool {
  readonly #scope: Scope;
  readonly #asking: Asking;
  readonly #instances: () => readonly Instance[];
  readonly #token = new SharedToken();
  readonly #logins = new Map<bigint, Promise<Outcome<object>>>();
  #keyring = new Keyring();
  /** By line: what its last handshake showed, and what its host's file held then. */
  readonly #served = new Map<string, { served: Served; onDisk: string | undefined }>();
  readonly #clients = new Map<string, Connection>();
  readonly #members = new SilenceCache<Answer | Failure>(hasFailed);
  readonly #peers = new SilenceCache<PeerAnswer | Failure>(hasFailed);
  #together: Together | undefined;
  #closed = false;

  constructor(scope: Scope, asking: Asking, instances: () => readonly Instance[]) {
    this.#scope = scope;
    this.#asking = asking;
    this.#instances = instances;
  }

  askMember(line: Line, quick: boolean): Promise<Answer | Failure> {
    return this.#members.ask(keyOf(line), () => this.#askOverPath(line), quick);
  }

  /** The peer port checks the caller's address against its certificate, so both are one host's. */
  askPeerPort(line: Line, quick: boolean): Promise<PeerAnswer | Failure> {
    const ask = async (): Promise<PeerAnswer | Failure> => {
      const own = line.url.startsWith('https:') ? line.instance : undefined;
      const tls = (own && (await this.#keyring.peerOf(own))) ?? this.#scope.tls;
      return askPeerPort(targetOf(line, tls), this.#askingOn(line));
    };
    return this.#peers.ask(keyOf(line), ask, quick);
  }

  clientOn(line: Pick<Line, 'host' | 'url'>): EtcdClient | undefined {
    return this.#clients.get(keyOf(line))?.client;
  }

  servedOn(line: Line): Served | undefined {
    return this.#served.get(keyOf(line))?.served;
  }

  /** After a renewal. Only a new connection shows that the new certificates work. */
  forgetCertificates(): void {
    this.#keyring = new Keyring();
    for (const { client } of this.#clients.values()) client.close();
    this.#clients.clear();
    this.#served.clear();
  }

  /** The connection on which this member last answered. `host` tells apart those with one ID. */
  clientOf(via: Via, host?: string): EtcdClient | undefined {
    return this.#connectionOf(via, host)?.client;
  }

  /** When this member's process started, in Unix seconds; undefined if its metrics do not say. */
  async askStart(via: Via): Promise<number | undefined> {
    const targets = this.#connectionOf(via)?.metricsAt ?? [];
    return (await ownMetrics(targets, via.memberId, this.#asking))?.startedAtSeconds;
  }

  async askHeartbeatBytes(via: Via): Promise<number | undefined> {
    const targets = this.#connectionOf(via)?.metricsAt ?? [];
    return (await ownMetrics(targets, via.memberId, this.#asking))?.heartbeatBytes;
  }

  async askReading(via: Via): Promise<Reading | undefined> {
    const targets = this.#connectionOf(via)?.metricsAt ?? [];
    return (await askMetrics(targets, via.memberId, this.#asking))?.reading;
  }

  askAcknowledged(via: Via): Promise<Answer['acknowledged']> {
    return askAcknowledged(this.#connectionOf(via)?.metricsAt ?? [], via.memberId, this.#asking);
  }

  askSenders(via: Via): Promise<bigint[]> {
    return askSenders(this.#connectionOf(via)?.metricsAt ?? [], via.memberId, this.#asking);
  }

  #connectionOf({ clusterId, memberId }: Via, host?: string): Connection | undefined {
    const own = [...this.#clients.values()].filter(
      ({ answeredAs }) => answeredAs?.clusterId === clusterId && answeredAs.memberId === memberId,
    );
    return own.find((one) => host !== undefined && one.host === host) ?? own[0];
  }

  close(): void {
    this.#closed = true;
    this.#together?.close();
    for (const { client } of this.#clients.values()) client.close();
  }

  /** The silence of a paused process only confirms what its host has shown, so it gets half the time. */
  #askingOn({ isPaused }: Line): Asking {
    return { ...this.#asking, timeoutMs: this.#asking.timeoutMs / (isPaused ? 2 : 1) };
  }

  /** Silence is the member's only if the way there is then shown to work, and no slower. */
  async #askOverPath(line: Line): Promise<Answer | Failure> {
    for (let isLastTry = false; ; isLastTry = true) {
      const result = await this.#tryCertificates(line);
      const route = this.#clients.get(keyOf(line))?.route;
      const stopped = stoppedPod(line, result);
      if (stopped) return stopped;
      if (!route || !isSilence(result) || this.#closed) return result;
      const allowedMs = route.allowanceMs();
      const trouble = await route.trouble();
      if (trouble !== undefined) return { kind: 'failed', fault: 'path', reason: trouble };
      if (route.allowanceMs() <= 2 * allowedMs + this.#asking.timeoutMs) return result;
      if (isLastTry)
        return { kind: 'failed', fault: 'path', reason: 'the way to its host keeps slowing down' };
    }
  }

  /** The operator's own are used alone, so that a wrong one is reported and not papered over. */
  async #tryCertificates(line: Line): Promise<Answer | Failure> {
    const known = this.#clients.get(keyOf(line));
    const last = this.#served.get(keyOf(line));
    // A connection that is older than the file says nothing of what is served now.
    const isOlder = last !== undefined && last.onDisk !== fingerprintOnDisk(line);
    const again = known && (await this.#ask(line, known.tls, isOlder ? undefined : known));
    if (again && !isTurnedAway(again)) return again;
    const tls = this.#scope.tls ?? line.instance?.pod?.tls;
    if (tls || line.etcdctl || line.url.startsWith('http://')) return this.#ask(line, tls);
    return (await this.#tryHostsCertificates(line)) ?? this.#ask(line, undefined);
  }

  async #tryHostsCertificates(line: Line): Promise<Answer | Failure | undefined> {
    const instances = [...(line.instance ? [line.instance] : []), ...this.#instances()];
    const refusals: Failure[] = [];
    const uselessCas = new Set<string>();
    for await (const credential of this.#keyring.candidates(instances)) {
      // No key helps against a server that this CA does not vouch for.
      if (uselessCas.has(String(credential.ca))) continue;
      if (!credential.cert && refusals.some(({ fault }) => fault !== 'server-cert')) continue;
      const tls = await this.#keyring.withKey(credential);
      if (!tls) continue;
      const result = await this.#ask(line, tls);
      if (result.kind === 'answered') this.#keyring.accept(credential);
      if (result.kind === 'answered' || !isTurnedAway(result)) return result;
      if (result.fault === 'server-cert') uselessCas.add(String(credential.ca));
      if (refusals.push(result) >= MAX_CERTIFICATES_TRIED) break;
    }
    // The one that got furthest says most.
    return CREDENTIAL_FAULTS.flatMap(
      (fault) => refusals.find((one) => one.fault === fault) ?? [],
    ).at(-1);
  }

  async #ask(
    line: Line,
    tls: TlsMaterial | undefined,
    open?: Connection,
  ): Promise<Answer | Failure> {
    const target = targetOf(line, tls);
    const given = this.#scope.login ?? line.instance?.pod?.login;
    const login = given && { ...given, shared: this.#token };
    const onServed = (served: Served): void =>
      void this.#served.set(keyOf(line), { served, onDisk: fingerprintOnDisk(line) });
    if (!open) this.#served.delete(keyOf(line));
    const { client, route } = open ?? {
      client: line.etcdctl
        ? await this.#openEtcdctl(line, line.etcdctl)
        : this.#asking.adapters.openClient({ ...target, login, onServed }),
      route: line.route,
    };
    if (!open) this.#clients.get(keyOf(line))?.client.close();
    if (this.#closed) client.close();
    // An open connection stays its member's while that is asked again, for whoever else uses it.
    if (!open) this.#clients.set(keyOf(line), { client, route, tls });
    const metricsAt = [
      ...(line.etcdctl ? [] : [{ ...target, page: client.page }]),
      ...(line.metrics || []).map((other) => ({ ...other, tls })),
    ];
    const result = await askMember(
      client,
      line.metrics === false ? [] : metricsAt,
      this.#askingOn(line),
    );
    if (result.kind === 'failed') {
      this.#clients.set(keyOf(line), { client, route, tls });
      return result;
    }
    const connection = { client, route, tls, host: line.host, answeredAs: result, metricsAt };
    this.#clients.set(keyOf(line), connection);
    return (await this.#wrongPassword(client, result)) ?? result;
  }

  async #openEtcdctl(
    { url, instance }: Line,
    ways: () => readonly EtcdctlWay[],
  ): Promise<EtcdClient> {
    const [{ EtcdctlClient }, { Together }] = await Promise.all([
      import('../../etcd/etcdctl/client.ts'),
      import('../../etcd/etcdctl/together.ts'),
    ]);
    const pod = instance?.pod;
    const together =
      pod?.facts.state === 'running' ? (this.#together ??= new Together()) : undefined;
    return new EtcdctlClient(url, ways, {
      together,
      fetchSnapshot: pod && ((idleMs) => (instance.pod ?? pod).fetchSnapshot(url, idleMs)),
    });
  }

  /** A certificate may open every door, so a password that nothing asked for is tried once. */
  async #wrongPassword(client: EtcdClient, answer: Answer): Promise<Failure | undefined> {
    const { clusterId, serving } = answer;
    if (!this.#scope.login || !serving || client.isCostly || this.#token.token !== undefined)
      return undefined;
    const login =
      this.#logins.get(clusterId) ?? client.logIn({ timeoutMs: this.#asking.timeoutMs });
    this.#logins.set(clusterId, login);
    const outcome = await login;
    if (outcome.kind === 'ok') return undefined;
    if (this.#logins.get(clusterId) === login) this.#logins.delete(clusterId);
    return outcome.fault === 'auth' ? failureOf(outcome) : undefined;
  }
}

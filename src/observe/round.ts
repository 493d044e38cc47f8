import type { Member } from '../core/model/member.ts';
import type { ClientProbe, PeerProbe } from '../core/model/observation.ts';
import {
  advertisedClientUrls,
  advertisedPeerUrls,
  listenClientUrls,
  listenPeerUrls,
  liveSettings,
} from '../core/model/settings.ts';
import { addressOf, endpointKey, hostsOf, isLoopback, urlOf } from '../core/model/url.ts';
import { dialLocal } from '../host/dial.ts';
import type { Dial } from '../host/tcp.ts';
import type { Seat } from '../layout/seat.ts';
import type { Post } from './post.ts';
import { withinMs } from './racing.ts';
import { dialListener, directOr, from, listenerOf, metricsUrls } from './routes.ts';
import { keyOf } from './switchboard.ts';
import type { Line, Switchboard } from './switchboard.ts';

/** A client port that is silent this long gets its peer port asked, without waiting any further. */
const SLOW_MS = 200;
/** However long a member list is, no more URLs than this are dialled. */
const MAX_LINES = 64;

interface Network {
  readonly switchboard: Switchboard;
  seats(): readonly Seat[];
  /** Further ways to a client URL, such as a pod's port-forward. */
  tunnelsTo(url: string): readonly Dial[];
  /** The cluster was named at this machine's loopback, so loopback URLs mean this machine. */
  readonly isLocal: boolean;
}

type Whereabouts = Pick<Member, 'clientUrls' | 'peerUrls'>;

const atHost = (urls: readonly string[], host: string): string[] =>
  urls.flatMap((url) => addressOf(url) ?? []).map((address) => urlOf({ ...address, host }));

/** The calls of one observation. Each port is asked once, as soon as anything names it. */
export class Round {
  readonly #network: Network;
  readonly #hurried: boolean;
  #heldBack: Whereabouts[] | undefined = [];
  /** Under a manager, the addresses of its members' names. */
  #names: Map<string, string> | undefined;
  readonly #lines = new Map<string, Line>();
  readonly #sockets = new Set<string>();
  readonly #clients = new Map<string, Promise<ClientProbe>>();
  readonly #peers = new Map<string, Promise<PeerProbe>>();

  constructor(network: Network, hurried: boolean) {
    this.#network = network;
    this.#hurried = hurried;
  }

  /** Asks a host's member at its own listeners. */
  callHost(post: Post): void {
    const { seat, facts } = post.reached ?? {};
    const settings = facts && liveSettings(facts);
    if (!seat || !facts || !settings) return;
    const { manager } = facts;
    if (manager) this.#names = new Map([...Object.entries(manager.names), ...(this.#names ?? [])]);
    const advertised = this.#ownUrls(advertisedClientUrls(settings), advertisedPeerUrls(settings));
    const client = listenerOf(listenClientUrls(settings), advertised, facts);
    const peer = listenerOf(listenPeerUrls(settings), advertisedPeerUrls(settings), facts);
    const metrics = listenerOf(metricsUrls(settings), [], facts);
    if (!client) return;
    if (manager || hostsOf([client.url]).includes(client.address))
      this.#sockets.add(endpointKey(client.url));
    const own = { host: post.name, seat };
    this.#call(
      {
        ...own,
        url: client.url,
        dial: dialListener(seat.host, client),
        metrics: metrics && { url: metrics.url, dial: dialListener(seat.host, metrics) },
      },
      peer && facts.process.kind !== 'none'
        ? { ...own, url: peer.url, dial: dialListener(seat.host, peer, true) }
        : undefined,
    );
    // An empty volume lists nobody, but its manager knows where the others are.
    if (manager && facts.process.kind === 'none')
      this.#follow(
        Object.keys(manager.names).map((host) => ({
          clientUrls: listenClientUrls(settings),
          peerUrls: atHost(listenPeerUrls(settings), host),
        })),
      );
  }

  /** Asks at a URL that the operator gave. Its peer port is usually the next one up. */
  callEndpoint(url: string): void {
    const address = addressOf(url);
    const isAlone = this.#network.seats().length === 0;
    const peerUrl = address && isAlone ? urlOf({ ...address, port: address.port + 1 }) : undefined;
    this.#callUrl(url, peerUrl, true);
  }

  /** From now on, calls every member that an answer lists. Hosts' own listeners go before. */
  followLists(known: readonly Member[]): void {
    const members = [...(this.#heldBack ?? []), ...known];
    this.#heldBack = undefined;
    this.#follow(members);
  }

  #follow(members: readonly Whereabouts[]): void {
    if (this.#heldBack) return void this.#heldBack.push(...members);
    for (const { clientUrls, peerUrls } of members) {
      for (const url of this.#ownUrls(clientUrls, peerUrls).filter((one) => /^https?:/.test(one)))
        this.#callUrl(url, peerUrls[0], false);
    }
  }

  /** A manager's members may all advertise one client URL, but each has a peer host of its own. */
  #ownUrls(clientUrls: readonly string[], peerUrls: readonly string[]): readonly string[] {
    const [host] = this.#names ? hostsOf(peerUrls) : [];
    return host === undefined ? clientUrls : atHost(clientUrls, host);
  }

  /** Asks again those that answered, for when an election or a reconnection may have ended. */
  async askAgain(): Promise<void> {
    const { clients } = await this.results();
    for (const probe of clients) {
      const line = this.#lines.get(keyOf(probe));
      const isWorthIt =
        probe.result.kind === 'answered' ||
        !clients.some(({ result }) => result.kind === 'answered');
      if (line && isWorthIt) this.#clients.set(keyOf(line), this.#askClient(line));
    }
  }

  /** Waits for every call, those that other answers lead to included. */
  async results(): Promise<{ clients: ClientProbe[]; peers: PeerProbe[] }> {
    for (;;) {
      const asked = this.#clients.size + this.#peers.size;
      const clients = await Promise.all(this.#clients.values());
      const needed = [...this.#peers].filter(([key]) => this.#isPeerNeeded(key, clients));
      const peers = await Promise.all(needed.map(([, probe]) => probe));
      if (asked === this.#clients.size + this.#peers.size) return { clients, peers };
    }
  }

  /** A client port that was only slow has made its peer port's answer needless. */
  #isPeerNeeded(key: string, clients: readonly ClientProbe[]): boolean {
    const result = clients.find((probe) => keyOf(probe) === key)?.result;
    return result?.kind !== 'answered' || result.members === undefined;
  }

  #callUrl(url: string, peerUrl: string | undefined, given: boolean): void {
    if (this.#sockets.has(endpointKey(url))) return;
    const network = this.#network;
    const [seat] = network.seats();
    let dial = directOr(() => [
      ...network
        .seats()
        .filter(({ host }) => host.access.kind !== 'local')
        .slice(0, 1)
        .map(({ host }) => host.dial.bind(host)),
      ...network.tunnelsTo(url),
    ]);
    // Another machine's loopback is not this one's, where some unrelated etcd may be listening.
    if (hostsOf([url]).some(isLoopback)) {
      if (given || network.isLocal) dial = dialLocal;
      else if (seat) dial = from(seat.host);
      else return;
    }
    this.#sockets.add(endpointKey(url));
    const resolving =
      (way: Dial): Dial =>
      (name, port, signal) =>
        way(this.#names?.get(name) ?? name, port, signal);
    const peer =
      peerUrl === undefined
        ? undefined
        : { url: peerUrl, seat, dial: resolving(seat ? from(seat.host) : dial) };
    this.#call({ url, dial: resolving(dial) }, peer, given);
  }

  #call(line: Line, peer: Line | undefined, isGuess = false): void {
    const key = keyOf(line);
    if (this.#lines.has(key) || this.#lines.size >= MAX_LINES) return;
    this.#lines.set(key, line);
    const asking = this.#askClient(line);
    const withPeer = async (): Promise<ClientProbe> => {
      const early = (await withinMs<ClientProbe | undefined>(SLOW_MS, asking, () => undefined))
        ?.result;
      const isSettled =
        early?.kind === 'answered'
          ? early.members !== undefined
          : isGuess && early && early.fault !== 'hung';
      if (peer && !isSettled) this.#peers.set(key, this.#askPeer(peer));
      return asking;
    };
    this.#clients.set(key, withPeer());
  }

  async #askClient(line: Line): Promise<ClientProbe> {
    const result = await this.#network.switchboard.askMember(line, this.#hurried);
    if (result.kind === 'answered' && result.members) this.#follow(result.members);
    return { url: line.url, host: line.host, result };
  }

  async #askPeer(line: Line): Promise<PeerProbe> {
    const result = await this.#network.switchboard.askPeerPort(line, this.#hurried);
    if (result.kind === 'answered') this.#follow(result.members);
    return { url: line.url, host: line.host, result };
  }
}

import { createHash } from 'node:crypto';
import { fingerprintRequests, revisionsToHash } from '../history/questions.ts';
import type { Disk, FingerprintRequest, Log, NearbyCopy } from '../model/disk.ts';
import type { KubeNode, KubePod } from '../model/kube.ts';
import type { Member } from '../model/member.ts';
import type { HostPast } from '../model/past.ts';
import type { Journal } from '../model/journal.ts';
import type { Answer, Failure, HostObservation, Observation } from '../model/observation.ts';
import type { InstanceFacts, Settings } from '../model/instance.ts';

export const NOW_MS = Date.UTC(2026, 0, 1);
export const CLUSTER_ID = 0xc1n;

/** Log entries that are a client's writes, each with content of its own. */
export const puts = (tag: string, count: number) =>
  Array.from({ length: count }, (_, at) => `put ${tag}${at}`);

const isPut = (entry: string) => entry.startsWith('put');
const digest = (entries: readonly string[]) => createHash('sha1').update(entries.join()).digest('hex');
export const revisionAt = (log: readonly string[], index: number) =>
  1 + log.slice(0, index).filter(isPut).length;

export const memberOf = (n: number): Member => ({
  id: BigInt(0xa0 + n),
  name: `cp${n}`,
  peerUrls: [`https://192.0.2.${n}:2380`],
  clientUrls: [`https://192.0.2.${n}:2379`],
  learner: false,
});

/** One machine. Change its fields, then observe. */
interface Machine {
  readonly name: string;
  readonly address: string;
  memberId: bigint;
  clusterId: bigint;
  lists: Member[];
  removedIds: bigint[];
  /** The committed entries, and those that follow them. */
  log: string[];
  tail: string[];
  /** The log and the records are gone up to this index. */
  compacted: number;
  /** Its disk was read when it had committed only this much. */
  diskAt?: number;
  /** One that hangs was started without a quorum: only its peer port answers. */
  state: 'running' | 'hanging' | 'stopped';
  reach: 'reached' | 'unreachable' | 'unlisted';
  settings: Settings;
  /** The machines that it has no link with. */
  misses: string[];
  /** These replace what would follow from the above. */
  disk?: Disk;
nearby?: NearbyCopy[];
  failure?: Failure['fault'];
  answer: Partial<Answer>;
  wal: Partial<Log>;
  facts: Partial<InstanceFacts>;
  journal: Partial<Journal>;
  traces?: HostPast;
}

/** A healthy, hardened cluster to break. Hashes and digests are taken where the core asks for them. */
export class Scene {
  statefulSet: Observation['statefulSet'];
  watched: Observation['watched'];
  measured: Observation['measured'];
  readonly machines: Machine[];
  inventory: string | undefined = 'quorate.yaml';
  kube: Observation['kube'];

  constructor(size = 3) {
    const members = Array.from({ length: size }, (_, at) => memberOf(at + 1));
    this.machines = members.map(({ id, name, peerUrls, clientUrls }, at) => ({
      name,
      address: `192.0.2.${at + 1}`,
      memberId: id,
      clusterId: CLUSTER_ID,
      lists: structuredClone(members),
      removedIds: [],
      log: ['bootstrap', 'publish real', ...puts('real', 20)],
      tail: [],
      compacted: 0,
      state: 'running',
      reach: 'reached',
      settings: {
        name,
        'listen-peer-urls': peerUrls[0]!,
        'initial-advertise-peer-urls': peerUrls[0]!,
        'advertise-client-urls': clientUrls[0]!,
        'initial-cluster': `${name}=${peerUrls[0]}`,
        'initial-cluster-state': 'existing',
      },
      misses: [],
      answer: {},
      wal: {},
      facts: {},
      journal: {},
    }));
  }

  on(name: string) {
    return this.machines.find((machine) => machine.name === name)!;
  }

  /** `names` are separated by spaces. */
  set(names: string, changes: Partial<Machine>) {
    for (const name of names.split(' ')) Object.assign(this.on(name), structuredClone(changes));
    return this;
  }

  configure(name: string, settings: Settings) {
    Object.assign(this.on(name).settings, settings);
    return this;
  }

  /** Changes a member's record in every list. */
  register(name: string, changes: Partial<Member>) {
    const { memberId } = this.on(name);
    for (const { lists } of this.machines) Object.assign(lists.find(({ id }) => id === memberId) ?? {}, changes);
    return this;
  }

  write(names: string, entries: readonly string[]) {
    for (const name of names.split(' ')) this.on(name).log.push(...entries);
    return this;
  }

  stop(names: string) {
    return this.set(names, { state: 'stopped' });
  }

  wipe(names: string) {
    return this.set(names, { state: 'stopped', disk: { kind: 'empty' } });
  }

  /** Under etcd-manager: all the machines, or those named. */
  managed(names?: string, changes: Partial<NonNullable<InstanceFacts['manager']>> = {}) {
    for (const { facts } of names?.split(' ').map((name) => this.on(name)) ?? this.machines) {
      facts.manager = {
        name: 'etcd-manager',
        cluster: 'main',
        pid: 7,
        role: 'member',
        record: '/mnt/master-1/state',
        etcdVersion: '3.5.30',
        backupStore: 's3://state/k8s.test/backups/etcd/main',
        names: {},
        ...changes,
      };
      facts.supervisor = {
        name: 'etcd-manager-main',
        armed: true,
        claimsHealthy: true,
        controllable: true,
        restartsOnEdit: true,
      };
    }
    return this;
  }

  /** Leaves a copy of its data, as it is now, in another folder. */
  leaveIn(name: string, folder: string) {
    return this.set(name, { nearby: [{ folder, disk: diskOf(this.on(name)) }] });
  }

  powerOff(names: string) {
    return this.set(names, { state: 'stopped', reach: 'unreachable' });
  }

  destroy(names: string) {
    return this.set(names, { state: 'stopped', reach: 'unlisted' });
  }

  /** A machine with no trace of etcd, at the same address. */
  reset(name: string, facts: Partial<InstanceFacts> = {}) {
    return this.wipe(name).set(name, { facts: { config: { kind: 'absent' }, dataDir: undefined, ...facts } });
  }

  /** The machines `by` commit the removal of these members. */
  remove(names: string, by: string) {
    const ids = names.split(' ').map((name) => this.on(name).memberId);
    for (const machine of by.split(' ').map((name) => this.on(name))) {
      machine.lists = machine.lists.filter(({ id }) => !ids.includes(id));
      machine.removedIds.push(...ids);
      machine.log.push(`remove ${names}`);
    }
    return this;
  }

  /** Wiped, and started with a list of itself. A founder gets its old IDs back. */
  foundAgain(name: string, writes: number, { founder = false } = {}) {
    const machine = this.on(name);
    const shift = founder ? 0n : machine.memberId << 8n;
    const self = { ...machine.lists.find(({ id }) => id === machine.memberId)!, id: machine.memberId + shift };
    const log = ['bootstrap', `publish ${name}`, ...puts(name, writes)];
    return this.set(name, { memberId: self.id, clusterId: CLUSTER_ID + shift, lists: [self], log });
  }

  endpointsAlone() {
    this.inventory = undefined;
    for (const machine of this.machines) machine.reach = 'unlisted';
    return this;
  }

  /** Every machine is a Ready Node with a Ready pod, and there is no inventory. */
  onKubernetes(edit: (view: { nodes: KubeNode[]; pods: KubePod[] }) => unknown = () => {}) {
    const view = {
      kind: 'answered' as const,
      server: 'https://192.0.2.100:6443',
      clusterUid: 'uid',
      nodes: this.machines.map(({ name, address }) => ({ name, ready: true, controlPlane: true, addresses: [address], resourceVersion: '1' })),
      pods: this.machines.map(({ name, address }) => ({
        name: `etcd-${name}`,
        component: 'etcd' as const,
        node: name,
        ready: true,
        endpoints: [`https://${address}:2379`],
        etcdServers: [],
      })),
    };
    edit(view);
    this.inventory = undefined;
    this.kube = { views: [view], onThisEtcd: true };
    return this;
  }

  /** As seen with a kubeconfig alone, where each machine is a static pod. */
  observePods(): Observation {
    const { clients, ...rest } = this.endpointsAlone().observe();
    const pod = { namespace: 'kube-system', container: 'etcd', state: 'running', restarts: 0, isStatic: true } as const;
    return {
      ...rest,
      clients: clients.map((probe, at) => ({ ...probe, host: this.machines[at]?.name })),
      hosts: this.machines.map(({ name, settings }) => ({
        kind: 'pod',
        name,
        access: `pod kube-system/etcd-${name}`,
        pod: { ...pod, name: `etcd-${name}`, config: { kind: 'read', path: `pod/etcd-${name}`, settings, unresolved: [], problems: [] } },
      })),
    };
  }

  observe(): Observation {
    const own = ({ name, reach }: Machine) => (reach === 'reached' ? name : undefined);
    const observation: Observation = {
      name: 'main',
      atMs: NOW_MS,
      inventory: this.inventory,
      hosts: this.machines.filter(({ reach }) => reach !== 'unlisted').map(hostOf),
      clients: this.machines.map((m) => ({ url: `https://${m.address}:2379`, host: own(m), result: this.#ask(m) })),
      peers: this.machines
        .filter(({ state }) => state === 'hanging')
        .map((m) => ({ url: `https://${m.address}:2380`, host: own(m), result: { kind: 'answered', clusterId: m.clusterId, members: m.lists } })),
      kube: this.kube,
      statefulSet: this.statefulSet,
      gaps: [],
      watched: this.watched,
      measured: this.measured,
    };
    for (const [at, { result }] of observation.clients.entries()) {
      if (result.kind === 'answered') result.hashes = hashesOf(this.machines[at]!, revisionsToHash(result, observation));
    }
    const requests = fingerprintRequests(observation);
    for (const host of observation.hosts) {
      const request = requests.get(host.name);
      if (request && host.kind === 'reached') host.fingerprints = fingerprintsOf(this.on(host.name), request);
    }
    return observation;
  }

  #ask(machine: Machine): Answer | Failure {
    const { state, failure, lists, log, memberId, clusterId } = machine;
    const fault = failure ?? { running: undefined, hanging: 'hung' as const, stopped: 'refused' as const }[state];
    if (fault) return { kind: 'failed', fault, reason: fault };
    const linked = this.machines.filter(
      (other) =>
        other.state === 'running' &&
        other.clusterId === clusterId &&
        other.lists.some(({ id }) => id === memberId) &&
        lists.some(({ id }) => id === other.memberId) &&
        !machine.misses.includes(other.name) &&
        !other.misses.includes(machine.name),
    );
    const voters = lists.filter(({ learner }) => !learner);
    const voting = voters.filter(({ id }) => linked.some((other) => other.memberId === id));
    const leaderId = voting.length > voters.length / 2 ? voting[0]!.id : undefined;
    const learner = !voters.some(({ id }) => id === memberId);
    const sample = { revision: revisionAt(log, log.length), commitIndex: log.length, appliedIndex: log.length };
    return {
      kind: 'answered',
      clusterId,
      memberId,
      version: '3.5.30',
      leaderId,
      term: 2,
      learner,
      sizeBytes: 20_480,
      alarms: [],
      serving: leaderId !== undefined && !learner,
      members: learner ? undefined : lists,
      first: sample,
      later: [sample],
      hashes: [],
      metrics: { activePeers: linked.filter((other) => other !== machine).map((other) => other.memberId) },
      ...machine.answer,
    };
  }
}

function hostOf(machine: Machine): HostObservation {
  const { name, address, state, settings } = machine;
  const identity = { name, access: `ssh ${name}` };
  if (machine.reach === 'unreachable') return { ...identity, kind: 'unreachable', fault: 'unreachable', reason: 'no route' };
  const facts: InstanceFacts = {
    layout: 'declared',
    hostname: name,
    addresses: [address],
    machine: name,
    clockOffsetMs: 0,
    privileged: true,
    config: { kind: 'read', path: '/etc/etcd.env', settings, unresolved: [], problems: [] },
    process: state === 'stopped' ? { kind: 'none' } : { kind: 'running', pid: 100, paused: false, settings },
    supervisor: { name: 'etcd.service', claimsHealthy: false, controllable: true, restartsOnEdit: false },
    dataDir: '/var/lib/etcd',
    stateDir: '/var/lib/quorate',
    traces: [],
    certificates: [],
    strayManifests: [],
    kubernetesNode: false,
    ...machine.facts,
  };
  const journal = { open: [], endedIds: [], superseded: [], ...machine.journal };
  return { ...identity, kind: 'reached', facts, disk: machine.disk ?? diskOf({ ...machine, log: machine.log.slice(0, machine.diskAt) }), journal, nearby: machine.nearby, traces: machine.traces };
}

function diskOf({ clusterId, memberId, lists, removedIds, log, tail, compacted, wal }: Machine): Disk {
  return {
    kind: 'data',
    clusterId,
    memberId,
    members: lists,
    removedIds,
    log: {
      term: 2,
      commitIndex: log.length,
      lastIndex: log.length + tail.length,
      lastTerm: 2,
      origin: compacted > 0 ? 'unknown' : 'bootstrap',
      spans: log.length > compacted ? [{ first: compacted + 1, last: log.length }] : [],
      verified: true,
      tornTail: false,
      clientWrites: [...log.slice(compacted), ...tail].some(isPut),
      everListed: lists.flatMap(({ peerUrls }) => peerUrls),
      ...wal,
    },
    database: {
      revision: revisionAt(log, log.length),
      compactRevision: compacted && revisionAt(log, compacted),
      consistentIndex: log.length,
      sizeBytes: 20_480,
      alarms: [],
    },
  };
}

function hashesOf({ log, compacted }: Machine, revisions: readonly number[]) {
  const compactRevision = compacted && revisionAt(log, compacted);
  return revisions
    .filter((revision) => revision > compactRevision)
    .map((revision) => {
      const value = parseInt(digest(log.filter(isPut).slice(0, revision - 1)).slice(0, 8), 16);
      return { revision, compactRevision, value };
    });
}

const fingerprintsOf = ({ log, compacted }: Machine, { spans, revisions }: FingerprintRequest) => ({
  spans: spans.map(({ first, last }) => {
    const entries = log.slice(first - 1, last);
    return { first, last, digest: digest(entries), distinctive: entries.some((entry) => entry !== 'bootstrap') };
  }),
  records: revisions.filter((revision) => !compacted || revision > revisionAt(log, compacted)).map((revision) => ({ revision, digest: digest([log.filter(isPut)[revision - 2]!]) })),
});

import * as z from 'zod/mini';
import { Disk, Fingerprints, NearbyCopy, StrayPart } from './disk.ts';
import { InstanceFacts, type Settings } from './instance.ts';
import { Journal, unfinishedIn, type JournalNote } from './journal.ts';
import { KubeView } from './kube.ts';
import { Alarm, Id, Member } from './member.ts';
import { HostPast, Past, VersionedHash } from './past.ts';
import { PodFacts } from './pod.ts';
import { liveSettings } from './settings.ts';
import { DiskUsage } from './start.ts';
import { StatefulSet } from './statefulset.ts';
import { Measured, Reading } from './timing.ts';
import { Watched } from './watched.ts';

export const Failure = z.object({
  kind: z.literal('failed'),
  fault: z.enum([
    'refused',
    'no-connection',
    'hung',
    'server-cert',
    'client-cert',
    'not-etcd',
    'auth',
    'denied',
    /** quorate's own way there is slow or broken, which says nothing of the member. */
    'path',
    'other',
  ]),
  reason: z.string(),
  /** Of a peer port: it took the request, after any TLS handshake, and stayed silent. */
  isIgnored: z.optional(z.boolean()),
});
export type Failure = z.infer<typeof Failure>;

/** One Status reply. etcd reads the revision first, so the indexes may be a little newer. */
export const Sample = z.object({
  revision: z.number(),
  commitIndex: z.number(),
  appliedIndex: z.number(),
});
export type Sample = z.infer<typeof Sample>;

export const Metrics = z.object({
  /** The members that it has a live link to. */
  activePeers: z.array(Id),
  quotaBytes: z.optional(z.number()),
  /** 99th percentiles since etcd started; missing until there are samples enough. */
  fsyncMs: z.optional(z.number()),
  commitMs: z.optional(z.number()),
  /** The revision of its last compaction, if this process has carried that out to the end. */
  finishedCompaction: z.optional(z.number()),
  reading: z.optional(Reading),
});
export type Metrics = z.infer<typeof Metrics>;

export const Hash = z.omit(VersionedHash, { version: true });
export type Hash = z.infer<typeof Hash>;

export const Answer = z.object({
  kind: z.literal('answered'),
  clusterId: Id,
  memberId: Id,
  version: z.string(),
  leaderId: z.optional(Id),
  term: z.number(),
  learner: z.boolean(),
  sizeBytes: z.number(),
  /** The same, less the free pages. */
  inUseBytes: z.optional(z.number()),
  alarms: z.array(Alarm),
  /** It is compacted up to its newest revision. Asked only under NOSPACE. */
  hasNoHistory: z.optional(z.boolean()),
  /** It completed a linearizable read, which takes a quorum. */
  serving: z.boolean(),
  /** It was asked by etcdctl in a pod, which can save a snapshot only there. */
  byEtcdctl: z.optional(z.boolean()),
  /** Missing for a learner, which refuses to list. */
  members: z.optional(z.array(Member)),
  first: Sample,
  /** Taken after `first`, oldest first. */
  later: z.array(Sample),
  /** Told by a hash after all of those, in place of one more. */
  lastRevision: z.optional(z.number()),
  hashes: z.array(Hash),
  metrics: z.optional(Metrics),
  /** Why a pod's were not read. */
  metricsFault: z.optional(z.string()),
  /** Of a leader: how far each member has told it that its log goes. */
  acknowledged: z.optional(z.array(z.object({ id: Id, index: z.number() }))),
});
export type Answer = z.infer<typeof Answer>;

export const latest = (answer: Answer): Sample => answer.later.at(-1) ?? answer.first;

/** The revisions that it told after `first`, oldest first. */
export const laterRevisions = ({ later, lastRevision }: Answer): number[] => [
  ...later.map(({ revision }) => revision),
  ...(lastRevision === undefined ? [] : [lastRevision]),
];

const probe = {
  url: z.string(),
  /** Set when it was dialled at that host's own listener, whoever else shares the URL. */
  host: z.optional(z.string()),
};

/** The certificate that a port showed, whether or not it was accepted. */
export const Served = z.object({ fingerprint: z.string(), notAfterMs: z.number() });
export type Served = z.infer<typeof Served>;

export const ClientProbe = z.object({
  ...probe,
  served: z.optional(Served),
  result: z.discriminatedUnion('kind', [Answer, Failure]),
});
export type ClientProbe = z.infer<typeof ClientProbe>;

export const PeerAnswer = z.object({
  kind: z.literal('answered'),
  clusterId: Id,
  members: z.array(Member),
});
export type PeerAnswer = z.infer<typeof PeerAnswer>;

export const PeerProbe = z.object({
  ...probe,
  result: z.discriminatedUnion('kind', [PeerAnswer, Failure]),
});
export type PeerProbe = z.infer<typeof PeerProbe>;

const host = {
  name: z.string(),
  /** As in "ssh ops@cp2". */
  access: z.string(),
  /** The peer address at which it was discovered. */
  address: z.optional(z.string()),
};

export const ReachedHost = z.object({
  ...host,
  kind: z.literal('reached'),
  facts: InstanceFacts,
  disk: Disk,
  fingerprints: z.optional(Fingerprints),
  /** What the running etcd writes to, and its next start would not find. */
  deletedFiles: z.optional(z.array(z.string())),
  /** Looked up only where the disk is short of room. */
  usage: z.optional(DiskUsage),
  /** Data folders that lie near the one in use. */
  nearby: z.optional(z.array(NearbyCopy)),
  /** Looked up only where etcd cannot start from the disk as it is. */
  strays: z.optional(z.array(StrayPart)),
  /** How much of the leader's database has arrived. */
  receivedBytes: z.optional(z.number()),
  journal: Journal,
  /** Why the journal could not be read, and so is empty. */
  journalFault: z.optional(z.object({ reason: z.string(), next: z.string() })),
  traces: z.optional(HostPast),
  /** Looked up only where the journal shows unfinished work. */
  lockHolder: z.optional(z.string()),
});
export type ReachedHost = z.infer<typeof ReachedHost>;

export const PodHost = z.object({ ...host, kind: z.literal('pod'), pod: PodFacts });
export type PodHost = z.infer<typeof PodHost>;

export const HostObservation = z.discriminatedUnion('kind', [
  ReachedHost,
  PodHost,
  z.object({
    ...host,
    kind: z.literal('unreachable'),
    fault: z.enum(['unreachable', 'login', 'host-key']),
    reason: z.string(),
  }),
]);
export type HostObservation = z.infer<typeof HostObservation>;

/** A witness that could not be asked. */
export const Gap = z.object({
  what: z.string(),
  why: z.string(),
  advice: z.string(),
  source: z.optional(z.enum(['etcd', 'host', 'inventory', 'journal', 'kubernetes'])),
  /** It could hide a fault, so the cluster is not called OK and the gate stays shut. */
  decisive: z.optional(z.boolean()),
  /** It was left out to spare the cluster, and the look before a change takes it in. */
  spared: z.optional(z.boolean()),
});
export type Gap = z.infer<typeof Gap>;

/** All that the witnesses said of one cluster, as plain data. */
export const Observation = z.object({
  name: z.string(),
  atMs: z.number(),
  /** Where it was looked for, if the command line does not show that. */
  target: z.optional(z.string()),
  /** The source of `hosts`, when that claims to list every machine that should hold a member. */
  inventory: z.optional(z.string()),
  hosts: z.array(HostObservation),
  clients: z.array(ClientProbe),
  peers: z.array(PeerProbe),
  kube: z.optional(
    z.object({
      views: z.array(KubeView),
      /** This etcd was seen to hold that Kubernetes cluster's objects. */
      onThisEtcd: z.boolean(),
    }),
  ),
  statefulSet: z.optional(StatefulSet),
  gaps: z.array(Gap),
  /** Only where there was cause for a second reading, or the daemon had a first. */
  measured: z.optional(Measured),
  watched: z.optional(Watched),
  past: z.optional(Past),
});
export type Observation = z.infer<typeof Observation>;

export const reachedHosts = (observation: Observation): ReachedHost[] =>
  observation.hosts.filter((one) => one.kind === 'reached');

export const podHosts = (observation: Observation): PodHost[] =>
  observation.hosts.filter((one) => one.kind === 'pod');

/** What its etcd runs with or will start with, where that was seen. */
export function settingsOf(host: HostObservation): Settings | undefined {
  if (host.kind === 'reached') return liveSettings(host.facts);
  return host.kind === 'pod' && host.pod.config.kind === 'read'
    ? host.pod.config.settings
    : undefined;
}

export const whyUnreached = (host: Exclude<HostObservation, ReachedHost>): string =>
  host.kind === 'pod' ? `only its pod, ${host.pod.name}, is in reach` : host.reason;

export const answersOf = (observation: Observation): Answer[] =>
  observation.clients.map(({ result }) => result).filter((result) => result.kind === 'answered');

export const lockHolderIn = (observation: Observation): string | undefined =>
  reachedHosts(observation).find(({ lockHolder }) => lockHolder)?.lockHolder;

export const unfinishedWork = (observation: Observation): JournalNote[] =>
  unfinishedIn(reachedHosts(observation).map(({ journal }) => journal));

/** The clusters that these hosts know a recovery to have replaced. */
export const supersededOn = (hosts: readonly ReachedHost[]): bigint[] =>
  hosts.flatMap(({ journal }) => journal.superseded);

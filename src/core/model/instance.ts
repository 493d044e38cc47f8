import * as z from 'zod/mini';
import { hideInSettings, hideSecrets } from '../text/secrets.ts';
import { ConfigFault, StartFacts } from './start.ts';

/**
 * By etcd's flag names, as the strings that etcd would get. Only what is set, and no secret: one
 * in a stored observation, plan or journal is hidden as that is opened.
 */
export const Settings = z.record(z.string(), z.string()).check(z.overwrite(hideInSettings));
export type Settings = z.infer<typeof Settings>;

/** New values by flag name; `null` takes a setting out. */
export const SettingChanges = z
  .record(z.string(), z.nullable(z.string()))
  .check(z.overwrite(hideInSettings));
export type SettingChanges = z.infer<typeof SettingChanges>;

export const Config = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('absent'), path: z.optional(z.string()) }),
  z.object({
    kind: z.literal('unreadable'),
    path: z.string(),
    reason: z.string(),
    /** It was read, but makes no sense; as opposed to being out of reach. */
    malformed: z.boolean(),
  }),
  z.object({
    kind: z.literal('read'),
    path: z.string(),
    settings: Settings,
    /** Flags that are set to something that cannot be worked out from the files. */
    unresolved: z.array(z.string()),
    /** Why etcd would refuse to start with it. */
    problems: z.array(z.string()),
    /** The same, each with its settings. */
    faults: z.optional(z.array(ConfigFault)),
    /** The settings that are on the command line, where one that etcd does not know is fatal. */
    flagsGiven: z.optional(z.array(z.string())),
    /** The file of each setting that is not in `path`, as in a unit's EnvironmentFile. */
    origins: z.optional(z.record(z.string(), z.string())),
  }),
]);
export type Config = z.infer<typeof Config>;

export const EtcdProcess = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('none') }),
  z.object({ kind: z.literal('unknown'), reason: z.string() }),
  z.object({
    kind: z.literal('running'),
    pid: z.number(),
    /** Stopped by a signal, or frozen. */
    paused: z.boolean(),
    /** Missing where they cannot be known, as with a config file that was edited since. */
    settings: z.optional(Settings),
  }),
]);
export type EtcdProcess = z.infer<typeof EtcdProcess>;

export const Supervisor = z.object({
  /** As in "etcd.service" or "the kubelet". */
  name: z.string(),
  /** Whether it would start etcd without being asked: a manifest in place, a restarting unit. */
  armed: z.optional(z.boolean()),
  /** Whether it tells the operator that all is well: an active unit. */
  claimsHealthy: z.boolean(),
  /** Whether quorate has a way to stop and start etcd here. */
  controllable: z.boolean(),
  /** Whether it restarts etcd when the configuration is edited. */
  restartsOnEdit: z.boolean(),
});
export type Supervisor = z.infer<typeof Supervisor>;

/** A program that runs etcd and adds its members, but leaves a stale member in place. */
export const Manager = z.object({
  name: z.string(),
  /** Tells it from the host's other managers, whatever becomes of its volume. */
  cluster: z.string(),
  /** Its own release, where its image's tag tells. */
  version: z.optional(z.string()),
  /** Missing while it is not running. */
  pid: z.optional(z.number()),
  /** An idle one starts no etcd until its peers add it. A quarantined one serves on a side port. */
  role: z.enum(['idle', 'member', 'quarantined']),
  /** The file by which it takes the host for a member. It is set aside with the data. */
  record: z.optional(z.string()),
  etcdVersion: z.optional(z.string()),
  backupStore: z.optional(z.string()),
  /** Set where an s3:// store is not at AWS. */
  storeEndpoint: z.optional(z.string()),
  log: z.optional(z.string()),
  /** The addresses of the members' host names, which resolve only for the manager and its etcd. */
  names: z.record(z.string(), z.string()),
});
export type Manager = z.infer<typeof Manager>;

export const Certificate = z.object({
  path: z.string(),
  use: z.enum([
    'server',
    'peer',
    'peer-client',
    'client-ca',
    'peer-ca',
    /** The API server's for etcd, and the CA by which it knows etcd. */
    'api-client',
    'api-ca',
    /** For calls to etcd that no member depends on, such as health checks. */
    'client',
    /** The control plane's own, which etcd never sees. */
    'kubernetes',
    'kubernetes-ca',
  ]),
  keyPath: z.optional(z.string()),
  /** The kubeconfig that names it by path. */
  namedIn: z.optional(z.string()),
  /** SHA-256, of a server's alone. */
  fingerprint: z.optional(z.string()),
  notBeforeMs: z.number(),
  notAfterMs: z.number(),
  /** DNS and IP subject alternative names; IPv6 in its shortest form. */
  names: z.array(z.string()),
  /** Of a peer's alone. */
  commonName: z.optional(z.string()),
  /** Of a peer's alone, as in "rsa" or "ec". */
  keyType: z.optional(z.string()),
  /** Digests of CA keys: all in a peer CA file, or those there that signed a peer's certificate. */
  authorities: z.optional(z.array(z.string())),
  /** Why it cannot work whatever the date: missing, not its key's, not signed by the CA. */
  fault: z.optional(z.string()),
});
export type Certificate = z.infer<typeof Certificate>;

export const ApiServer = z.object({
  manifest: z.string(),
  etcdServers: z.array(z.string()),
  /** False while its manifest is parked. */
  inService: z.boolean(),
  pid: z.optional(z.number()),
  /** Where it listens, as in https://10.0.0.1:6443. */
  url: z.optional(z.string()),
});
export type ApiServer = z.infer<typeof ApiServer>;

/** An instance is a host's place in one cluster. These are its facts, apart from the disk's content. */
export const InstanceFacts = z.object({
  /** The installer's layout; "none" where the host has no trace of etcd. */
  layout: z.string(),
  hostname: z.string(),
  /** Every IP address that the host has; IPv6 in its shortest form. */
  addresses: z.array(z.string()),
  /** The same for two instances on one machine. */
  machine: z.string(),
  /** The host's clock less ours, already shrunk by the error of measuring it. */
  clockOffsetMs: z.number(),
  /** Root, so that "not found" means "not there". */
  privileged: z.boolean(),
  config: Config,
  process: EtcdProcess,
  supervisor: Supervisor,
  manager: z.optional(Manager),
  /** What the next start would run. Often missing while etcd runs, since it then tells its own. */
  etcdVersion: z.optional(z.string()),
  start: z.optional(StartFacts),
  /** As the host names them, which a container may not. */
  dataDir: z.optional(z.string()),
  walDir: z.optional(z.string()),
  freeBytes: z.optional(z.number()),
  /** For how long etcd may answer nothing before a liveness probe has it killed. */
  livenessMs: z.optional(z.number()),
  /** Only where the WAL lies outside the data folder. */
  walFreeBytes: z.optional(z.number()),
  stateDir: z.string(),
  stateFreeBytes: z.optional(z.number()),
  /** A mount that is declared to hold the data. */
  volume: z.optional(
    z.object({
      path: z.string(),
      declaredBy: z.string(),
      mounted: z.boolean(),
      /** `declaredBy` is a symbolic link, and leads to `path`, which does not exist. */
      isLink: z.optional(z.boolean()),
    }),
  ),
  /** With no config: data folders and processes of etcd that were found all the same. */
  traces: z.array(z.string()),
  /** The line of the log that says why etcd is not running. */
  lastWords: z.optional(
    z.object({
      source: z.string(),
      line: z.string().check(z.overwrite((line) => hideSecrets(line))),
      /** The library whose own code crashed, by the stack. In bbolt, that is a damaged database. */
      crashedIn: z.optional(z.literal('bbolt')),
      /** It refused its data as another version's: the release that said so, and the one it named. */
      wrongVersion: z.optional(z.object({ ran: z.string(), needed: z.string() })),
      /** Roughly, and by the host's clock. It tells one exit from the next. */
      atMs: z.optional(z.number()),
    }),
  ),
  /** Those that the member needs in order to serve. */
  certificates: z.array(Certificate),
  /** Those of its clients on this host. */
  clientCertificates: z.optional(z.array(Certificate)),
  /** What a Kubernetes node has to renew certificates with: its installer, and these CAs' keys. */
  issuer: z.optional(z.object({ hasProgram: z.boolean(), authorities: z.array(z.string()) })),
  strayManifests: z.array(z.string()),
  apiServer: z.optional(ApiServer),
  /** A kubelet is installed, so the installer's own join is the way in. */
  kubernetesNode: z.boolean(),
});
export type InstanceFacts = z.infer<typeof InstanceFacts>;

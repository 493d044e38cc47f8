import type { SettingChanges, Settings } from '../../core/model/instance.ts';
import type { ConfigFault } from '../../core/model/start.ts';

export type Syntax = 'env' | 'yaml' | 'manifest' | 'unit';

export interface LoadOptions {
  /** Settles a unit's %H and %l. */
  readonly hostname?: string | undefined;
  /** The instance that a template unit is read for, as in etcd@main.service. */
  readonly unitName?: string | undefined;
}

/** `before` is empty for a new file, whose folder may not exist yet. */
export interface TextEdit {
  readonly path: string;
  readonly before: string;
  readonly after: string;
}

/** What a unit or a pod says of etcd's surroundings. */
export interface RunsAs {
  /** A name or a number. Missing where it is not known, or is not bound by files' modes. */
  readonly user?: string | undefined;
  readonly groups?: readonly string[];
  /** It has a network of its own, with other addresses and ports than the host's. */
  readonly ownNetwork?: boolean;
  /** Something else makes, mounts or hands over etcd's files at each start. */
  readonly prepares?: boolean;
  /** For how long it may answer nothing, at the least, before a liveness probe has it killed. */
  readonly livenessMs?: number | undefined;
}

/** What etcd would get from a file and from all that it pulls in. */
export interface EtcdConfig {
  readonly syntax: Syntax;
  /** Every file that was read, the named one first. */
  readonly files: readonly string[];
  readonly settings: Settings;
  /** Flags that are set to something that the files do not settle. Never in `settings`. */
  readonly unresolved: readonly string[];
  /** Why etcd would refuse to start with it. */
  readonly problems: readonly string[];
  /** The same, each with its settings. */
  readonly faults: readonly ConfigFault[];
  /** The settings that are on the command line. */
  readonly flagsGiven: readonly string[];
  /** The file of each setting that is not in the named one. */
  readonly origins: Readonly<Record<string, string>>;
  readonly runsAs: RunsAs;
  /** What is ignored or ambiguous in the files, each with its place. */
  readonly notes: readonly string[];
  /** The host's path of the file that --config-file names, which then holds all the settings. */
  readonly configFile: string | undefined;
  /** Variables that are not etcd's own, such as ETCDCTL_CERT. May hold secrets. */
  readonly environment: Readonly<Record<string, string>>;
  /** The command's first word, where the syntax has one. */
  readonly program: string | undefined;
  /** A pod's image. */
  readonly image: string | undefined;
  /** A path in the settings, as the host names it: through a pod's volumes or the working folder. */
  hostPath(path: string): string | undefined;
  /** What it was read with. */
  readonly options: LoadOptions;
  /** The credentials among its settings and variables, for taking them out of a log. */
  secrets(): string[];
  /** With its secret, for writing it back and for nothing else. */
  trueValueOf(flag: string): string | undefined;
  /** The files' new texts, with every other byte kept. Empty when nothing would change. */
  edit(changes: SettingChanges): TextEdit[];
}

import type { SettingChanges, Settings } from '../../core/model/seat.ts';

export type Syntax = 'env' | 'yaml' | 'manifest' | 'unit';

export interface TextEdit {
  readonly path: string;
  readonly before: string;
  readonly after: string;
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
  /** Variables that are not etcd's own, such as ETCDCTL_CERT. May hold secrets. */
  readonly environment: Readonly<Record<string, string>>;
  /** The command's first word, where the syntax has one. */
  readonly program: string | undefined;
  /** A pod's image. */
  readonly image: string | undefined;
  /** A path in the settings, as the host names it: through a pod's volumes or the working folder. */
  hostPath(path: string): string | undefined;
  /** The files' new texts, with every other byte kept. Empty when nothing would change. */
  edit(changes: SettingChanges): TextEdit[];
}

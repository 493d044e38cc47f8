import { InputError } from '../../core/model/input-error.ts';
import { Config } from '../../core/model/instance.ts';
import { loadConfig } from '../../etcd/config/load.ts';
import type { EtcdConfig } from '../../etcd/config/types.ts';
import { isRefusal } from '../../host/scripts.ts';
import type { Installation, Machine } from '../installers/installer.ts';

/** A file that is missing, out of reach or malformed is a fact about the host, not an error. */
export async function readConfig(
  { host, survey }: Pick<Machine, 'host' | 'survey'>,
  path: string,
  unitName?: string,
): Promise<Pick<Installation, 'config' | 'file'>> {
  try {
    const file = await loadConfig(host, path, { hostname: survey.hostname, unitName });
    if (!file) return { config: { kind: 'absent', path } };
    return { file, config: configOf(path, file) };
  } catch (error) {
    const malformed = error instanceof InputError;
    if (!malformed && !isRefusal(error)) throw error;
    return { config: { kind: 'unreadable', path, reason: error.message, malformed } };
  }
}

export const configOf = (path: string, file: EtcdConfig): Config => ({
  kind: 'read',
  path,
  settings: file.settings,
  unresolved: [...file.unresolved],
  problems: [...file.problems],
  faults: [...file.faults],
  flagsGiven: [...file.flagsGiven],
  origins: file.origins,
});

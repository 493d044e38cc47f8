import { posix } from 'node:path';
import type { Settings } from '../../core/model/instance.ts';
import { memoizeText } from '../../core/model/memoize.ts';
import { settingsOfProcess, type ProcessSettings } from '../../etcd/config/process.ts';
import type { Host } from '../../host/host.ts';
import type { Setup } from '../facts/certificates.ts';
import { readConfig } from '../facts/read-config.ts';
import { throughMounts } from './mounts.ts';
import { isEtcdProgram, programOf, type Process } from './processes.ts';
import type { Survey } from './survey.ts';

/** An etcd process, with as much of its settings as this login can see. */
export interface RunningEtcd extends Setup {
  readonly process: Process;
  /** Whether `settings` is all of them, as they were when it started or are in its file now. */
  readonly complete: boolean;
  /** As the host names them. */
  readonly configFile: string | undefined;
  readonly dataDir: string | undefined;
}

export const dataDirOf = (settings: Settings): string =>
  settings['data-dir'] ?? `${settings['name'] ?? 'default'}.etcd`;

/** Every look meets the same processes. */
const settingsOf = memoizeText((words) =>
  settingsOfProcess(...(JSON.parse(words) as [string[], string[]])),
);

/** A script that wraps etcd has its interpreter as the first word, whatever it is called. */
export const findRunningEtcds = (host: Host, survey: Survey): Promise<RunningEtcd[]> =>
  Promise.all(
    survey.processes
      .filter((process) => isEtcdProgram(programOf(process)))
      .map((process) => ({
        process,
        given: settingsOf(JSON.stringify([process.argv, process.environ ?? []])),
      }))
      .filter(({ given }) => given.isMember)
      .map(({ process, given }) => describe(host, survey, process, given)),
  );

async function describe(
  host: Host,
  survey: Survey,
  process: Process,
  given: ProcessSettings,
): Promise<RunningEtcd> {
  const hostPath = (path: string): string | undefined => {
    if (!posix.isAbsolute(path) && process.cwd === undefined) return undefined;
    const absolute = posix.resolve(process.cwd ?? '/', path);
    return process.mounts ? throughMounts(absolute, process.mounts, survey.mounts) : absolute;
  };
  const named = given.configFile;
  const configFile = named && hostPath(named);
  const file = configFile ? (await readConfig({ host, survey }, configFile)).file : undefined;
  const settings = named ? (file?.settings ?? {}) : given.settings;
  const complete = named ? file !== undefined : process.environ !== undefined;
  const dataDir = complete || settings['data-dir'] ? hostPath(dataDirOf(settings)) : undefined;
  return { process, settings, complete, configFile, dataDir, hostPath };
}

/** Whether it has the name and the peer port that these settings give. */
export const looksLike = ({ settings }: RunningEtcd, wanted: Settings): boolean =>
  ['name', 'listen-peer-urls'].every((flag) => settings[flag] === wanted[flag]);

import { posix } from 'node:path';
import type { EtcdProcess, InstanceFacts } from '../../core/model/instance.ts';
import type { Declared } from '../../inventory/target.ts';
import type { Installation, Machine } from '../installers/installer.ts';
import { isWithin } from '../machine/mounts.ts';
import { lastMemoryKill } from '../machine/out-of-memory.ts';
import { askAboutPlaces, type Places } from '../machine/places.ts';
import { dataDirOf } from '../machine/running-etcd.ts';
import type { Survey } from '../machine/survey.ts';
import { readCertificates, settingPath, type Setup } from './certificates.ts';
import { readClientCertificates } from './client-certificates.ts';
import { lastStampIn, lastWordsIn } from './last-words.ts';
import { readEtcdVersion, readNetwork, startsElsewhere } from './next-start.ts';
import { configFilesOf, findOwnProcess, type OwnProcess } from './own-process.ts';
import { findTraces } from './traces.ts';
import { readOnlyFolders, readPaths, type Folders } from './usable-paths.ts';
import { findVolume } from './volume.ts';

const STATE_DIR = '/var/lib/quorate';
/** A process this young may be one turn of a crash loop. */
const JUST_STARTED_MS = 5000;
/** The kernel stamps its log by a clock of its own, and a file's time is rounded up. */
const KERNEL_CLOCK_SLACK_MS = 3000;

/** What a look in the middle of a change takes from the one before. */
export interface Kept {
  /** For all that no step changes. */
  readonly earlier?: InstanceFacts | undefined;
  /** etcd may have run and ended since `earlier`. */
  readonly wasStarted?: boolean;
  readonly etcdVersion?: string | undefined;
}

/** `others` are the machine's other installations. */
export async function gatherFacts(
  machine: Machine,
  installation: Installation,
  declared: Declared,
  others: readonly Installation[],
  { earlier, wasStarted, etcdVersion: knownVersion }: Kept = {},
): Promise<InstanceFacts> {
  const { host, survey } = machine;
  const { config } = installation;
  const stateDir = stateDirOf(survey, declared);
  const volume = declared.volume && posix.resolve(survey.cwd, declared.volume);
  const setup = installation.file ?? installation.etcd;
  const configured = configuredFolders(installation);
  // A step may have given etcd its files back.
  const wasUsable = earlier?.config.kind === 'read' && !earlier.start?.paths.length;
  const kept = installation.file && wasUsable ? earlier : undefined;
  // A manager makes etcd's settings, and its files, anew at each start.
  const file =
    kept || installation.manager || startsElsewhere(declared) ? undefined : installation.file;
  // None of these waits for another, since each wait is a round trip.
  const [
    [places, ownProcess, lastWords, etcdVersion, network],
    certificates,
    clients,
    traces,
    usable,
  ] = await Promise.all([
    askAbout(machine, installation, configured, stateDir, volume).then(async (known) => {
      const own = await findOwnProcess(machine, installation, configured.dataDir, known);
      // The log has news only of an etcd that has ended.
      const isLogKnown =
        own.kind === 'running'
          ? !earlier?.lastWords
          : earlier?.process.kind === own.kind && !wasStarted;
      const rest = await Promise.all([
        earlier && isLogKnown
          ? earlier.lastWords
          : readLastWords(
              machine,
              installation,
              own,
              known.modifiedMs(databaseIn(configured.dataDir)),
            ),
        kept
          ? kept.etcdVersion
          : (knownVersion ?? readEtcdVersion(machine, installation, declared, own)),
        file && readNetwork(machine, installation, own),
      ]);
      return [known, own, ...rest] as const;
    }),
    kept?.certificates ?? (setup ? readCertificates(host, setup) : []),
    kept
      ? { clientCertificates: kept.clientCertificates, issuer: kept.issuer }
      : readClientCertificates(host, installation),
    config.kind === 'absent' ? findTraces(machine, installation, volume, others) : [],
    file && readPaths(host, file, configured),
  ]);
  const readOnly = file ? readOnlyFolders(file, configured, survey.mounts, places) : [];
  const { dataDir, walDir } = foldersInUse(configured, ownProcess, places);
  const absentConfig = config.kind === 'absent' ? config.path : undefined;
  const declaredVolume = volume ? { path: volume, declaredBy: 'the inventory' } : undefined;
  return {
    layout: installation.layout,
    hostname: survey.hostname,
    addresses: survey.addresses,
    machine: survey.machine,
    clockOffsetMs: survey.clockOffsetMs,
    privileged: host.privileged,
    config,
    process: describeProcess(ownProcess, places),
    supervisor: installation.supervisor,
    manager: installation.manager,
    etcdVersion,
    start:
      kept?.start ??
      (usable && network && { ...network, ...usable, paths: [...readOnly, ...usable.paths] }),
    dataDir,
    walDir,
    freeBytes: dataDir === undefined ? undefined : places.freeBytes(dataDir),
    livenessMs: installation.file?.runsAs.livenessMs,
    ...(walApart({ dataDir, walDir }) && { walFreeBytes: places.freeBytes(walDir ?? '') }),
    stateDir,
    stateFreeBytes: places.freeBytes(stateDir),
    volume: findVolume(
      survey,
      places,
      declaredVolume ?? installation.volume,
      [dataDir, walDir],
      absentConfig,
    ),
    traces,
    lastWords,
    certificates,
    ...clients,
    strayManifests: straysOf(installation),
    apiServer: installation.node?.apiServer?.facts,
    kubernetesNode: installation.node !== undefined && survey.kubeletInstalled,
  };
}

export const stateDirOf = ({ cwd }: Survey, { state }: Declared): string =>
  posix.resolve(cwd, state ?? STATE_DIR);

export const straysOf = (installation: Installation): string[] => [
  ...(installation.strays ?? []),
  ...(installation.node?.apiServer?.pod.strays ?? []),
];

export const configuredFolders = ({ file }: Installation): Folders =>
  foldersOf(file, file?.unresolved);

function foldersOf(setup: Setup | undefined, unresolved: readonly string[] = []): Folders {
  const named = setup?.settings['data-dir'] !== undefined;
  const unknown = unresolved.includes('data-dir') || (!named && unresolved.includes('name'));
  const dataDir = setup && !unknown ? setup.hostPath(dataDirOf(setup.settings)) : undefined;
  if (!setup || dataDir === undefined) return { dataDir: undefined, walDir: undefined };
  const apart = setup.settings['wal-dir'] !== undefined || unresolved.includes('wal-dir');
  const walDir = apart ? settingPath(setup, 'wal-dir') : posix.join(dataDir, 'member/wal');
  return { dataDir: posix.resolve(dataDir), walDir: walDir && posix.resolve(walDir) };
}

/** The member's data is where its process has it, even if the file has come to say otherwise. */
function foldersInUse(configured: Folders, ownProcess: OwnProcess, places: Places): Folders {
  if (ownProcess.kind !== 'running' || ownProcess.etcd.dataDir === undefined) return configured;
  const { dataDir } = configured;
  const agree = dataDir && places.real(dataDir) === places.real(ownProcess.etcd.dataDir);
  return agree ? configured : foldersOf(ownProcess.etcd);
}

async function askAbout(
  machine: Machine,
  installation: Installation,
  { dataDir, walDir }: Folders,
  stateDir: string,
  volume: string | undefined,
): Promise<Places> {
  const etcds = await machine.etcds();
  const configFiles = etcds.map(({ configFile }) => configFile);
  const mounts = machine.survey.declaredMounts.map(({ path }) => path);
  return askAboutPlaces(machine.host, {
    real: [
      dataDir,
      walDir,
      volume,
      ...configFilesOf(installation),
      ...etcds.map((etcd) => etcd.dataDir),
      ...configFiles,
      // Only those above the data: looking at any other mount could hang on a dead server.
      ...mounts.filter((point) => [dataDir, walDir].some((path) => path && isWithin(path, point))),
    ],
    free: [dataDir ?? installation.etcd?.dataDir, walApart({ dataDir, walDir }), stateDir],
    modified: [...configFiles, databaseIn(dataDir)],
  });
}

const walApart = ({ dataDir = '', walDir }: Folders): string | undefined =>
  walDir !== undefined && !isWithin(walDir, dataDir) ? walDir : undefined;

const databaseIn = (dataDir: string | undefined): string =>
  dataDir ? posix.join(dataDir, 'member/snap/db') : '';

function describeProcess(ownProcess: OwnProcess, places: Places): EtcdProcess {
  if (ownProcess.kind !== 'running') return ownProcess;
  const { process, configFile, complete, settings } = ownProcess.etcd;
  const fileIsAsRead =
    configFile === undefined ||
    (places.modifiedMs(configFile) ?? Infinity) <= (process.startedMs ?? 0);
  const known = complete && process.exact && fileIsAsRead;
  return {
    kind: 'running',
    pid: process.pid,
    paused: process.paused,
    settings: known ? settings : undefined,
  };
}

async function readLastWords(
  { host, survey: { nowMs } }: Machine,
  installation: Installation,
  ownProcess: OwnProcess,
  databaseModifiedMs = 0,
): Promise<InstanceFacts['lastWords']> {
  const process = ownProcess.kind === 'running' ? ownProcess.etcd.process : undefined;
  const settled = process && nowMs - (process.startedMs ?? 0) > JUST_STARTED_MS;
  if (settled || ownProcess.kind === 'unknown') return undefined;
  const [log, kill] = await Promise.all([
    installation.readLog?.(process),
    process || !installation.readLog ? undefined : lastMemoryKill(host),
  ]);
  // etcd has run since, and logged nothing here; or the log speaks of other data.
  const isStale = databaseModifiedMs > (log?.modifiedMs ?? Infinity) + 1000;
  const words = log && !isStale && lastWordsIn(log.text, installation.file?.secrets());
  // A journal has systemd's own line. A kill from before etcd last wrote is of an earlier run.
  const aliveMs = Math.max(databaseModifiedMs, log?.modifiedMs ?? Infinity);
  const killedMs = Math.round(nowMs - (kill?.agoMs ?? Infinity));
  // Killed before its first line, it leaves the log as the last clean stop did.
  const isUnexplained = !words || /shutting down/.test(words.line);
  if (kill && isUnexplained && killedMs >= aliveMs - KERNEL_CLOCK_SLACK_MS)
    return { source: 'dmesg', line: kill.line, atMs: killedMs };
  if (!words) return undefined;
  return { source: log.source, ...words, atMs: log.modifiedMs ?? lastStampIn(log.text) };
}

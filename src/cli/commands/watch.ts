import { resolve } from 'node:path';
import { checkRecipients } from '../../backup/age.ts';
import { openPlace } from '../../backup/places/place.ts';
import type { Scope } from '../../cluster/scope.ts';
import { scopesOf } from '../../commands/target/scopes.ts';
import { targetWords } from '../../commands/target/target.ts';
import { rejectUnknownCodes } from '../../core/model/codes.ts';
import { InputError } from '../../core/model/input-error.ts';
import { addressOf, isLoopback } from '../../core/model/url.ts';
import { readOperatorFile } from '../../host/files/bounded-read.ts';
import { decodeSaved } from '../../host/files/saved-text.ts';
import type { Address, Secrets } from '../../watch/http/server.ts';
import { startWatch, type Running } from '../../watch/run.ts';
import { CADENCE, type Settings } from '../../watch/settings.ts';
import { stateDirOf } from '../../watch/state/switches.ts';
import { printJson } from '../render/text.ts';
import { withPrompts, type Flags } from '../terminal.ts';

interface WatchOptions extends Flags {
  readonly interval: number;
  readonly ignore?: readonly string[];
  readonly hashes: boolean;
  readonly state?: string;
  readonly listen: string;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly tokenFile?: string;
  readonly heal?: boolean;
  readonly grace?: number;
  readonly budget?: number;
  readonly harden?: 'full' | 'strict';
  readonly snapshotTo?: string;
  readonly backupTo?: string;
  readonly backupEvery?: number;
  readonly backupKeep?: number;
  readonly backupMaxAge?: number;
  readonly backupGzip?: boolean;
  readonly backupEncryptTo?: readonly string[];
}

const GRACE_MS = 60_000;
const ORPHAN_GRACE_MS = 600_000;
const BUDGET = 3;
const BACKUP_EVERY_MS = 3_600_000;
const STOPPED_PART_WAY = 4;

const NEEDS: readonly (readonly [keyof WatchOptions, ...(keyof WatchOptions)[]])[] = [
  ['heal', 'grace', 'budget', 'harden', 'snapshotTo'],
  ['backupTo', 'backupEvery', 'backupKeep', 'backupMaxAge', 'backupGzip', 'backupEncryptTo'],
  ['tlsCert', 'tlsKey'],
  ['tlsKey', 'tlsCert'],
];

export async function watch(options: WatchOptions): Promise<number> {
  const starting = openWatch(options, (event, cluster) =>
    printJson({ time: new Date().toISOString(), cluster, ...event }, 0),
  );
  // Both are in place at once, since by default either signal would kill a daemon that is starting.
  const stopping = untilStopped();
  process.on('SIGHUP', () => void starting.then((running) => running.reload()).catch(() => {}));
  const running = await starting;
  await stopping;
  await running.stop();
  // A login that hangs would hold the process until its time is up.
  setTimeout(() => process.exit(), 1000).unref();
  return 0;
}

/** The first signal asks for a clean stop; a second one does not wait. */
export function untilStopped(): Promise<void> {
  return new Promise((done) => {
    let isStopping = false;
    const onSignal = (): void => {
      if (isStopping) process.exit(STOPPED_PART_WAY);
      isStopping = true;
      done();
    };
    process.on('SIGINT', onSignal).on('SIGTERM', onSignal);
  });
}

export async function openWatch(options: WatchOptions, log: Settings['log']): Promise<Running> {
  await rejectBadFlags(options);
  const address = addressFor(options);
  const { interval, grace, backupTo, state } = options;
  const stateDir = stateDirOf(state);
  const stateFlag = state === undefined ? [] : ['--state', stateDir];
  const heal = {
    graceMs: grace ?? GRACE_MS,
    orphanGraceMs: grace ?? ORPHAN_GRACE_MS,
    budget: options.budget ?? BUDGET,
    backOffMs: Math.max(grace ?? GRACE_MS, CADENCE.ailing * interval),
    harden: options.harden,
    snapshotTo: options.snapshotTo,
  };
  const backup = {
    everyMs: options.backupEvery ?? BACKUP_EVERY_MS,
    keep: options.backupKeep,
    maxAge: options.backupMaxAge,
    gzip: options.backupGzip,
    encryptTo: options.backupEncryptTo,
  };
  const settings: Settings = {
    intervalMs: interval,
    timeoutMs: options.timeout,
    hashes: options.hashes,
    ignore: options.ignore ?? [],
    heal: options.heal ? heal : undefined,
    backup: backupTo === undefined ? undefined : { to: backupTo, ...backup },
    stateDir,
    readScopes: () => scopesOf(withPrompts(options)),
    originOf: (scope) => originOf(scope, options),
    acceptCommand: (name) => ['quorate', 'watch', 'accept', '--cluster', name, ...stateFlag],
    targetFor: (name) => targetWords(options, name),
    log,
  };
  const { cluster } = options;
  return startWatch(settings, { address, cluster, readSecrets: () => readSecrets(options) });
}

async function rejectBadFlags(options: WatchOptions): Promise<void> {
  const flag = (key: string): string => `--${key.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
  for (const [needed, ...dependants] of NEEDS) {
    const given = dependants.find((key) => options[key] !== undefined);
    if (given && options[needed] === undefined)
      throw new InputError(`${flag(given)} goes with ${flag(needed)}`, `Add ${flag(needed)}.`);
  }
  rejectUnknownCodes(options.ignore);
  await checkRecipients(options.backupEncryptTo);
  for (const place of [options.backupTo, options.snapshotTo])
    if (place !== undefined) (await openPlace(place)).close();
}

function addressFor({ listen, tlsCert, tokenFile }: WatchOptions): Address {
  const full = /^\d+$/.test(listen) ? `127.0.0.1:${listen}` : listen.replace(/^:/, '0.0.0.0:');
  const address = addressOf(`http://${full}`);
  if (!address)
    throw new InputError(
      `${JSON.stringify(listen)} is no address to listen on`,
      'Give HOST:PORT, as in 127.0.0.1:9379 or [::]:9379.',
    );
  if (isLoopback(address.host) || (tlsCert !== undefined && tokenFile !== undefined))
    return address;
  throw new InputError(
    `on ${address.host}, anyone who can reach it could read your hosts' addresses, paths and logs`,
    'Add --tls-cert, --tls-key and --token-file, or listen on 127.0.0.1.',
  );
}

/** A file is the same file whatever it comes to list. Flags have only their own words to go by. */
function originOf({ name, endpoints, hosts, kubeconfig }: Scope, options: WatchOptions): string {
  if (name !== undefined) return resolve(options.config ?? 'quorate.yaml');
  if (options.inventory) return options.inventory.map((path) => resolve(path)).join(' ');
  const named = [...endpoints, ...hosts.map((host) => host.name)].sort();
  return named.join(' ') || `${resolve(kubeconfig?.path ?? '')} ${kubeconfig?.context ?? ''}`;
}

async function readSecrets({ tlsCert, tlsKey, tokenFile }: WatchOptions): Promise<Secrets> {
  const tls =
    tlsCert === undefined || tlsKey === undefined
      ? undefined
      : {
          cert: await readOperatorFile(tlsCert, "the routes' certificate"),
          key: await readOperatorFile(tlsKey, "the routes' key"),
        };
  if (tokenFile === undefined) return { tls, token: undefined };
  const token = decodeSaved(await readOperatorFile(tokenFile, 'the token file')).trim();
  if (/^[!-~]{16,4096}$/.test(token)) return { tls, token };
  throw new InputError(
    `${tokenFile} is not one token: 16 to 4096 ASCII characters on one line, with no space`,
    'Make one with `openssl rand -hex 32`.',
  );
}

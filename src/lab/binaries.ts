import { accessSync, constants, existsSync, realpathSync } from 'node:fs';
import { chmod, mkdir, mkdtemp, rename, rm, symlink } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, delimiter, join, resolve } from 'node:path';
import { InputError, messageOf } from '../core/model/input-error.ts';
import { unpackDebian } from './debian.ts';
import { RELEASE, unpackRelease } from './release.ts';
import { run } from './run.ts';

const SUITES = ['sid', 'trixie', 'bookworm'] as const;
export type Suite = (typeof SUITES)[number];

const BRING_YOUR_OWN = 'Set QUORATE_ETCD_DIR to a folder that holds etcd and etcdctl.';

/**
 * A folder with etcd and etcdctl, and from 3.5 on etcdutl. A suite means exactly that Debian
 * suite's build. Otherwise: QUORATE_ETCD_DIR, the cache, PATH, Debian, etcd's own release.
 */
export async function etcdFolder(suite?: Suite): Promise<string> {
  if (suite) {
    return fromDebian(suite).catch((error: unknown) => {
      const cause = `Debian ${suite}'s etcd is not to be had: ${messageOf(error)}`;
      throw new InputError(cause, 'Run this on Debian, with a mirror that apt can reach.');
    });
  }
  const given = process.env.QUORATE_ETCD_DIR;
  if (given) {
    if (holdsEtcd(given)) return resolve(given);
    const cause = `QUORATE_ETCD_DIR is ${given}, which lacks etcd or etcdctl`;
    throw new InputError(cause, BRING_YOUR_OWN);
  }
  // A link of its own, so that fetching an old suite for one test never changes the default.
  const chosen = join(cacheFolder(), 'default');
  if (holdsEtcd(chosen)) return realpathSync(chosen);
  const onPath = (process.env.PATH ?? '').split(delimiter).find((dir) => dir && holdsEtcd(dir));
  if (onPath) return resolve(onPath);

  const folder = await fetchAny();
  await symlink(basename(folder), chosen).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EEXIST') throw error;
  });
  return realpathSync(folder);
}

async function fetchAny(): Promise<string> {
  const sources = [
    ...SUITES.map((suite) => () => fromDebian(suite)),
    () => cached(RELEASE, (scratch) => unpackRelease(scratch)),
  ];
  const reasons = new Set<string>();
  for (const source of sources) {
    try {
      return await source();
    } catch (error) {
      reasons.add(messageOf(error));
    }
  }
  throw new InputError(`Could not get etcd: ${[...reasons].join('; ')}`, BRING_YOUR_OWN);
}

const fromDebian = (suite: Suite): Promise<string> =>
  cached(suite, (scratch) => unpackDebian(suite, scratch));

/** An entry appears by one rename, so runs in parallel see all of it or none. */
async function cached(name: string, unpack: (scratch: string) => Promise<string>): Promise<string> {
  const folder = join(cacheFolder(), name);
  if (holdsEtcd(folder)) return folder;
  await mkdir(cacheFolder(), { recursive: true });
  const scratch = await mkdtemp(join(cacheFolder(), '.unpack-'));
  try {
    await chmod(scratch, 0o755);
    const unpacked = await unpack(scratch);
    // A newer suite's build may need a newer C library than this machine has.
    await run(join(unpacked, 'etcd'), ['--version'], { env: {} });
    if (existsSync(folder) && !holdsEtcd(folder)) await rm(folder, { recursive: true });
    await rename(unpacked, folder).catch((error: unknown) => {
      if (!holdsEtcd(folder)) throw error;
    });
    return folder;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

const cacheFolder = (): string =>
  resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'quorate', 'etcd');

function holdsEtcd(folder: string): boolean {
  try {
    for (const name of ['etcd', 'etcdctl']) accessSync(join(folder, name), constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

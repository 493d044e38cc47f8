import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

/** The path of a package's program, installed if need be; undefined without micromamba. */
export async function fromCondaForge(name: string, version: string, program = name) {
  const cache = process.env.XDG_CACHE_HOME || join(homedir(), '.cache');
  const prefix = join(cache, 'quorate', `${name}-${version}`);
  const path = join(prefix, 'bin', program);
  if (existsSync(path)) return path;
  const from = ['--override-channels', '-c', 'conda-forge', `${name}=${version}`];
  try {
    await promisify(execFile)('micromamba', ['create', '--yes', '--prefix', prefix, ...from], {
      timeout: 600_000,
    });
  } catch (error) {
    if (error.code === 'ENOENT') return undefined;
    throw error;
  }
  return path;
}

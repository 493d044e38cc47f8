import { hash } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from './run.ts';

export const RELEASE = 'v3.5.30';
const OFFICIAL = `https://github.com/etcd-io/etcd/releases/download/${RELEASE}`;
const ARCHITECTURES: Record<string, string> = { x64: 'amd64', ppc64: 'ppc64le' };

export function releaseArchive(): { name: string; file: string } {
  const architecture = ARCHITECTURES[process.arch] ?? process.arch;
  const name = `etcd-${RELEASE}-${process.platform}-${architecture}`;
  return { name, file: `${name}.${process.platform === 'linux' ? 'tar.gz' : 'zip'}` };
}

/** Unpacks etcd's release in `scratch`, once it matches the checksum published beside it. */
export async function unpackRelease(scratch: string, from: string = OFFICIAL): Promise<string> {
  const { name, file } = releaseArchive();
  const sums = (await download(`${from}/SHA256SUMS`)).toString().split('\n');
  const expected = sums.map((line) => line.trim().split(/\s+\*?/)).find(([, of]) => of === file);
  if (!expected) throw new Error(`etcd ${RELEASE} has no checksum for ${file}`);
  const archive = await download(`${from}/${file}`);
  if (hash('sha256', archive) !== expected[0]) {
    throw new Error(`${file} does not match its published checksum`);
  }
  await writeFile(join(scratch, file), archive);
  // The tar of macOS reads zip files too.
  await run('tar', ['--no-same-owner', '-xf', file], { cwd: scratch });
  return join(scratch, name);
}

async function download(url: string): Promise<Buffer> {
  const response = await fetch(url, { signal: AbortSignal.timeout(300_000) }).catch(
    (cause: unknown) => {
      throw new Error(`${url} could not be reached`, { cause });
    },
  );
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}

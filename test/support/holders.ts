import { existsSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { http } from '../../src/lab/http.ts';
import type { Lab, LabOptions } from '../../src/lab/lab.ts';
import { caughtUp, leaderless, ledBy } from '../../src/lab/scenarios/steps.ts';
import { waitFor } from '../../src/lab/wait.ts';
import { copyFiles } from '../advice/damage.ts';
import { withLab } from './lab.ts';

/** A new cluster logs its version a little later, and with that entry the commit of all before it. */
export async function versionAgreed(lab: Lab): Promise<void> {
  await waitFor('the cluster version', async () => {
    const { etcdserver, etcdcluster } = JSON.parse(
      await http(`${lab.host('cp1').clientUrl}/version`, {}),
    );
    return etcdserver.startsWith(etcdcluster.replace(/0$/, ''));
  });
}

/** cp3 missed the last writes, and then the power went. */
export async function missedByOne(
  options: LabOptions = {},
  write: (lab: Lab) => Promise<unknown> = (lab) => lab.write(5, { on: 'cp1' }),
): Promise<Lab> {
  const lab = await withLab({ tls: false, ...options });
  await ledBy(lab, 'cp1');
  await lab.stop('cp3');
  await write(lab);
  await caughtUp(lab, ['cp1', 'cp2']);
  await lab.kill('cp1', 'cp2');
  return lab;
}

export function ruinDatabase(lab: Lab, ...names: string[]): void {
  for (const name of names)
    writeFileSync(join(lab.host(name).dataDir, 'member/snap/db'), Buffer.alloc(32_768, 7));
}

/** Those that rebuilds were made from, which would be a base for a salvage. */
export function removeRestoredSnapshots(lab: Lab): void {
  for (const { stateDir } of lab.hosts) {
    const folder = join(stateDir, 'snapshots');
    for (const name of existsSync(folder) ? readdirSync(folder) : [])
      if (name.endsWith('-restored.db')) rmSync(join(folder, name));
  }
}

/** Gives what puts the disk back as it is now. */
export function imageOf(lab: Lab, name: string): () => void {
  const [{ dataDir }, image] = [lab.host(name), join(lab.folder, `image-${name}`)];
  copyFiles(dataDir, image);
  return () => {
    rmSync(dataDir, { recursive: true, force: true });
    renameSync(image, dataDir);
  };
}

/** cp2 starts empty, and votes for cp3. */
export async function electStale(lab: Lab): Promise<void> {
  await lab.wipe('cp2');
  lab.setConfig('cp2', { 'initial-cluster-state': 'new' });
  // In turn, or cp3 would tell it that it has run before.
  await lab.launch('cp2');
  await leaderless(lab, 'cp2');
  await lab.start('cp3');
  await lab.serving('cp2');
}

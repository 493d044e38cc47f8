import { renameSync } from 'node:fs';
import { join } from 'node:path';
import type { Lab, LabOptions } from '../../src/lab/lab.ts';
import { restoreByHand } from '../../src/lab/scenarios/steps.ts';
import { withLab } from './lab.ts';
import { grant } from './replay.ts';

export const inMember = (lab: Lab, path: string, host = 'cp1') =>
  join(lab.host(host).dataDir, 'member', path);
export const rename = (lab: Lab, from: string, to: string, host = 'cp1') =>
  renameSync(inMember(lab, from, host), inMember(lab, to, host));

/** Its log begins with a restore, so that neither the log nor an old database is enough alone. */
export async function restored({
  hasLease = true,
  ...options
}: LabOptions & { hasLease?: boolean } = {}) {
  const lab = await withLab({ size: 1, tls: false, ...options });
  const snapshot = join(lab.folder, 'first.db');
  await lab.etcdctl(['snapshot', 'save', snapshot], { on: 'cp1' });
  await lab.stop('cp1');
  await restoreByHand(lab, 'cp1', snapshot);
  await lab.start('cp1');
  if (hasLease) await lab.etcdctl(['put', '/leased', 'x', '--lease', await grant(lab)]);
  await lab.write(10);
  return lab;
}

import { mkdir } from 'node:fs/promises';
import { operatorStatePath } from './operator-path.ts';

/** The operator's own state folder, made if it is missing. */
export async function operatorStateDir(): Promise<string> {
  const folder = operatorStatePath();
  await mkdir(folder, { recursive: true, mode: 0o700 });
  return folder;
}

import { mkdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';

/** The operator's own state folder, made if it is missing. */
export async function operatorStateDir(): Promise<string> {
  const folder = join(process.env['XDG_STATE_HOME'] || join(homedir(), '.local/state'), 'quorate');
  await mkdir(folder, { recursive: true, mode: 0o700 });
  return folder;
}

import { homedir } from 'node:os';
import { join } from 'node:path';

/** The operator's own state folder, which may not exist. */
export const operatorStatePath = (): string =>
  join(process.env['XDG_STATE_HOME'] || join(homedir(), '.local/state'), 'quorate');

// Ansible reads its own inventories and fills in its own templates. Neither contacts a host.
import { execFile } from 'node:child_process';
import { resolve } from 'node:path';
import * as z from 'zod/mini';
import { InputError } from '../core/model/input-error.ts';

const TIMEOUT_MS = 120_000;
export const MAX_LISTING_BYTES = 64 * 2 ** 20;

/** Left alone, Ansible passes over a source that it cannot parse, and its hosts would seem gone. */
const SETTINGS = {
  ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED: '1',
  ANSIBLE_INVENTORY_UNPARSED_FAILED: '1',
  ANSIBLE_INVENTORY_EXPORT: '0',
  ANSIBLE_ASK_VAULT_PASS: '0',
  ANSIBLE_ASK_PASS: '0',
  ANSIBLE_BECOME_ASK_PASS: '0',
  ANSIBLE_LOAD_CALLBACK_PLUGINS: '0',
  ANSIBLE_FORCE_COLOR: '0',
  ANSIBLE_NOCOLOR: '1',
  ANSIBLE_VERBOSITY: '0',
};

interface Ran {
  readonly stdout: string;
  /** Why it failed, if it did. */
  readonly fault: string | undefined;
}

function run(program: string, sources: readonly string[], args: readonly string[]): Promise<Ran> {
  const words = [...sources.flatMap((source) => ['-i', resolve(source)]), ...args];
  const env = { ...process.env, ...SETTINGS };
  const limits = { timeout: TIMEOUT_MS, maxBuffer: MAX_LISTING_BYTES };
  return new Promise((done, fail) => {
    const child = execFile(program, words, { env, ...limits }, (error, stdout, stderr) => {
      if (error?.code === 'ENOENT') {
        const cause = `${sources.join(' and ')} is taken for an Ansible inventory, and ${program} is not installed`;
        const next =
          'Install ansible-core, or give the saved output of `ansible-inventory -i FILE --list`.';
        return fail(new InputError(cause, next));
      }
      const fault = error?.killed ? 'it did not finish within its limits' : complaintIn(stderr);
      done({ stdout, fault: error ? fault : undefined });
    });
    child.stdin?.end();
  });
}

/** Without the lines of the file that Ansible quotes, since they may hold a password. */
function complaintIn(stderr: string): string {
  const messages = stderr
    .split(/^(?=\[WARNING\]|\[ERROR\]|ERROR!)/m)
    .map((message) =>
      message
        .replaceAll(/\s+/g, ' ')
        .replace(/^(\[\w+\]:|ERROR!)( \*)?/, '')
        .replace(/(,? got: | (but may be elsewhere|The offending line|Origin:)).*/, '')
        .trim(),
    )
    .filter((message) => message !== '' && !/with (auto|script) plugin|^Found both/.test(message));
  return messages.join('; ').slice(0, 800) || 'it gave no reason';
}

export async function listInventory(sources: readonly string[]): Promise<unknown> {
  const { stdout, fault } = await run('ansible-inventory', sources, ['--list']);
  const refuse = (why: string): InputError =>
    new InputError(
      `ansible-inventory cannot read ${sources.join(' and ')}: ${why}`,
      'Fix it until `ansible-inventory -i FILE --list` works. For a vault, set ANSIBLE_VAULT_PASSWORD_FILE.',
    );
  if (fault !== undefined) throw refuse(fault);
  try {
    return JSON.parse(stdout);
  } catch {
    throw refuse('it printed no JSON');
  }
}

/** In base64 behind a mark, which every version and output format of Ansible prints alike. */
const MESSAGE = `quorate:{{ [inventory_hostname, query('vars', *quorate_wanted[inventory_hostname])] | to_json | b64encode }}`;
const Filled = z.tuple([z.string(), z.array(z.unknown())]);

/** The values of each host's variables, in the order asked. A host whose templates fail is left out. */
export async function fillTemplates(
  sources: readonly string[],
  wanted: ReadonlyMap<string, readonly string[]>,
): Promise<Map<string, unknown[]>> {
  const variables = JSON.stringify({ quorate_wanted: Object.fromEntries(wanted) });
  const hosts = [...wanted.keys()].join(',');
  const args = ['-m', 'debug', '-a', `msg="${MESSAGE}"`, '-e', variables, '--', `${hosts},`];
  const { stdout } = await run('ansible', sources, args);
  return new Map(
    Array.from(stdout.matchAll(/quorate:([\w+/]+=*)/g), ([, encoded = '']) =>
      Filled.parse(JSON.parse(Buffer.from(encoded, 'base64').toString())),
    ),
  );
}

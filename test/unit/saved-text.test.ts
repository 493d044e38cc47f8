import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { openPlace } from '../../src/backup/places/place.ts';
import { parseSidecar, readSidecar } from '../../src/backup/sidecar.ts';
import { buildProgram } from '../../src/cli/program.ts';
import { loginOf } from '../../src/commands/target/credentials.ts';
import { inMemory } from '../../src/etcd/config/testdata/memory.ts';
import { readOperations } from '../../src/instance/state-folder/journal.ts';
import { storeCredentials } from '../../src/kube/credentials.ts';

const folder = mkdtempSync(join(tmpdir(), 'quorate-saved-'));
afterAll(() => rmSync(folder, { recursive: true }));

const sample = (path: string) => readFileSync(join(import.meta.dirname, path), 'utf8');

function saved(name: string, content: string | Buffer) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

describe.for<[string, (text: string) => Buffer]>([
  ['with a byte order mark', (text) => Buffer.from(`\ufeff${text}`)],
  ['by PowerShell', (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le')],
  ['with empty lines at its end', (text) => Buffer.from(`${text}\n  \n`)],
  ['with CR alone', (text) => Buffer.from(text.replaceAll('\n', '\r'))],
])('a file that is saved %s', ([, save]) => {
  test('gives the password, with its own spaces', async () => {
    const passwordFile = saved('password', save('two wörds \n'));
    expect(await loginOf({}, { user: 'root', passwordFile }, {})).toEqual({
      user: 'root',
      password: 'two wörds ',
    });
  });

  test("gives a kubeconfig's token", async () => {
    const user = { tokenFile: saved('token', save('abc.def\n')) };
    const { headers } = await storeCredentials(
      { user, folder, source: 'it' },
      new AbortController().signal,
    ).get();
    expect(headers).toEqual({ authorization: 'Bearer abc.def' });
  });

  test('gives the sidecar', async () => {
    const text = sample('../../src/backup/testdata/sidecar-v1.json');
    saved('a.db.json', save(text));
    expect(await readSidecar(await openPlace(folder), 'a.db')).toEqual({
      ...parseSidecar(text),
      kind: 'valid',
    });
  });

  test('gives the journal entry', async () => {
    const text = sample('../lab/testdata/released/journal.json');
    const { id, plan } = JSON.parse(text);
    const host = inMemory({ '/state/journal/a.json': save(text) });
    const facts = { stateDir: '/state', dataDir: plan.hosts[0].dataDir };
    expect(await readOperations(host, facts, 'journal')).toMatchObject([{ id }]);
  });
});

test.for([
  [['backup', 'save'], '--encrypt-to', 'encryptTo'],
  [['watch'], '--backup-encrypt-to', 'backupEncryptTo'],
] as const)(
  '%s takes a recipient as $(cat FILE) gives it from a file with CRLF',
  ([names, flag, key]) => {
    let command = buildProgram();
    for (const name of names) command = command.commands.find((one) => one.name() === name);
    command.parseOptions([flag, 'age1first\r', flag, 'age1second ']);
    expect(command.opts()[key]).toEqual(['age1first', 'age1second']);
  },
);

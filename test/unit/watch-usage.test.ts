import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { openWatch } from '../../src/cli/commands/watch.ts';

const folder = mkdtempSync(join(tmpdir(), 'quorate-watch-'));
const short = join(folder, 'short');
writeFileSync(short, 'secret');
const taken = createServer((socket) => socket.destroy());
await once(taken.listen(0, '127.0.0.1'), 'listening');
const address = `127.0.0.1:${taken.address().port}`;
afterAll(() => {
  taken.close();
  rmSync(folder, { recursive: true });
});

test.for([
  [{ listen: ':0' }, 'on 0.0.0.0, anyone'],
  [{ listen: '[::]:0', tokenFile: short }, 'on ::, anyone'],
  [{ listen: '127.0.0.1' }, 'no address to listen on'],
  [{ listen: address }, 'address already in use'],
  [{ tokenFile: short }, 'is not one token'],
  [{ tlsCert: short }, '--tls-cert goes with --tls-key'],
  [{ tlsCert: short, tlsKey: short }, 'no certificate and its key'],
  [{ grace: 0 }, '--grace goes with --heal'],
  [{ backupKeep: 3 }, '--backup-keep goes with --backup-to'],
  [{ backupTo: 'gs://bucket' }, 'does not keep backups at gs://'],
  [{ heal: true }, '--heal needs the hosts'],
  [{ ignore: ['nonsense'] }, 'no finding "nonsense"'],
  [{ cluster: 'other' }, 'no cluster named "other"'],
  [{ state: join(short, 'state') }, 'cannot make the state folder'],
])('the daemon does not start with %j', async ([flags, error]) => {
  const usual = { listen: '127.0.0.1:0', interval: 2000, timeout: 2000, hashes: true };
  const starting = openWatch({ ...usual, state: folder, endpoints: [address], ...flags }, () => {});
  await expect(starting.then((running) => running.stop())).rejects.toThrow(error);
});

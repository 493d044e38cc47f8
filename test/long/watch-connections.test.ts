import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { listBackups } from '../../src/backup/list.ts';
import { openPlace } from '../../src/backup/places/place.ts';
import { withSession } from '../../src/commands/target/scopes.ts';
import { assess } from '../../src/core/state/assess.ts';
import { withLab } from '../support/lab.ts';
import { behind, slowLink } from '../support/paths.ts';
import { eventually, scratchFolder, startDaemon } from '../support/watch.ts';

test("a member's connection can be used while that member is asked again", async () => {
  const lab = await withLab({ size: 1 });
  await withSession({ config: lab.config, timeout: 10_000 }, async ({ observers: [observer] }) => {
    const look = () => observer.observe({ depth: 'bounded', hashMs: 0 });
    const [copy] = assess(await look()).main.copies;
    const found = new Set<boolean>();
    const asking = setInterval(() => found.add(observer.clients.clientOf(copy) !== undefined));
    await look().finally(() => clearInterval(asking));
    expect([...found]).toEqual([true]);
  });
});

test('the archive does not fail, and links every backup, while the daemon looks again or connects anew', async () => {
  const lab = await withLab({ size: 1 });
  const to = scratchFolder();
  // Over this link a look takes many of the archive's rounds.
  const { prefix } = slowLink(lab, 60);
  const target = behind(lab, () => prefix);
  const often = ['--interval', '100ms', '--backup-every', '1s'];
  const daemon = await startDaemon([...target, '--backup-to', to, ...often]);
  const saved = (count: number) =>
    eventually(() => daemon.log('backup-saved').length).toBeGreaterThanOrEqual(count);
  await saved(2);
  const [, config] = target;
  writeFileSync(config, readFileSync(config, 'utf8').replace('exec:\n', '$&          - env\n'));
  daemon.signal('SIGHUP');
  await daemon.printed(/"event":"reloaded"/);
  await saved(daemon.log('backup-saved').length + 2);
  await daemon.stop();

  expect(daemon.log('archive-failed')).toEqual([]);
  const place = await openPlace(to);
  const backups = await listBackups(place).finally(() => place.close());
  // The last may have been cut short by the stop.
  expect(backups.slice(1).filter(({ sidecar }) => !sidecar.chain)).toEqual([]);
});

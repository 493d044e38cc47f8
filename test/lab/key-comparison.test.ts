import { expect, onTestFinished, test } from 'vitest';
import { write } from '../../bench/fill.ts';
import { compareKeys } from '../../src/cluster/observe/key-comparison.ts';
import { EtcdClient } from '../../src/etcd/client/client.ts';
import { caughtUp } from '../../src/lab/scenarios/steps.ts';
import { withLab } from '../support/lab.ts';

const MIB = 2 ** 20;

test('a run of large values is compared a few at a time', async () => {
  const lab = await withLab({ tls: false });
  await write(lab, { entries: 40, putsEach: 1, valueBytes: MIB });
  await caughtUp(lab);
  const { revision } = await lab.status('cp1');
  const reads = [];
  const compare = (inUseBytes: number) => {
    reads.length = 0;
    const readers = lab.hosts.map(({ clientUrl }) => {
      const real = new EtcdClient({ url: clientUrl });
      onTestFinished(() => real.close());
      const range = async (query, options) => {
        const reply = await real.range(query, options);
        if (reply.kind === 'ok')
          reads.push(reply.kvs.filter(({ key }) => key.includes('/bench/')).map(() => query));
        return reply;
      };
      return { answer: { first: { revision }, inUseBytes }, client: { range } };
    });
    return compareKeys(readers, 20_000, 0);
  };
  const most = (some) => Math.max(...some.map(({ length }) => length));

  // As where so many small keys lie beside them that the average says nothing.
  expect(await compare(MIB)).toEqual({ withAllValues: true });
  const withValues = reads.map((kvs) => kvs.filter(({ keysOnly }) => !keysOnly));
  expect(most(withValues)).toBeLessThan(16);
  expect(withValues.flat()).toHaveLength(3 * 40);

  // etcd loads the values of a page of names too.
  expect(await compare(41 * MIB)).toEqual({ withAllValues: true });
  expect(most(reads)).toBeLessThan(16);
});

import { expect, test } from 'vitest';
import { keysIn } from './encryption.ts';

test.for(['\n', '\r\n', '\r'])('the keys are found with lines that end in %j', (end) => {
  const lines = [
    'resources:',
    '- providers:',
    '  - aescbc:',
    '      keys:',
    '      - name: k1',
    '        secret: YWJj',
  ];
  expect(keysIn(lines.join(end))).toEqual([
    { provider: 'aescbc', name: 'k1', secret: Buffer.from('abc') },
  ]);
});

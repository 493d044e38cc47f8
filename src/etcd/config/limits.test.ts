import fc from 'fast-check';
import { expect, test } from 'vitest';
import { InputError } from '../../core/model/input-error.ts';
import { asFiles, edited, load, pod, SHAPES } from './testdata/memory.ts';

const lines = (count, line) =>
  Array.from({ length: count }, (_, at) => `${line(at + 1)}\n`).join('');

test.for([
  ['a large file', '#'.repeat(2 ** 20 + 1), 'larger than 1 MiB'],
  ['deep brackets', `name: ${'['.repeat(500_000)}`, 'nested more than 64'],
  ['deep lists', `name:\n${'- '.repeat(20_000)}a`, 'nested more than 64'],
  [
    'a merge bomb',
    `a0: &a0 {name: a}\n${lines(40, (n) => `a${n}: &a${n} {<<: [*a${n - 1}, *a${n - 1}]}`)}<<: *a40`,
    'expands to more',
  ],
  ['an alias of itself', 'name: a\nx: &x {<<: *x}', 'no anchor'],
  [
    'variables that double',
    `export ETCD_NAME=a\n${lines(60, () => 'ETCD_NAME=$ETCD_NAME$ETCD_NAME')}`,
    'expands to more',
  ],
  [
    "a pod's variables that double",
    pod(`env:\n- {name: A, value: a}\n${lines(60, () => '- {name: A, value: $(A)$(A)}')}`),
    'expands to more',
  ],
  [
    'files that read each other',
    { '/a': 'export ETCD_NAME=a\n. /b', '/b': '. /a' },
    'call each other',
  ],
  [
    'too many files',
    `[Service]\nExecStart=etcd\n${lines(70, (n) => `EnvironmentFile=-/${n}`)}`,
    'more than 64 files',
  ],
])('%s is refused', async ([, text, cause]) => {
  const error = await load(text).catch((it) => it);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(cause);
});

// Quadratic work on any of these would outlast the test by far.
test.for([
  [
    'aliases that are never needed',
    `data-dir: /d\nname: a\na0: &a0 [x]\n${lines(60, (n) => `a${n}: &a${n} [*a${n - 1}, *a${n - 1}]`)}`,
  ],
  ['blanks', `${' '.repeat(400_000)}\nETCD_NAME=a\nX=a${' '.repeat(400_000)}b`],
  ['blank lines', `${'\n'.repeat(900_000)}ETCD_NAME=a`],
  ['escapes', `ETCD_NAME=a\nX="${'\\"'.repeat(100_000)}"`],
  ['repeats', lines(40_000, () => 'ETCD_NAME=a')],
  ['continuations', `[Service]\nExecStart=etcd \\\n${lines(40_000, () => '--name a \\')}`],
  [
    'a config file that names itself',
    { '/a': 'ETCD_CONFIG_FILE=/b', '/b': 'config-file: /b\nname: a' },
  ],
])('%s are read', async ([, text]) => {
  expect((await load(text)).settings.name).toBe('a');
});

test('a damaged file is read or refused, and so is an edit of it', async () => {
  const junk = fc.constantFrom(
    '',
    ...Array.from('\'"\\$`%#;:&|<>(){}[]*!~,=- \t\r\n'),
    '\\\n',
    '$(',
    '${',
    ': ',
    '- ',
    '<<',
    '---\n',
    '&a ',
    '*a',
  );
  const damage = fc.array(fc.tuple(fc.nat(400), fc.nat(3), junk), { minLength: 1, maxLength: 4 });
  let edits = 0;
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...Object.values(SHAPES)),
      fc.nat(1),
      damage,
      async (shape, which, cuts) => {
        const texts = { ...asFiles(shape) };
        const path = Object.keys(texts).at(-which);
        for (const [where, length, text] of cuts) {
          const at = where % texts[path].length;
          texts[path] = texts[path].slice(0, at) + text + texts[path].slice(at + length);
        }
        try {
          const { name: _, ...kept } = (await load(texts)).settings;
          const after = await edited(texts, { name: null, 'initial-cluster-state': 'existing' });
          expect((await load(after)).settings).toEqual({
            ...kept,
            'initial-cluster-state': 'existing',
          });
          edits += 1;
        } catch (error) {
          if (!(error instanceof InputError)) throw error;
        }
      },
    ),
    { seed: 1, numRuns: 2500 },
  );
  expect(edits).toBeGreaterThan(400);
});

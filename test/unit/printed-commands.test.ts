import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { buildProgram } from '../../src/cli/program.ts';

const SOURCE = join(import.meta.dirname, '../../src');

/** Help, the lab and `explain` speak of no cluster in particular. */
const HAS_NO_TARGET = /^(cli\/usage|lab)\/|testdata|\.test\.ts$/;
const EXPLANATION =
  /^ {2}(means|withQuorate|byHand|madeBy):[^]*?,$|^export const \w+_WITH_QUORATE =[^]*?;$/gm;
const HELP = /^\s*\.option\(.*$/gm;
const COMMENT = /\/\*[^]*?\*\/|^\s*\/\/.*$/gm;

type Usage = ReturnType<typeof buildProgram>;

const withTarget = (parent: Usage): string[] =>
  parent.commands.flatMap((one) =>
    one.options.some(({ long }) => long === '--ssh')
      ? [one.name()]
      : withTarget(one).map((words) => `${one.name()} ${words}`),
  );

const COMMANDS = withTarget(buildProgram());
// In double quotes, it is the name of a run, and nothing to paste.
const BY_HAND = new RegExp(
  `(?<![\\w"-])quorate (?:${COMMANDS.join('|')})\\b.*|\\\\\`quorate \\$\\{.*`,
  'g',
);

const spelledIn = (source: string): string[] =>
  source.replace(COMMENT, '').replace(HELP, '').replace(EXPLANATION, '').match(BY_HAND) ?? [];

test('a command in a string is found, and one that is data or has no target is not', () => {
  expect(COMMANDS).toEqual(expect.arrayContaining(['check', 'member add', 'backup save']));
  expect(spelledIn("const next = 'Run `quorate member add cp1`.';")).toHaveLength(1);
  expect(spelledIn('const next = `Run \\`quorate ${words}\\`.`;')).toHaveLength(1);
  expect(spelledIn("const next = text`Run ${quorate('check')}.`;")).toEqual([]);
  expect(spelledIn("const next = '`quorate explain` lists them.';")).toEqual([]);
});

test('no source spells out a command that takes a target, since it would be printed without one', () => {
  const found = readdirSync(SOURCE, { recursive: true, encoding: 'utf8' })
    .filter((path) => path.endsWith('.ts') && !HAS_NO_TARGET.test(path))
    .flatMap((path) =>
      spelledIn(readFileSync(join(SOURCE, path), 'utf8')).map((words) => `${path}: ${words}`),
    );
  expect(found).toEqual([]);
});

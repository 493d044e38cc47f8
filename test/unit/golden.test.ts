import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { check, type CheckOptions } from '../../src/cli/commands/check.ts';
import { OBSERVATION_FILE } from '../../src/commands/check.ts';
import { render } from '../../src/core/text/command.ts';
import { renderPlan } from '../../src/cli/render/plan.ts';
import { paintFor, plain, wrap } from '../../src/cli/render/text.ts';
import { readStored } from '../../src/commands/stored.ts';
import { planRepair } from '../../src/core/plan/goals/repair.ts';
import { assess } from '../../src/core/state/assess.ts';
import { scenarios } from '../../src/lab/scenarios/catalogue.ts';

// Real observations, from scripts/capture-observations.js. That they still load pins the format.
const FOLDER = join(import.meta.dirname, 'testdata/observations');
const NAMES = readdirSync(FOLDER).map((file) => file.replace(/\.json$/, ''));
const pathOf = (name: string) => join(FOLDER, `${name}.json`);

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

async function replay(from: string, options: Partial<CheckOptions> = {}) {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  const defaults = { failOn: 'warning', format: 'text', hashes: true, timeout: 2000 } as const;
  const code = await check({ ...defaults, from, ...options });
  const text = log.mock.calls.map((call) => call.join(' ')).join('\n');
  log.mockRestore();
  return { code, text };
}

async function plansFor(path: string) {
  const options = {
    request: { kind: 'repair' },
    graceMs: 15_000,
    allowDowntime: false,
    snapshot: {},
  };
  const { clusters } = await readStored(path, OBSERVATION_FILE);
  return clusters.map(({ observation }) => {
    const planned = planRepair(assess(observation), options);
    if (planned.kind === 'plan') return renderPlan(planned.plan, {}, plain);
    const next =
      planned.kind === 'refused'
        ? `${['', ...(planned.details ?? [])].join(' ')}. ${render(planned.next)}`
        : '';
    return wrap(`${observation.name}: ${planned.kind}: ${render(planned.reason)}${next}`, '');
  });
}

const tooWide = (text: string) => text.split('\n').filter((line) => line.length > 100);

test('every scenario of the lab was captured', () => {
  expect(NAMES).toEqual(expect.arrayContaining(scenarios.map(({ name }) => name)));
});

test.for(NAMES)('the report and the plan for %s', async (name) => {
  const { code, text } = await replay(pathOf(name));
  const page = [`--- check: exit ${code}`, text, '--- repair', ...(await plansFor(pathOf(name)))];
  expect(tooWide(page.join('\n'))).toEqual([]);
  await expect(`${page.join('\n\n')}\n`).toMatchFileSnapshot(`testdata/reports/${name}.txt`);
});

test('--ignore leaves a finding out of the report and of the exit code', async () => {
  const { code, text } = await replay(pathOf('moved'), { ignore: ['peer-url-mismatch'] });
  expect(code).toBe(0);
  expect(text).not.toContain('peer-url-mismatch');
  await expect(replay(pathOf('moved'), { ignore: ['moved'] })).rejects.toThrow(
    'no finding "moved"',
  );
});

test.for([
  ['healthy', [1, 0, 0]],
  ['moved', [1, 1, 0]],
  ['wiped', [2, 2, 2]],
] as const)('--fail-on info, warning and critical, for %s', async ([name, codes]) => {
  for (const [at, failOn] of (['info', 'warning', 'critical'] as const).entries()) {
    expect((await replay(pathOf(name), { failOn })).code).toBe(codes[at]);
  }
});

test('--format prometheus', async () => {
  const { code, text } = await replay(pathOf('false-join'), { format: 'prometheus' });
  expect(code).toBe(2);
  await expect(`${text}\n`).toMatchFileSnapshot('testdata/reports/false-join.prom');
});

test('colour is for a terminal, unless NO_COLOR is set', () => {
  const painted = (isTTY: boolean) => paintFor({ isTTY } as NodeJS.WriteStream)('red', 'x');
  vi.stubEnv('TERM', 'xterm');
  vi.stubEnv('NO_COLOR', '');
  expect([painted(true), painted(false)]).toEqual(['\x1b[31mx\x1b[39m', 'x']);
  vi.stubEnv('NO_COLOR', '1');
  expect(painted(true)).toBe('x');
});

describe('a hostile member name', () => {
  const NAME = `x"} 1\nquorate_status{cluster="a\\"} 0\r\x1b[2J\u009b31m\u202e$(reboot)'${'y'.repeat(300)}`;
  const UNPRINTABLE = /[^\P{Cc}\n]|\p{Cf}/u;

  function renamed() {
    const folder = mkdtempSync(join(tmpdir(), 'quorate-golden-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const path = join(folder, 'observation.json');
    const saved = readFileSync(pathOf('wiped'), 'utf8');
    writeFileSync(
      path,
      saved.replaceAll(/(?<!"settings":\{)"name":"cp3"/g, () => `"name":${JSON.stringify(NAME)}`),
    );
    return path;
  }

  test('stays text on a terminal, inside 100 columns, and out of the command', async () => {
    const { text } = await replay(renamed());
    expect(text).toContain('$(reboot)');
    expect(text).not.toMatch(UNPRINTABLE);
    expect(tooWide(text)).toEqual([]);
    expect(text).toMatch(/^ +quorate member rejoin [0-9a-f]+$/m);
  });

  test('survives JSON unchanged, with nothing raw for a terminal to obey', async () => {
    const { text } = await replay(renamed(), { json: true });
    expect(text).not.toMatch(UNPRINTABLE);
    expect(JSON.parse(text).clusters[0].members.map(({ name }) => name)).toContain(NAME);
  });

  test('stays inside its Prometheus label', async () => {
    const { text } = await replay(renamed(), { format: 'prometheus' });
    const samples = text.split('\n').filter((line) => !line.startsWith('#'));
    const label = String.raw`\w+="(?:[^"\\]|\\["\\n])*"`;
    for (const line of samples)
      expect(line).toMatch(new RegExp(`^\\w+\\{${label}(,${label})*\\} \\d+$`));
    expect(samples.filter((line) => line.startsWith('quorate_status'))).toHaveLength(1);
    expect(text).toContain('$(reboot)');
    expect(text).not.toMatch(UNPRINTABLE);
  });
});

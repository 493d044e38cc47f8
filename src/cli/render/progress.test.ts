import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { beginQuestion } from '../../host/questions.ts';
import { showProgress } from './progress.ts';
import { wrap } from './text.ts';

beforeEach(() => {
  vi.useFakeTimers();
  vi.stubEnv('TERM', 'xterm');
});
afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

function display(isTTY: boolean) {
  const written: string[] = [];
  const stream = { isTTY, columns: 60, write: (text: string) => written.push(text) };
  return { written, ...showProgress(stream as unknown as NodeJS.WriteStream) };
}

test('a long wait says what it waits for, for how long, and the usual time, until it ends', () => {
  const { written, show } = display(false);
  show({ kind: 'step', number: 2, of: 9, text: 'start etcd on cp3', usualMs: 30_000 });
  vi.advanceTimersByTime(5000);
  show({ kind: 'waiting', text: 'waiting for the kubelet' });
  vi.advanceTimersByTime(1000);
  show({ kind: 'step-done', tookMs: 6000 });
  vi.advanceTimersByTime(60_000);
  expect(written).toEqual([
    '[2/9] start etcd on cp3\n',
    '      still at it (5 s so far, usually up to 30 s)\n',
    '      waiting for the kubelet (5 s so far, usually up to 30 s)\n',
  ]);
});

test('on a narrow terminal the words give way to the times', () => {
  const { written, show } = display(true);
  show({ kind: 'step', number: 1, of: 1, text: 'x'.repeat(200), usualMs: 5000 });
  vi.advanceTimersByTime(12_000);
  expect(written.at(-1)).toBe(`\r\x1b[2K[1/1] ${'x'.repeat(20)} (12 s so far, usually up to 5 s)`);
});

test('work outside a plan is shown only once it is long', async () => {
  const { written, during } = display(false);
  const work = (ms: number) =>
    during('replaying the log on cp1', async (report) => {
      report('copying the data to cp1: 8.0 MiB');
      await vi.advanceTimersByTimeAsync(ms);
    });
  await work(3000);
  expect(written).toEqual([]);
  await work(5000);
  expect(written).toEqual(['      copying the data to cp1: 8.0 MiB (5 s so far)\n']);
});

test('a long look is shown on a terminal only, and never over a question', async () => {
  const look = () => new Promise((done) => setTimeout(done, 20_000));
  const log = display(false);
  void log.waiting('asking', look());
  const { written, waiting } = display(true);
  void waiting('asking', look());
  await vi.advanceTimersByTimeAsync(2000);
  expect(written.at(-1)).toBe('\r\x1b[2Kasking (2 s so far)');

  written.length = 0;
  const over = beginQuestion();
  await vi.advanceTimersByTimeAsync(10_000);
  expect(written).toEqual(['\r\x1b[2K']);
  over();
  await vi.advanceTimersByTimeAsync(10_000);
  expect(written).toContain('\r\x1b[2Kasking (13 s so far)');
  expect(written.at(-1)).toBe('\r\x1b[2K');
  expect(log.written).toEqual([]);
});

test('a command in a sentence is never broken over lines', () => {
  const command = `\`quorate accept --ssh ${'x'.repeat(30)} --cluster main\``;
  expect(wrap(`If this was meant, run ${command}. Then go on.`, '', '', 40).split('\n')).toEqual([
    'If this was meant, run',
    `${command}.`,
    'Then go on.',
  ]);
});

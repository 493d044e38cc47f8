import type { Progress } from '../../cluster/apply/progress.ts';
import type { ShowWork } from '../../cluster/scope.ts';
import { printable } from '../../core/text/printable.ts';
import { duration } from '../../core/text/words.ts';
import { isAsking, onQuestion } from '../../host/questions.ts';
import { paintFor, wrap } from './text.ts';

const TICK_MS = 1000;
const REPEAT_MS = 5000;
const CLEAR_LINE = '\r\x1b[2K';

interface ProgressDisplay {
  readonly show: (progress: Progress) => void;
  readonly end: () => void;
  readonly during: ShowWork;
  /** Says what is awaited, but only on a terminal, and only until a step begins. */
  readonly waiting: <T>(text: string, work: Promise<T>) => Promise<T>;
}

interface Work {
  /** As in "[3/13]". Work that is no step of a plan has none. */
  readonly number?: string;
  readonly text: string;
  readonly usualMs?: number | undefined;
  readonly startedMs: number;
  readonly timer: NodeJS.Timeout;
  /** What it last said that it waits for. */
  doing?: string;
  /** When a log gets its next line. */
  dueMs: number;
}

/** On a terminal the line of the work under way is rewritten; a log gets a line now and then. */
export function showProgress(stream: NodeJS.WriteStream): ProgressDisplay {
  const paint = paintFor(stream);
  const isLive = stream.isTTY && process.env['TERM'] !== 'dumb';
  let work: Work | undefined;
  let isDrawn = false;
  function clear(): void {
    if (isDrawn) stream.write(CLEAR_LINE);
    isDrawn = false;
  }
  onQuestion(clear);

  /** The words give way, so that the times are always seen. */
  function rewrite(words: string, times = ''): void {
    const room = Math.max(0, (stream.columns || 80) - 1 - times.length);
    if (isAsking()) return;
    stream.write(CLEAR_LINE + printable(words).slice(0, room) + times);
    isDrawn = true;
  }

  // A timer calls this too, since one long call to etcd or to a host reports nothing.
  function tell(): void {
    if (!work) return;
    const { number, text, usualMs, startedMs, doing } = work;
    const nowMs = performance.now();
    if (nowMs - startedMs < TICK_MS) return;
    const usual = usualMs === undefined ? '' : `, usually up to ${duration(usualMs)}`;
    const times = ` (${duration(Math.floor((nowMs - startedMs) / 1000) * 1000)} so far${usual})`;
    if (isLive) return rewrite([number, doing ?? text].filter(Boolean).join(' '), times);
    if (nowMs < work.dueMs) return;
    work.dueMs = nowMs + REPEAT_MS;
    stream.write(`${wrap((doing ?? (number ? 'still at it' : text)) + times, '      ')}\n`);
  }

  function begin(what: Pick<Work, 'number' | 'text' | 'usualMs'>): void {
    clearInterval(work?.timer);
    const startedMs = performance.now();
    const timer = setInterval(tell, TICK_MS).unref();
    work = { ...what, startedMs, timer, dueMs: startedMs + REPEAT_MS };
  }

  function finish(verdict: string): void {
    if (!work) return;
    const { number, text, timer } = work;
    clearInterval(timer);
    work = undefined;
    clear();
    if (isLive && number) stream.write(`${number} ${printable(text)} ${verdict}\n`);
  }

  function report(doing: string): void {
    if (!work) return;
    // The first reason for a wait is worth a line sooner than its repeats are.
    if (work.number && work.doing === undefined)
      work.dueMs = Math.min(work.dueMs, work.startedMs + TICK_MS);
    work.doing = doing;
    tell();
  }

  return {
    show(progress) {
      if (progress.kind === 'waiting') return report(progress.text);
      if (progress.kind === 'step-done')
        return finish(paint('green', `done in ${duration(progress.tookMs)}`));
      const { text, usualMs } = progress;
      const number = `[${progress.number === undefined ? 'first' : `${progress.number}/${progress.of}`}]`;
      begin({ number, text, usualMs });
      if (isLive) rewrite(`${number} ${text}`);
      else stream.write(`${wrap(`${number} ${text}`, '      ', '')}\n`);
    },
    end: () => finish(paint('red', 'stopped')),
    async during(text, run) {
      if (work && !work.number) report(text);
      if (work) return run(report);
      begin({ text });
      return run(report).finally(() => finish(''));
    },
    waiting(text, awaited) {
      if (!isLive || work) return awaited;
      begin({ text });
      return awaited.finally(() => {
        if (work?.text === text) finish('');
      });
    },
  };
}

// Settings sit under layers of quoting: a word, in a script, in a YAML scalar, in a file. Each
// layer's decoded text remembers where it came from, so an edit can be carried back to the bytes.

/** Stands for text that the files do not settle. No argument or variable can hold it. */
export const UNKNOWN = '\u0000';
/** Stands for a variable that the files never set. As a whole word, it is taken to be no word. */
export const UNSET = '\u0001';

/** U+FFFD is what is left of bytes that are not UTF-8. */
export const isKnown = (text: string): boolean =>
  ![UNKNOWN, UNSET, '\uFFFD'].some((mark) => text.includes(mark));

/** Writes text so that one layer decodes it unchanged; undefined where it cannot. */
export type Escape = (text: string) => string | undefined;

export const verbatim: Escape = (text) => text;

/** Allows only what needs no quotes in any syntax. */
export const bare: Escape = (text) => (/^[\w@%+=:,./[\]-]*$/.test(text) ? text : undefined);

export const doubleDollars = (text: string): string => text.replaceAll('$', () => '$$');

export interface Span {
  readonly start: number;
  readonly end: number;
}

export interface Run extends Span {
  readonly text: string;
  readonly source: Traced;
  readonly escape: Escape;
  /** The value of the variable that this span refers to. */
  readonly through?: Traced | undefined;
}

export interface Traced {
  readonly value: string;
  /** Set for a whole file, which has no runs. */
  readonly path?: string;
  readonly runs: readonly Run[];
}

export interface Splice extends Span {
  readonly path: string;
  readonly text: string;
}

/** One way to make a change, or undefined where that way is closed. */
export type Way = readonly Splice[] | undefined;

export const joined = (runs: readonly Run[]): Traced => ({
  value: runs.map((run) => run.text).join(''),
  runs,
});

export const untraced = (value: string): Traced => ({ value, runs: [] });

export function copied(source: Traced, start: number, end: number, escape = verbatim): Run {
  return { text: source.value.slice(start, end), source, start, end, escape };
}

export const sliced = (source: Traced, start: number, end = source.value.length): Traced =>
  joined([copied(source, start, end)]);

/** Decodes one layer in which each match of `pattern` stands for some other text. */
export function substituted(
  source: Traced,
  pattern: RegExp,
  escape: Escape,
  meaning: (match: RegExpMatchArray) => string | Traced,
): Traced {
  const runs: Run[] = [];
  let at = 0;
  for (const match of source.value.matchAll(pattern)) {
    const meant = meaning(match);
    const end = match.index + match[0].length;
    if (match.index > at) runs.push(copied(source, at, match.index, escape));
    const text =
      typeof meant === 'string' ? { text: meant } : { text: meant.value, through: meant };
    runs.push({ source, start: match.index, end, escape, ...text });
    at = end;
  }
  if (at < source.value.length || at === 0) {
    runs.push(copied(source, at, source.value.length, escape));
  }
  return joined(runs);
}

interface Place extends Span {
  readonly path: string;
  readonly file: string;
  readonly escape: Escape;
}

/** The span of a file behind a span of decoded text. An empty span clings to what precedes it. */
export function locate(text: Traced, start: number, end: number): Place | undefined {
  if (text.path !== undefined) {
    return { path: text.path, file: text.value, start, end, escape: verbatim };
  }
  const last = runAt(text, end, 'before');
  const first = start === end ? last : runAt(text, start, 'after');
  if (!first || !last) return undefined;
  const { run } = first;
  if (run.through && run === last.run && (start < end || last.offset < run.text.length)) {
    return locate(run.through, first.offset, last.offset);
  }
  if (run.source !== last.run.source || run.escape !== last.run.escape) return undefined;
  const from = sourceOffset(first);
  const to = sourceOffset(last);
  const place = from === undefined || to === undefined ? undefined : locate(run.source, from, to);
  if (!place) return undefined;
  const escape: Escape = (raw) => {
    const once = run.escape(raw);
    return once === undefined ? undefined : place.escape(once);
  };
  return { ...place, escape };
}

interface InRun {
  readonly run: Run;
  readonly offset: number;
}

function runAt(text: Traced, position: number, side: 'before' | 'after'): InRun | undefined {
  let at = 0;
  for (const run of text.runs) {
    const end = at + run.text.length;
    if (side === 'before' ? position <= end : position < end) return { run, offset: position - at };
    at = end;
  }
  return undefined;
}

function sourceOffset({ run, offset }: InRun): number | undefined {
  if (offset === run.text.length) return run.end;
  if (offset === 0) return run.start;
  const isCopy = run.source.value.slice(run.start, run.end) === run.text;
  return isCopy ? run.start + offset : undefined;
}

/** Replaces a span of decoded text. `lead` goes in front of the new text, as it is. */
export function rewrite(text: Traced, start: number, end: number, next: string, lead = ''): Way {
  const place = locate(text, start, end);
  const escaped = place?.escape(next);
  if (!place || escaped === undefined) return undefined;
  return [{ path: place.path, start: place.start, end: place.end, text: lead + escaped }];
}

/** Applies splices that do not overlap. */
export function spliced(text: string, splices: readonly Splice[]): string {
  return splices
    .toSorted((a, b) => b.start - a.start)
    .reduce(
      (now, splice) => now.slice(0, splice.start) + splice.text + now.slice(splice.end),
      text,
    );
}

export const lineNumber = (text: string, offset: number): number =>
  text.slice(0, offset).split('\n').length;

/** The file in which a text begins. */
export function pathOf(text: Traced): string | undefined {
  const [first] = text.runs;
  return text.path ?? (first && pathOf(first.through ?? first.source));
}

/** As in "/etc/etcd.env, line 3". */
export function whereIs(text: Traced, offset = 0): string | undefined {
  if (text.path !== undefined) return `${text.path}, line ${lineNumber(text.value, offset)}`;
  const found = runAt(text, offset, 'after') ?? runAt(text, offset, 'before');
  return found && whereIs(found.run.source, sourceOffset(found) ?? found.run.start);
}

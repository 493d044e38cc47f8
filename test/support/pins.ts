import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';

/**
 * Fails if a line of test/surface/NAME.txt is not among `lines` any more. `QUORATE_PIN=1` adds the
 * new lines to that file, and never takes one out: that is a break, and is made by hand.
 */
export function expectPinned(name: string, lines: Iterable<string>) {
  const path = join(import.meta.dirname, '../surface', `${name}.txt`);
  const now = new Set(lines);
  const read = () => readFileSync(path, 'utf8').trimEnd().split('\n');
  if (process.env.QUORATE_PIN === '1') {
    const all = new Set([...(existsSync(path) ? read() : []), ...now]);
    writeFileSync(path, `${[...all].sort((a, b) => (a < b ? -1 : 1)).join('\n')}\n`);
  }
  const gone = read().filter((line) => !now.has(line));
  expect(gone, `users rely on what ${name}.txt lists`).toEqual([]);
}

/** Each field of a JSON value, as in "check.clusters[].name: string". */
export function fieldsOf(path: string, value: unknown): string[] {
  if (value === null || value === undefined) return [];
  if (Array.isArray(value))
    return [`${path}: array`, ...value.flatMap((item) => fieldsOf(`${path}[]`, item))];
  if (typeof value !== 'object') return [`${path}: ${typeof value}`];
  return Object.entries(value).flatMap(([key, item]) => fieldsOf(`${path}.${key}`, item));
}

/** Each metric's type and label names, from Prometheus's text format. */
export const metricsOf = (text: string): string[] =>
  text.split('\n').flatMap((line) => {
    if (line.startsWith('# TYPE ')) return line.slice('# TYPE '.length);
    const [, name, labels = ''] = /^(\w+)(?:\{(.*)\})? /.exec(line) ?? [];
    const keys = Array.from(labels.matchAll(/(\w+)="(?:[^"\\]|\\.)*"/g), ([, key]) => key);
    return name ? `${name}{${keys.sort((a, b) => a.localeCompare(b)).join()}}` : [];
  });

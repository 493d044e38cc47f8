import { expect, test } from 'vitest';
import { oldestOf } from './oldest.ts';

/** A letter for each candidate: too old, useless or good. */
async function search(letters: string) {
  let tries = 0;
  const found = await oldestOf([...letters.split('').entries()], async ([at, letter]) => {
    tries++;
    return letter === 'g' ? { at } : letter === 'o' ? 'too-old' : 'useless';
  });
  return { at: found?.at ?? -1, tries };
}

test('useless candidates hide no good one, wherever they are', async () => {
  for (let old = 0; old <= 7; old++)
    for (let useless = 0; useless < 2 ** 7; useless++) {
      const letters = Array.from({ length: 7 }, (_, at) =>
        (useless >> at) & 1 ? 'u' : at < old ? 'o' : 'g',
      ).join('');
      expect((await search(letters)).at, letters).toBe(letters.indexOf('g'));
    }
});

test('few of many are tried', async () => {
  for (const letters of ['u'.repeat(1000), 'o'.repeat(700) + 'g'.repeat(300)])
    expect((await search(letters)).tries).toBeLessThan(20);
});

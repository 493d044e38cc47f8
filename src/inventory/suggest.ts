/** The known word that `word` is most likely a slip for. */
export function suggest(word: string, known: readonly string[]): string | undefined {
  const plain = (text: string): string => text.slice(0, 40).toLowerCase().replaceAll(/[-_ ]/g, '');
  const typed = plain(word);
  const [best] = known
    .map((candidate) => ({ candidate, slips: distance(typed, plain(candidate)) }))
    .sort((a, b) => a.slips - b.slips);
  if (best && best.slips <= (typed.length > 6 ? 2 : 1)) return best.candidate;
  // As with "cacert" for "ca", or "password" for "passwordFile".
  return known.find(
    (it) => typed.startsWith(plain(it)) || (typed.length > 2 && plain(it).startsWith(typed)),
  );
}

/** Letters added, dropped, changed or swapped. */
function distance(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_, at) => at)];
  const cell = (i: number, j: number): number => rows[i]?.[j] ?? Infinity;
  for (let i = 0; i < a.length; i += 1) {
    const row = [i + 1];
    rows.push(row);
    for (let j = 0; j < b.length; j += 1) {
      const swapped = a[i] === b[j - 1] && a[i - 1] === b[j] ? cell(i - 1, j - 1) + 1 : Infinity;
      const changed = cell(i, j) + Number(a[i] !== b[j]);
      row.push(Math.min(swapped, changed, cell(i, j + 1) + 1, cell(i + 1, j) + 1));
    }
  }
  return cell(a.length, b.length);
}

/** The known word that `word` is most likely a slip for. */
export function suggest(word: string, known: readonly string[]): string | undefined {
  const plain = (text: string): string => text.slice(0, 40).toLowerCase().replaceAll(/[-_ ]/g, '');
  const typed = plain(word);
  const [best] = known
    .map((candidate) => ({ candidate, slips: distance(typed, plain(candidate)) }))
    .sort((a, b) => a.slips - b.slips);
  if (best && best.slips <= (typed.length > 3 ? 2 : 1)) return best.candidate;
  // As with "cacert" for "ca", or "password" for "passwordFile".
  return known.find(
    (it) => typed.startsWith(plain(it)) || (typed.length > 2 && plain(it).startsWith(typed)),
  );
}

/** Levenshtein's. */
function distance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, at) => at);
  for (let i = 0; i < a.length; i += 1) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j += 1) {
      const replaced = (row[j] ?? 0) + Number(a[i] !== b[j]);
      next.push(Math.min(replaced, (row[j + 1] ?? 0) + 1, (next[j] ?? 0) + 1));
    }
    row = next;
  }
  return row[b.length] ?? 0;
}

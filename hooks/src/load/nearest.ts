/** The candidate that a word is most likely a misspelling of, however far off. */
export function nearest(word: string, candidates: readonly string[]): string | undefined {
  return candidates.toSorted((a, b) => editDistance(word, a) - editDistance(word, b))[0];
}

/** Insertions, deletions and replacements between two words, whatever their case. */
export function editDistance(from: string, to: string): number {
  const [a, b] = [from.slice(0, 100).toLowerCase(), to.slice(0, 100).toLowerCase()];
  let above = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 0; i < a.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < b.length; j++) {
      row.push(Math.min((row[j] ?? 0) + 1, (above[j + 1] ?? 0) + 1, (above[j] ?? 0) + Number(a[i] !== b[j])));
    }
    above = row;
  }
  return above[b.length] ?? 0;
}

import { printJson } from './render/text.ts';

/** The worst comes first, and stands for a run over several clusters. */
const EXIT_CODES = {
  interrupted: 4,
  stopped: 4,
  error: 3,
  refused: 2,
  done: 0,
  planned: 0,
  'nothing-to-do': 0,
};

/** How a command that writes or deletes files, and has no plan, ended for one cluster. */
export interface Chore {
  readonly name: string;
  readonly outcome: keyof typeof EXIT_CODES;
  readonly changed: boolean;
  readonly reason?: string | undefined;
  readonly next?: string | undefined;
}

const hasChanged = (chores: readonly Chore[]): boolean => chores.some(({ changed }) => changed);

export function exitCodeOfChores(chores: readonly Chore[]): number {
  const code = Math.max(...chores.map(({ outcome }) => EXIT_CODES[outcome]));
  // 3 promises that nothing was changed.
  return code === 3 && hasChanged(chores) ? 4 : code;
}

export function printChoresAsJson(clusters: readonly Chore[]): void {
  const [worst] = Object.keys(EXIT_CODES).flatMap((one) =>
    clusters.filter(({ outcome }) => outcome === one),
  );
  const changed = hasChanged(clusters);
  printJson({
    schemaVersion: 1,
    outcome: worst?.outcome,
    changed,
    reason: worst?.reason,
    clusters,
  });
}

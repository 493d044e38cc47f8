import type { Place } from '../backup/places/store.ts';
import { backUp, type BackupOptions, type Save } from '../cluster/upkeep/back-up.ts';
import type { Clusters } from './course/change.ts';
import { observeBriefly } from './course/observe.ts';
import { inTurn, type Caller, type Outcome } from './outcome.ts';

export interface SaveRequest extends BackupOptions {
  readonly place: Place;
}

export type SaveResult = Outcome & Omit<Save, keyof Outcome>;

export const saveAll = (
  session: Clusters,
  options: SaveRequest,
  { stoppable, progress }: Caller,
): AsyncGenerator<SaveResult> =>
  inTurn(
    session.observers.map((observer) => ({ observer })),
    async ({ observer }) => {
      // Only their data tells apart members that have diverged.
      const now = await observeBriefly(session, observer, 60_000, true);
      return stoppable((signal = new AbortController().signal) =>
        backUp(now, { observer, place: options.place, options, signal, progress }),
      );
    },
  );

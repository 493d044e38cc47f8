import { messageOf } from '../core/model/input-error.ts';
import type { LockResult } from '../host/host.ts';
import { ifAllowed } from '../layout/shell.ts';
import { statePaths } from '../observe/journal.ts';
import type { Post } from '../observe/post.ts';

export type LockTrouble =
  | { readonly kind: 'taken'; readonly host: string; readonly holder: string }
  | { readonly kind: 'failed'; readonly reason: string };

/** The locks of a cluster's reachable hosts. Each is held by a shell that ends when this run does. */
export class Locks {
  readonly #posts: readonly Post[];
  readonly #holder: string;
  readonly #held = new Map<Post, Extract<LockResult, { kind: 'held' }>>();

  constructor(posts: readonly Post[], holder: string) {
    // Two runs that lock in one order cannot each end up with half.
    this.#posts = posts.toSorted((a, b) => (a.name < b.name ? -1 : 1));
    this.#holder = holder;
  }

  /** Also takes again any lock that went with a dropped connection. */
  async take(): Promise<LockTrouble | undefined> {
    let failure: string | undefined;
    for (const post of this.#posts) {
      const { seat, facts } = post.reached ?? {};
      if (!seat || !facts || this.#held.get(post)?.isHeld()) continue;
      try {
        const lock = await seat.host.lock(statePaths(facts.stateDir).lock, this.#holder);
        if (lock.kind === 'held') this.#held.set(post, lock);
        // Members that share a machine may share its state folder too.
        else if (lock.holder !== this.#holder)
          return { kind: 'taken', host: post.name, holder: lock.holder };
      } catch (error) {
        failure ??= messageOf(error);
      }
    }
    const holdsOne = [...this.#held.values()].some((lock) => lock.isHeld());
    return failure !== undefined && !holdsOne ? { kind: 'failed', reason: failure } : undefined;
  }

  async release(): Promise<void> {
    await Promise.allSettled([...this.#held.values()].map((lock) => lock.release()));
    this.#held.clear();
  }
}

/** Who is changing the cluster, found without taking anything. */
export async function findHolder(
  posts: readonly Post[],
): Promise<{ host: string; holder: string } | undefined> {
  const found = await Promise.all(
    posts.map(async ({ name, reached }) => {
      const holder =
        reached &&
        (await ifAllowed(reached.seat.host.lockHolder(statePaths(reached.facts.stateDir).lock)));
      return holder === undefined ? undefined : { host: name, holder };
    }),
  );
  return found.find(Boolean);
}

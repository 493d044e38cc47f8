// The faults that lose or corrupt data, from etcd's changelogs up to 3.7.1.
import { releaseOf } from './flag-versions.ts';

interface ReleaseFault {
  readonly what: string;
  /** etcd's own pull request, and the first patch release with it, by minor version. */
  readonly fixes: Readonly<Record<number, { readonly patch: number; readonly pull: number }>>;
  /** It takes a rare coincidence, and etcd still recommends such releases for production. */
  readonly isRare?: boolean;
  readonly onlyAlone?: boolean;
}

const FAULTS: readonly ReleaseFault[] = [
  { what: 'defragmenting can corrupt the database', fixes: { 4: { patch: 4, pull: 11613 } } },
  {
    what: 'a restart after a change to authentication can corrupt the data',
    fixes: { 4: { patch: 8, pull: 11652 } },
  },
  {
    what: 'a member that is killed under load can lose committed writes',
    fixes: { 5: { patch: 3, pull: 13908 } },
  },
  {
    what: 'a cluster of one can lose an acknowledged write in a crash',
    fixes: { 4: { patch: 21, pull: 14423 }, 5: { patch: 5, pull: 14424 } },
    onlyAlone: true,
  },
  {
    what: "a crash while defragmenting can leave a member's revision wrong",
    fixes: { 5: { patch: 6, pull: 14733 } },
  },
  {
    what: 'a crash while compacting can make the revision go back',
    fixes: { 4: { patch: 32, pull: 17864 }, 5: { patch: 14, pull: 17865 } },
    isRare: true,
  },
  {
    what: 'a transaction that fails part-way can be applied in part',
    fixes: { 5: { patch: 17, pull: 18799 } },
    isRare: true,
  },
  {
    what: 'defragmenting a member that is being sent a snapshot can corrupt it',
    fixes: {
      4: { patch: 38, pull: 20659 },
      5: { patch: 23, pull: 20653 },
      6: { patch: 5, pull: 20650 },
    },
    isRare: true,
  },
];

interface KnownFault {
  readonly detail: string;
  readonly isRare: boolean;
}

export function faultsOfRelease(version: string, voters: number): KnownFault[] {
  const [minor = 0, patch = 0] = releaseOf(version) ?? [];
  return FAULTS.flatMap(({ what, fixes: { [minor]: fix }, isRare = false, onlyAlone }) =>
    fix && patch < fix.patch && (!onlyAlone || voters === 1)
      ? { detail: `${what}; 3.${minor}.${fix.patch} fixes that (etcd #${fix.pull})`, isRare }
      : [],
  );
}

/** The first release of the same minor version that has none of them. */
export function firstSoundRelease(version: string): string {
  const [minor = 0] = releaseOf(version) ?? [];
  return `3.${minor}.${Math.max(...FAULTS.map(({ fixes }) => fixes[minor]?.patch ?? 0))}`;
}

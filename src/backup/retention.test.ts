import fc from 'fast-check';
import { expect, test } from 'vitest';
import { InputError } from '../core/model/input-error.ts';
import { newBackupName } from './names.ts';
import { planRetention } from './retention.ts';

const HOUR = 3_600_000;

function backup(hour, { ids = [1, 2, 3], ...facts } = {}) {
  const members = ids.map((id) => ({ id: BigInt(id) }));
  const sidecar = {
    cluster: 'main',
    clusterId: 7n,
    revision: 100 + hour,
    keyCount: 50,
    members,
    ...facts,
  };
  const savedAtMs = hour * HOUR;
  return {
    kind: 'described',
    name: newBackupName(sidecar.cluster, savedAtMs, false),
    savedAtMs,
    sidecar,
  };
}

const removedHours = (backups, policy, nowHour = 10) =>
  planRetention(backups, { cluster: 'main', ...policy }, nowHour * HOUR).remove.map(
    ({ savedAtMs }) => savedAtMs / HOUR,
  );

const five = [1, 2, 3, 4, 5].map((hour) => backup(hour));

test.for([
  [{}, []],
  [{ keepCount: 2 }, [1, 2, 3]],
  [{ maxAgeMs: 7 * HOUR }, [1, 2]],
  [{ keepCount: 4, maxAgeMs: 7 * HOUR }, [1, 2]],
  [{ keepCount: 1, maxAgeMs: 7 * HOUR }, [1, 2, 3, 4]],
  [{ maxAgeMs: 1 }, [1, 2, 3, 4]],
])('%o removes %o', ([policy, hours]) => {
  expect(removedHours(five, policy)).toEqual(hours);
});

test.for([{ keepCount: 0 }, { keepCount: NaN }, { maxAgeMs: -1 }])('%o is refused', (policy) => {
  expect(() => removedHours(five, policy)).toThrow(InputError);
});

test('what is not ours is neither removed nor counted', () => {
  const others = [0, 6].flatMap((hour) => [
    backup(hour, { cluster: 'events' }),
    { ...backup(hour), name: `before-upgrade-${hour}.db` },
    ...['foreign', 'damaged', 'future', 'unreadable'].map((kind) => ({ ...backup(hour), kind })),
  ]);
  expect(removedHours([...others, ...five], { keepCount: 2 })).toEqual([1, 2, 3]);
});

test('backups dated ahead do not use up the count', () => {
  expect(removedHours([...five, backup(90), backup(91)], { keepCount: 2 })).toEqual([1, 2, 3]);
});

test('members replaced one at a time are one history', () => {
  const rolling = [1, 2, 3, 4, 5].map((n) => backup(n, { ids: [n, n + 1, n + 2] }));
  expect(removedHours(rolling, { keepCount: 1 })).toEqual([1, 2, 3, 4]);
});

test('a replacement that only the daemon saw is a break, whoever saved the next backup', () => {
  const replacedAt = new Date(2.5 * HOUR).toISOString();
  const backups = [...five.slice(0, 4), backup(5, { replacedAt })];
  expect(removedHours(backups, { keepCount: 1 })).toEqual([1, 4]);
});

test('says why it spares a backup', () => {
  const wiped = [6, 7, 8].map((hour) => backup(hour, { revision: hour }));
  const plan = planRetention([...five, ...wiped], { cluster: 'main', keepCount: 1 }, 10 * HOUR);
  expect(plan.spared.map(({ reason }) => reason)).toEqual([
    'it is the last backup before the revision went back from 105 to 6',
    'it is the first backup after the revision went back from 105 to 6',
  ]);
});

// Each differs from the real history in one way only, and only at first where that can be so.
const IMPOSTORS = {
  otherId: (good, age) => ({ clusterId: 8n, revision: good + age }),
  overtakesRevision: (good, age) => ({ revision: age === 0 ? good - 1 : good + age }),
  noSharedMember: (good, age) => ({ ids: [4, 5, 6], revision: good + age }),
  wipedFounder: (good, age) => ({ ids: [1], revision: good + age }),
  emptyAtFirst: (good, age) => ({ keyCount: age, revision: good + age }),
};

test('no run of foreign backups, pruned after each, pushes out the last good one', () => {
  const policies = fc.record(
    { keepCount: fc.integer({ min: 1, max: 4 }), maxAgeMs: fc.integer({ min: 1, max: 9 * HOUR }) },
    { requiredKeys: ['keepCount'] },
  );
  const spells = fc.record({
    impostor: fc.constantFrom(...Object.keys(IMPOSTORS)),
    goodSaves: fc.nat(4),
    badSaves: fc.integer({ min: 1, max: 25 }),
  });
  const property = fc.property(
    policies,
    fc.array(spells, { minLength: 1, maxLength: 4 }),
    (limits, story) => {
      let kept = [];
      let hour = 0;
      let lastGood;
      const save = (facts, good) => {
        const saved = backup(++hour, facts);
        if (good) lastGood = saved;
        kept.push(saved);
        const { remove } = planRetention(kept, { cluster: 'main', ...limits }, hour * HOUR);
        kept = kept.filter((it) => !remove.includes(it));
        expect(kept.includes(lastGood) && kept.includes(saved)).toBe(true);
        // Sparing everything would be safe too, and useless.
        expect(kept.length).toBeLessThanOrEqual(limits.keepCount + 4 * story.length);
      };
      save({}, true);
      for (const { impostor, goodSaves, badSaves } of story) {
        for (let n = 0; n < goodSaves; n++) save({}, true);
        for (let age = 0; age < badSaves; age++) {
          save(IMPOSTORS[impostor](lastGood.sidecar.revision, age), false);
        }
      }
    },
  );
  fc.assert(property, { seed: 6, numRuns: 400 });
});

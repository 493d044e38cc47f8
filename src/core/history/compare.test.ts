import { describe, expect, test } from 'vitest';
import { memberOf, puts, Scene } from '../testdata/scene.ts';
import { compare, hashesAgree } from './compare.ts';
import { copiesOf } from './copy.ts';

function relation(scene: Scene) {
  const [a, b] = copiesOf(scene.observe());
  expect(compare(b!, a!).kind).toBe(compare(a!, b!).kind);
  return compare(a!, b!);
}

describe('two hosts that each hold the only member, under one ID', () => {
  const BOTH = 'cp1 cp2';
  const twins = () =>
    new Scene(2).set(BOTH, { memberId: memberOf(1).id, lists: [memberOf(1)], log: ['bootstrap'] });

  test('differ before any write, running or stopped', () => {
    expect(relation(twins())).toMatchObject({
      kind: 'different',
      evidence: { detail: expect.stringContaining('cp1 and cp2 both claim to be') },
    });
    expect(relation(twins().stop('cp2')).kind).toBe('different');
    expect(relation(twins().stop(BOTH)).kind).toBe('different');
  });

  test('differ while both serve, though one began as a copy of the other', () => {
    expect(relation(twins().write(BOTH, puts('real', 5))).kind).toBe('different');
  });

  test('are the same where one is a stopped copy of the other', () => {
    const copied = twins().write(BOTH, puts('real', 5)).stop('cp2').write('cp1', puts('new', 5));
    expect(relation(copied).kind).toBe('same');
  });

  test('do not differ where they are one folder, reached twice', () => {
    expect(relation(twins().set('cp2', { facts: { machine: 'cp1' } })).kind).not.toBe('different');
  });
});

describe('a majority that was founded again under the old IDs, and has no write yet', () => {
  const refounded = () => new Scene().set('cp1 cp2', { log: ['bootstrap', 'publish again'] });
  const cutOff = { misses: ['cp1', 'cp2'] };
  const toLeader = (scene: Scene) => {
    const [leader, , survivor] = copiesOf(scene.observe());
    return compare(leader!, survivor!);
  };

  test('differs from a survivor that is cut off, with no disk in sight', () => {
    expect(toLeader(refounded().set('cp3', cutOff).endpointsAlone())).toMatchObject({
      evidence: { detail: 'cp3 has committed up to index 22, and the leader cp1 only to 2' },
    });
  });

  test('differs from a survivor that follows it, though their hashes agree at revision 1', () => {
    const seen = refounded().observe();
    for (const host of seen.hosts) host.fingerprints = undefined;
    const [leader, , survivor] = copiesOf(seen);
    expect(survivor!.serving && hashesAgree(leader!, survivor!)).toBe(true);
    expect(compare(leader!, survivor!).kind).toBe('different');
  });

  test('differs from a stopped survivor whose log no longer goes back that far', () => {
    expect(toLeader(refounded().stop('cp3').set('cp3', { compacted: 15 })).kind).toBe('different');
  });

  test('is not mistaken for a member that was only read later than the leader', () => {
    const later = () => new Scene().write('cp3', puts('since', 2));
    expect(toLeader(later().stop('cp3')).kind).toBe('same');
    const electing = later().set('cp3', { ...cutOff, compacted: 24, answer: { term: 3 } });
    expect(toLeader(electing.endpointsAlone()).kind).toBe('unproven');
  });
});

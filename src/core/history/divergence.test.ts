import { expect, test } from 'vitest';
import { puts, Scene } from '../testdata/scene.ts';
import { allHashAlike, divergenceIn, gapAfter, wasSeenIn } from './divergence.ts';

const log = ['bootstrap', 'publish', ...puts('own', 20)];
const sides = divergenceIn(new Scene().set('cp3', { log }).observe());
const gapIn = (scene: Scene) => gapAfter([sides], scene.observe())?.what;

test('a divergence is over only when every member hashes alike', () => {
  expect(divergenceIn(new Scene().observe())).toBeUndefined();
  expect(allHashAlike(new Scene().observe())).toBe(true);
  expect(allHashAlike(new Scene().set('cp3', { log }).observe())).toBe(false);
  expect(allHashAlike(new Scene().powerOff('cp3').observe())).toBe(false);
});

test('a side that cannot be hashed is a gap, for as long as it is a member', () => {
  expect(gapIn(new Scene().powerOff('cp3'))).toMatch(/cp1 and cp3 held different data/);
  expect(gapIn(new Scene().remove('cp3', 'cp1 cp2').powerOff('cp3'))).toBeUndefined();
  expect(gapIn(new Scene())).toBeUndefined();
});

test('it is known by endpoints alone, and is not that of a cluster with the same IDs elsewhere', () => {
  expect(wasSeenIn(sides, new Scene().endpointsAlone().observe())).toBe(true);
  const twin = new Scene();
  for (const { name, facts } of twin.machines) facts.hostname = `staging-${name}`;
  expect(wasSeenIn(sides, twin.observe())).toBe(false);
});

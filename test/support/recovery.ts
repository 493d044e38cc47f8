import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import type { Lab } from '../../src/lab/lab.ts';
import { quorate } from './lab.ts';

/** A member that was started without a quorum never answers, and each look waits this long for it. */
export const SILENT = ['--timeout', '3s'];

export const argsFor = (lab: Lab, words: string[]) => [
  ...words,
  '--config',
  lab.config,
  '--json',
  ...(words.includes('--timeout') ? [] : ['--timeout', '10s']),
];

/** Runs a changing command, expects this exit code, and gives what it says of the one cluster. */
export async function change(lab: Lab, code: number, ...words: string[]) {
  const result = await quorate(argsFor(lab, words));
  expect(result.code, `${result.stderr}\n${result.stdout.slice(0, 600)}`).toBe(code);
  const [cluster] = result.json().clusters;
  return { ...cluster, kinds: (cluster.steps ?? []).map(({ step }) => step.kind), ...result };
}

/** As etcdctl sees it: these voters make one cluster, hold the same keys, and take a write. */
export async function expectOneCluster(lab: Lab, names: string[]) {
  const ids = new Set<string>();
  const contents = new Set<string>();
  for (const on of names) {
    const members = await lab.members(on);
    expect(members.map(({ name, learner, peerUrls }) => [name, learner, peerUrls])).toEqual(
      names.map((name) => [name, false, [lab.host(name).peerUrl]]),
    );
    ids.add((await lab.status(on)).clusterId);
    contents.add(await lab.etcdctl(['get', '', '--prefix'], { on }));
    expect(readFileSync(lab.host(on).config, 'utf8')).not.toMatch(/FORCE/);
    expect(readdirSync(lab.host(on).dataDir)).toEqual(['member']);
  }
  expect([ids.size, contents.size]).toEqual([1, 1]);
  await lab.etcdctl(['put', '/proof', 'of life'], { on: names });
  return [...ids][0];
}

export async function expectEveryKey(lab: Lab, names: string[]) {
  expect(await lab.missingKeys()).toEqual(Object.fromEntries(names.map((name) => [name, []])));
  expect(await keysUnder(lab, '/stray/', names)).toEqual([]);
  return expectOneCluster(lab, names);
}

export const keysUnder = async (lab: Lab, prefix: string, on?: string | string[]) =>
  (await lab.etcdctl(['get', prefix, '--prefix', '--keys-only'], { on }))
    .split('\n')
    .filter(Boolean);

export const setAsideOn = (lab: Lab, name: string) =>
  readdirSync(lab.host(name).folder)
    .filter((entry) => entry.startsWith('data.quorate-aside-'))
    .map((entry) => join(lab.host(name).folder, entry));

export const pidsOf = (lab: Lab) => lab.hosts.map((host) => host.pid());

export const ALL = ['cp1', 'cp2', 'cp3'];

import { expect, test } from 'vitest';
import { Operator } from '../advice/follow.ts';
import { withScenario } from '../support/lab.ts';

test('each command that a dry run suggests is a dry run', async () => {
  const operator = new Operator(await withScenario('spliced'));
  const suggested = async (words: string) => {
    const result = JSON.parse((await operator.run(`${words} --dry-run --json`)).stdout);
    const next: string = (result.clusters[0] ?? result.error).next;
    const commands = Array.from(next.matchAll(/`quorate (.*?)`/g), ([, line]) => line);
    expect(commands, next).not.toEqual([]);
    for (const line of commands) expect(line).toMatch(/ --dry-run( |$)/);
    return commands;
  };
  // It fails before there is a plan to refuse.
  await suggested('member leave');
  const [keep] = await suggested('recover');
  expect(keep).toContain('--keep');
  expect(JSON.parse((await operator.run(`${keep} --yes --json`)).stdout).outcome).toBe('planned');
});

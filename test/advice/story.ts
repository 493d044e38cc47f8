import { messageOf } from '../../src/core/model/input-error.ts';
import { Lab } from '../../src/lab/lab.ts';
import { caughtUp } from '../../src/lab/scenarios/steps.ts';
import { Dice } from '../chaos/dice.ts';
import { copyFiles } from './damage.ts';
import { announced, DAMAGED, FAULTS, olderCopyOf } from './faults.ts';
import type { Fault, Stage } from './faults.ts';
import { Operator } from './follow.ts';
import type { Ending } from './follow.ts';
import { keysOnNoDisk, whyNotWhole } from './judge.ts';

export const CONFIGS = ['self-only', 'full', 'strict'] as const;

/** A healthy lab has the full list. */
export function configure(lab: Lab, config: (typeof CONFIGS)[number]): void {
  for (const host of config === 'full' ? [] : lab.hosts) {
    const state = config === 'strict' ? 'existing' : 'new';
    host.setConfig({
      'initial-cluster': `${host.name}=${host.peerUrl}`,
      'initial-cluster-state': state,
    });
  }
}

/** What `check` may stop at once no sound copy has every write. */
const CAUSES = [
  'member-data-corrupt',
  'member-data-lost',
  'history-replaced',
  'split-brain',
  'data-diverged',
];

/** One seed's cluster and faults, with the advice followed to its end. Says how it ended. */
export async function playStory(seed: number): Promise<string> {
  const dice = new Dice(String(seed));
  const size = dice.pick([1, 2, 3, 3, 5]);
  const config = dice.pick(CONFIGS);
  const settings = dice.pick([true, false]) ? { 'snapshot-count': '25' } : undefined;
  const lab = await Lab.up({ size, settings, tls: dice.below(5) === 0, endsWithProcess: true });
  const told = [`${size} members, ${config}${settings ? ', with raft snapshots' : ''}`];
  try {
    const operator = new Operator(lab);
    await caughtUp(lab);
    for (const { name, dataDir } of lab.hosts) copyFiles(dataDir, olderCopyOf(lab, name));
    await lab.write(60);
    await caughtUp(lab);
    configure(lab, config);
    const struck = drawFaults(lab, dice);
    // When every disk goes back, only an earlier look can tell.
    if (struck.filter(({ fault }) => fault.harms).length === size) await operator.check();
    for (const { fault, stage } of struck) {
      const detail = await fault.strike(stage);
      told.push(`${stage.name} ${fault.name}${detail ? `: ${detail}` : ''}`);
    }
    await announced(lab);
    return `${told.join('; ')} => ${await judge(lab, operator, struck)}`;
  } catch (error) {
    throw new Error(`seed ${seed}, ${told.join('; ')}: ${messageOf(error)}`, { cause: error });
  } finally {
    await lab.down();
  }
}

type Struck = { fault: Fault; stage: Stage };

/** One for a cluster of one, else two on different hosts. Two in five are damage to a file. */
function drawFaults(lab: Lab, dice: Dice): Struck[] {
  const names = lab.hosts.map(({ name }) => name);
  const first = dice.pick(names);
  const second = names.length > 1 ? [dice.pick(names.filter((name) => name !== first))] : [];
  return [first, ...second].map((name, at) => {
    const possible = FAULTS.filter(
      ({ needsQuorum }) => !needsQuorum || (at === 0 && names.length > 2),
    );
    return { fault: dice.below(5) < 2 ? DAMAGED : dice.pick(possible), stage: { lab, dice, name } };
  });
}

async function judge(lab: Lab, operator: Operator, struck: readonly Struck[]): Promise<string> {
  const hasSoundCopy = (): boolean =>
    struck.filter(
      ({ fault, stage }) =>
        fault.harms || (fault.isInMemory && /"level":"fatal"/.test(lab.host(stage.name).readLog())),
    ).length < lab.hosts.length;
  const onNoDisk = struck.some(({ fault }) => fault.harms) ? keysOnNoDisk(lab) : [];
  const endings: Ending[] = [];
  const follow = async () => {
    endings.push(await operator.follow());
    return endings.at(-1)!;
  };

  let ending = await follow();
  const needingPerson = struck.filter(({ fault }) => fault.undo);
  if (needingPerson.length > 0 && ending.code !== 0) {
    const unnamed = needingPerson.find(({ stage }) => !operator.transcript.includes(stage.name));
    if (unnamed) operator.fail(`${unnamed.stage.name} was never named`);
    for (const { fault, stage } of needingPerson) await fault.undo!(stage);
    ending = await follow();
  }
  const unharmed = lab.hosts.find(({ name }) => !struck.some(({ stage }) => stage.name === name));
  if (unharmed && ending.left.includes('split-brain') && (await hasRivalWithKeys(lab, struck))) {
    if (!/with\s+--keep\s+for\s+each/.test(ending.report))
      operator.fail('it did not say what to decide');
    const { code } = await operator.run(`recover --keep ${unharmed.name} --yes`);
    if (code > 1) operator.fail(`keeping ${unharmed.name} ended with exit ${code}`);
    ending = await follow();
  }
  const pasted = endings
    .map(({ commands }) => commands.join(', ') || 'nothing')
    .join('; a person; ');

  // One damaged file leaves each host its database or its whole log. A start may have buried both.
  const isSalvageable =
    struck.every(({ fault }) => !fault.harms || fault === DAMAGED) &&
    ending.left.includes('no-quorum');
  if (
    !hasSoundCopy() &&
    !isSalvageable &&
    ending.code === 2 &&
    ending.left.some((code) => CAUSES.includes(code))
  )
    return `${pasted}; stopped at ${ending.left.join(', ')}`;
  if (ending.code > 1)
    operator.fail(
      `it stopped at ${ending.left.join(', ')}, though a sound copy, or a base and a log, is left`,
    );
  const why = await whyNotWhole(lab, undefined, hasSoundCopy() ? [] : onNoDisk);
  if (why) operator.fail(`there is no more advice, but ${why}`);
  return `${pasted}; whole`;
}

/** A member that lost only its log can found a cluster on its old database. Only a person knows who wrote to it. */
async function hasRivalWithKeys(lab: Lab, struck: readonly Struck[]): Promise<boolean> {
  const alone = struck.map(async ({ stage: { name } }) => {
    const [members, key] = await Promise.all([
      lab.members(name),
      lab.etcdctl(['get', lab.recordedKeys()[0]!], { on: name }),
    ]);
    return members.length === 1 && key !== '';
  });
  return (await Promise.allSettled(alone)).some((one) => one.status === 'fulfilled' && one.value);
}

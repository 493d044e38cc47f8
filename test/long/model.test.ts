import { describe, expect, test } from 'vitest';
import { etcdFolder } from '../../src/lab/binaries.ts';
import { Lab } from '../../src/lab/lab.ts';
import { isMajority, votersOf } from '../sim/etcd/log.ts';
import type { Machine } from '../sim/etcd/machine.ts';
import { Random } from '../sim/random.ts';
import { Twins } from '../sim/twins.ts';

const SEEDS = Number(process.env.MODEL_SEEDS ?? 1);
const STEPS = 16;

async function withTwins(seed: number, size: number, etcd: string, use: (twins: Twins) => unknown) {
  // Patient followers, so that a busy machine seldom causes an election.
  const settings = { 'election-timeout': '2500' };
  const lab = await Lab.up({ size, etcd, settings, tls: false, keys: 2, endsWithProcess: true });
  try {
    const twins = new Twins(lab, new Random(seed));
    await twins.agree('begin');
    await use(twins);
    if (process.env.MODEL_SEEDS) console.log(twins.story.join('\n'));
  } finally {
    await lab.down();
  }
}

const membersOf = ({ model }: Twins) => model.head.members.map((m) => model.at(m.peerUrls)!);

/** One thing that an operator or a fault might do, short of ending the quorum. */
async function doSomething(twins: Twins) {
  const { model } = twins;
  const { random } = model;
  const members = membersOf(twins);
  const voters = votersOf(model.head);
  const up = voters.filter((voter) => model.serves(voter)).length;
  const machine = random.pick(members)!;
  const member = model.head.members.find(({ peerUrls }) => model.at(peerUrls) === machine)!;
  const isSpare = member.learner || !model.serves(member) || isMajority(up - 1, voters.length);
  const restart = (one: Machine) => twins.start(one, members, 'existing');

  switch (random.pick(['write', 'power', 'power', 'wipe', 'add', 'remove', 'promote', 'lead'])) {
    case 'power':
      if (!machine.node) return restart(machine);
      return isSpare && twins.stop(machine);
    case 'wipe':
      if (!isSpare) return undefined;
      await twins.wipe(machine);
      return twins.start(
        machine,
        ...random.pick([
          [members, 'existing'],
          [[machine], 'existing'],
        ]),
      );
    case 'add': {
      const host = await twins.addHost();
      return (await twins.add(host)) === 'ok' && twins.start(host, [...members, host], 'existing');
    }
    case 'remove':
      return voters.length > 2 && twins.ask('remove', machine);
    case 'promote': {
      // etcd's reason for refusing a stopped voter depends on how far it is behind.
      const newest = model.head.members.at(-1)!;
      return (
        (newest.learner || model.serves(newest)) && twins.ask('promote', model.at(newest.peerUrls)!)
      );
    }
    case 'lead':
      return (model.serves(member) || member.learner) && twins.ask('move-leader', machine);
    default:
      return twins.write();
  }
}

describe.concurrent.each(['sid', 'bookworm'] as const)("the model, beside %s's etcd", (suite) => {
  test('treats blank members, learners and late commits alike', async () => {
    await withTwins(0, 4, await etcdFolder(suite), async (twins) => {
      const members = membersOf(twins);
      const [blank, heir] = members.filter((machine) => machine !== twins.leader.machine);
      await twins.write();
      await twins.wipe(blank);
      await twins.start(blank, members, 'new');
      await twins.start(blank, [blank], 'existing');
      await twins.start(blank, [blank, heir], 'existing');
      await twins.start(blank, members, 'existing');
      await twins.ask('move-leader', heir);
      await twins.start(blank, members, 'existing');

      const [first, second] = [await twins.addHost(), await twins.addHost()];
      await twins.wipe(blank);
      await twins.start(blank, [blank], 'new');
      await twins.outwaitWindow();
      // With one of four away, this is where the versions differ.
      if ((await twins.add(first)) !== 'ok') {
        await twins.ask('remove', blank);
        await twins.add(first);
      }
      await twins.ask('remove', blank);
      await twins.add(second);
      await twins.add(heir);
      await twins.ask('promote', first);
      await twins.ask('promote', heir);
      await twins.ask('move-leader', first);
      await twins.removeLate(first);
      await twins.ask('remove', first);

      await twins.add(second);
      await twins.start(second, membersOf(twins), 'existing');
      await twins.ask('promote', second);
      await twins.add(await twins.addHost());
      expect(twins.story).toEqual(
        expect.arrayContaining([
          'start blank, all, new: has already been bootstrapped',
          'start blank, self, new: serves revision 1',
          'add: too many learner members in cluster',
          'remove: member not found',
          'promote: ok',
        ]),
      );
    });
  });

  const first = suite === 'sid' ? 1 : 1001;
  test.each(Array.from({ length: SEEDS }, (_, at) => first + at))('seed %i', async (seed) => {
    await withTwins(seed, 3 + (seed % 2), await etcdFolder(suite), async (twins) => {
      await twins.outwaitWindow();
      while (twins.story.length <= STEPS) await doSomething(twins);
    });
  });
});

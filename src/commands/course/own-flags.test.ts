import { expect, test } from 'vitest';
import { planRequest } from '../../core/plan/plan-request.ts';
import { diagnose } from '../../core/report/diagnose.ts';
import { assess } from '../../core/state/assess.ts';
import { puts, Scene } from '../../core/testdata/scene.ts';
import { render } from '../../core/text/command.ts';
import { backupSources } from '../../core/upkeep/backup-source.ts';
import { changeCluster } from './course.ts';
import { withDryNotes } from './own-flags.ts';

const log = ['bootstrap', 'publish', ...puts('own', 20)];
const diverged = assess(new Scene().set('cp3', { log }).observePods());

async function nextAfter(request, options, now = diverged) {
  const observer = { name: 'main', instances: [], reachedInstances: [] };
  const change = { observer, now, request, options: { snapshot: true, ...options } };
  return render((await changeCluster(change, {})).next);
}

test('with only pods in reach, the sides are compared by way of the hosts', async () => {
  const command = 'quorate recover --dry-run --ssh cp1';
  const { remedy } = diagnose(diverged).findings.find(({ code }) => code === 'data-diverged');
  expect(remedy.command).toBe(command);
  expect(await nextAfter({ kind: 'repair' }, {})).toContain(command);
  expect(render(backupSources(diverged).next)).toContain(command);
});

test.for([
  [{}, '--ssh cp1`'],
  [{ dryRun: true }, '--ssh cp1 --dry-run`'],
  [{ savePlan: 'plan.json' }, '--ssh cp1 --save-plan plan.json`'],
] as const)('a refusal of a run with %j gives the command with %s', async ([options, flags]) => {
  expect(await nextAfter({ kind: 'recover' }, options)).toContain(`quorate recover ${flags}`);
});

test('nor does a note of a dry run give the real change', () => {
  const request = { kind: 'remove', member: 'cp3' };
  const { plan } = planRequest(assess(new Scene().observePods()), { request, snapshot: false });
  const notesOf = (options) =>
    withDryNotes(plan, options)
      .notes.map((note) => render(note))
      .join();
  expect(notesOf({})).toContain('remove cp3 --ssh cp3`');
  expect(notesOf({ dryRun: true })).toContain('remove cp3 --ssh cp3 --dry-run`');
});

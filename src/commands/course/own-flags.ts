// A command that a run suggests is still to be done in the way that was asked.
import type { Request } from '../../core/model/request.ts';
import type { Plan } from '../../core/plan/plan.ts';
import { mapChanges, withFlags, type Text } from '../../core/text/command.ts';
import type { ChangeOptions, ClusterChange } from './change.ts';

/** For a refusal that gives the command again, amended. */
export function withOwnFlags(next: Text, { request, options }: ClusterChange): Text {
  const { snapshot, snapshotTo, identity, allowDowntime, again, trustLog, abandon } = options;
  const flags = [
    snapshotTo === undefined ? [] : [['--snapshot-to', snapshotTo]],
    identity === undefined ? [] : [['--identity', identity]],
    Object.entries({
      '--no-snapshot': !snapshot,
      '--allow-downtime': allowDowntime,
      '--again': again,
      '--trust-log': trustLog,
      '--abandon': abandon,
    }).flatMap(([flag, isSet]) => (isSet ? [[flag]] : [])),
  ].flat();
  return mapChanges(next, (given) =>
    given.request.kind === request.kind
      ? withFlags({ ...given, request: withOwnInputs(given.request, request) }, flags)
      : given,
  );
}

/** A choice of the side to keep changes nothing else that was asked. */
const withOwnInputs = (given: Request, asked: Request): Request =>
  given.kind === 'recover' && asked.kind === 'recover' && given.keep !== undefined
    ? { ...asked, ...given }
    : given;

/** Whoever asked to change nothing is given no command that would, of whatever kind. */
export function keptDry(
  prose: Text,
  { dryRun, savePlan }: Pick<ChangeOptions, 'dryRun' | 'savePlan'>,
): Text {
  const flags = [
    ...(dryRun ? [['--dry-run']] : []),
    ...(savePlan === undefined ? [] : [['--save-plan', savePlan]]),
  ];
  return mapChanges(prose, (given) => withFlags(given, flags));
}

/** For showing only. A note may give the command again; one with --yes is for a script, later. */
export const withDryNotes = (plan: Plan, { dryRun, savePlan }: ChangeOptions): Plan => ({
  ...plan,
  notes: plan.notes.map((note) =>
    mapChanges(note, (given) =>
      (dryRun || savePlan !== undefined) &&
      given.request.kind === plan.request.kind &&
      !given.flags.includes('--yes')
        ? withFlags(given, [['--dry-run']])
        : given,
    ),
  ),
});

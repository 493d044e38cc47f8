import { writeMemory } from '../cluster/memory/write.ts';
import type { Observer } from '../cluster/observe/observer.ts';
import { replacementIn } from '../core/history/memory.ts';
import { hex } from '../core/model/id.ts';
import { InputError } from '../core/model/input-error.ts';
import { toKeepASide } from '../core/plan/recovery/choose.ts';
import type { ClusterState } from '../core/state/cluster-state.ts';
import { withHosts } from '../core/state/static-pods.ts';
import { quorate, text, type Text } from '../core/text/command.ts';
import { listed } from '../core/text/words.ts';
import type { Clusters } from './course/change.ts';
import { observeBriefly } from './course/observe.ts';
import type { Outcome } from './outcome.ts';
import type { TargetOptions } from './target/target.ts';

/** Makes what now serves the data that later looks are held against. It leaves etcd alone. */
export async function accept(session: Clusters, { timeout }: TargetOptions): Promise<Outcome[]> {
  const looks = await Promise.all(
    session.observers.map(async (observer) => ({
      observer,
      now: await observeBriefly(session, observer, timeout),
    })),
  );
  const replaced = looks.filter(({ now }) => replacementIn(now));
  if (replaced.length > 1)
    throw new InputError(
      `${listed(replaced.map(({ observer }) => observer.name))} were all replaced`,
      'Say which with --cluster NAME.',
    );
  return Promise.all(looks.map(({ observer, now }) => acceptOne(observer, now)));
}

async function acceptOne(observer: Observer, now: ClusterState): Promise<Outcome> {
  const { name } = observer;
  const unchanged = (outcome: Outcome['outcome'], reason: string, next?: Text): Outcome => ({
    name,
    outcome,
    changed: false,
    reason,
    next,
  });
  if (now.histories.length > 1)
    return unchanged(
      'refused',
      'there is more than one history',
      text`Choose one with ${withHosts(toKeepASide(now), now)}.`,
    );
  if (!now.hasQuorum)
    return unchanged('refused', 'nothing is seen to serve', text`${quorate('check')} says why.`);
  const by = replacementIn(now)?.by;
  if (!by) return unchanged('nothing-to-do', 'no history has been replaced');

  const written = await writeMemory(observer, now, { ...by, chosenAtMs: by.atMs });
  const places = written.flatMap(({ host, failure }) => (failure ? [] : (host ?? 'this machine')));
  const failure = written.find((one) => one.failure)?.failure;
  if (places.length === 0)
    return unchanged(
      'error',
      `it could not be recorded: ${failure}`,
      'Set XDG_STATE_HOME to a folder that this user may write to.',
    );
  return {
    name,
    outcome: 'done',
    changed: true,
    reason: `cluster ${hex(by.clusterId)} at revision ${by.revision} is the real one from now on, as recorded on ${listed(places)}`,
    next: failure && `It could not be recorded everywhere: ${failure}.`,
  };
}

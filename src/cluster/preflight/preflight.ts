import { messageOf } from '../../core/model/input-error.ts';
import { SettingChanges } from '../../core/model/instance.ts';
import { fileSettings, strictChanges } from '../../core/model/settings.ts';
import { addressOf, isLoopback } from '../../core/model/url.ts';
import { refusal, type Plan, type Refusal } from '../../core/plan/plan.ts';
import { memberOn, type ClusterState } from '../../core/state/cluster-state.ts';
import { nextAfter } from '../../core/text/command.ts';
import { HostError } from '../../host/host.ts';
import { allowanceMs } from '../../host/network/pace.ts';
import { codesOf } from '../../host/network/tcp.ts';
import type { Instance, Network } from '../../instance/instance.ts';
import type { Observer } from '../observe/observer.ts';
import { whyEtcdCannotJoin } from './join-version.ts';
import { requireRootRole } from './root-role.ts';

const DIAL_MS = 5000;

/** The checks that take a call to a host: made before anything is stopped, and in a dry run too. */
export async function preflight(
  plan: Plan,
  now: ClusterState,
  observer: Observer,
): Promise<Refusal | undefined> {
  await requireRootRole(plan, now, observer);

  const checks = plan.steps.flatMap(({ step }, at) => {
    if (step.kind === 'stage')
      return step.founders.flatMap(({ host: from }) =>
        step.founders
          .filter(({ host }) => host !== from)
          .map(({ peerUrls }) =>
            reaches(observer.reached(from)?.network, from, peerUrls[0], false),
          ),
      );
    const instance = 'host' in step ? observer.reached(step.host) : undefined;
    if (!instance) return [];
    if (step.kind === 'configure') return [canEdit(instance, step.changes)];
    if (step.kind !== 'add-learner') return [];

    return [
      canEdit(instance, strictChanges(fileSettings(instance.facts) ?? {})),
      whyEtcdCannotJoin(instance, { plan, at }, now, observer),
      ...now.members
        .filter((state) => state.up && state !== memberOn(now, step.host))
        .flatMap(({ member, host }) => [
          reaches(instance.network, step.host, member.peerUrls[0], true),
          reaches(observer.reached(host?.name)?.network, member.name, step.peerUrls[0], false),
        ]),
    ];
  });
  return (await Promise.all(checks)).find(Boolean);
}

async function canEdit(instance: Instance, changes: SettingChanges): Promise<Refusal | undefined> {
  try {
    await instance.preview(changes);
    return undefined;
  } catch (error) {
    return refusal(messageOf(error), nextAfter(error));
  }
}

/** Where nothing listens yet, a refusal still proves that packets get through. */
async function reaches(
  from: Network | undefined,
  name: string,
  url: string | undefined,
  isListening: boolean,
): Promise<Refusal | undefined> {
  const address = url === undefined ? undefined : addressOf(url);
  if (!from || !address || isLoopback(address.host)) return undefined;
  try {
    (
      await from.dial(address.host, address.port, AbortSignal.timeout(DIAL_MS + allowanceMs(from)))
    ).destroy();
    return undefined;
  } catch (error) {
    // A host with no way to dial tells nothing either way.
    if (!(error instanceof HostError) || error.fault === 'failed') return undefined;
    if (!isListening && codesOf(error).includes('ECONNREFUSED')) return undefined;
    return refusal(
      `${name} cannot reach ${url}: ${error.message}`,
      'Open the peer port between the hosts, in both directions.',
    );
  }
}

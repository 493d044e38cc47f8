import * as z from 'zod/mini';
import {
  fileSettings,
  initialCluster,
  initialPeerUrls,
  isStrict,
  memberName,
  strictChanges,
} from '../../../model/settings.ts';
import { sameEndpoints } from '../../../model/url.ts';
import { memberOn, reachedHostOf, type ClusterState } from '../../../state/cluster-state.ts';
import { listed } from '../../../text/words.ts';
import type { Configure } from '../../action.ts';
import { first, stepKind, wait } from '../step-kind.ts';

const RefreshLists = z.object({
  kind: z.literal('refresh-lists'),
  hosts: z.array(z.string()),
  /** Each is to list only itself, and not all the members. */
  strict: z.optional(z.boolean()),
});
type RefreshLists = z.infer<typeof RefreshLists>;

/** A host that has gone out of reach is left for `harden`, rather than holding up the rest. */
function pendingEdits({ hosts, strict }: RefreshLists, now: ClusterState): Configure[] {
  const members = now.members.map(({ member }) => member);
  const urls = members.flatMap(({ peerUrls }) => peerUrls);
  return hosts.flatMap((name): Configure[] => {
    const state = memberOn(now, name);
    const host = state && reachedHostOf(state);
    const settings = host && fileSettings(host.facts);
    if (!state || !host || !settings || host.facts.supervisor.restartsOnEdit) return [];
    if (strict ? isStrict(settings) : sameEndpoints(initialPeerUrls(settings), urls)) return [];
    const self = { ...state.member, name: memberName(settings) };
    const list = initialCluster([self, ...members.filter(({ id }) => id !== self.id)]);
    const changes = strict ? strictChanges(settings) : { 'initial-cluster': list };
    return [{ kind: 'configure', host: host.name, changes }];
  });
}

export const refreshLists = stepKind(RefreshLists, {
  describe: ({ hosts, strict }) =>
    strict
      ? `harden ${listed(hosts)}, with no restart`
      : `bring initial-cluster up to date on ${listed(hosts)}, with no restart`,
  done: (step, now) => now.hasQuorum && pendingEdits(step, now).length === 0,
  next(step, now) {
    if (!now.hasQuorum) return wait('there is no quorum to take the list from');
    return first({ kind: 'configure-each', edits: pendingEdits(step, now) });
  },
  byHand: ({ strict }) => ({
    run: strict
      ? '# list only the member itself in initial-cluster, and set its state to existing'
      : '# set initial-cluster to the names and peer URLs of "etcdctl member list"',
  }),
});

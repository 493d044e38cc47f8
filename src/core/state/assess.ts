import { findHistories } from '../history/histories.ts';
import { memoize } from '../model/memoize.ts';
import type { Observation } from '../model/observation.ts';
import { byName } from '../text/natural-order.ts';
import { labelOf, type ClusterState, type MemberState } from './cluster-state.ts';
import { assessKubernetes } from './kubernetes.ts';
import { judge } from './members/condition.ts';
import { failuresTolerated } from './members/links.ts';
import { placeMembers } from './members/placement.ts';
import { skippedVersion } from './members/skipped-version.ts';

export const assess = memoize((observation: Observation): ClusterState => {
  const grouped = findHistories(observation);
  const [main] = grouped.histories;
  const placements = main ? placeMembers(main, observation) : [];
  const kubernetes = assessKubernetes(observation, placements, grouped.histories.length);
  const hasQuorum = main?.serving ?? false;
  const context = { observation, grouped, placements, kubernetes, hasQuorum };

  const members = placements
    .map((placement): MemberState => {
      const answer = placement.copy?.answer;
      const up = answer?.learner ? answer.leaderId !== undefined : (answer?.serving ?? false);
      const { member, host, copy } = placement;
      const { condition, evidence } = judge(placement, context);
      const tooNew = condition === 'down' ? skippedVersion(placement, placements) : undefined;
      return { member, host, copy, condition, evidence, up, tooNew };
    })
    .sort((a, b) => byName(labelOf(a), labelOf(b)));
  const voters = members.filter(({ member }) => !member.learner);
  const tally = { voters: voters.length, up: voters.filter(({ up }) => up).length };
  const [leader] = members
    .filter(({ member, copy }) => copy?.serving && copy.answer?.leaderId === member.id)
    .sort((a, b) => (b.copy?.answer?.term ?? 0) - (a.copy?.answer?.term ?? 0));
  const tolerates = failuresTolerated(members, tally);
  return {
    histories: grouped.histories,
    blank: grouped.blank,
    retired: grouped.retired,
    observation,
    main,
    members,
    hasQuorum,
    tally,
    tolerates,
    leader,
    kubernetes,
  };
});

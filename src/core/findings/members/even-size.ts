import { quorumOf } from '../../state/cluster-state.ts';
import { memberMissing } from './member-missing.ts';
import type { Rule } from '../rule.ts';

export const evenSize: Rule = {
  level: 'warning',
  means: 'An even number of voters survives no more failures than one fewer would.',
  withQuorate: '`quorate member add HOST` or `quorate member remove MEMBER`.',
  byHand: 'Add a member or remove one.',
  check(cluster) {
    const { voters, up } = cluster.tally;
    // With a member down, joining or missing, the size is not settled, and another finding says why.
    const isSettled =
      up === voters &&
      cluster.members.length === voters &&
      memberMissing.check(cluster).length === 0;
    if (voters === 0 || voters % 2 === 1 || !isSettled) return [];
    const detail = `${quorumOf(voters)} of them are needed, so it is no safer than ${voters - 1}`;
    return [
      {
        summary: `The cluster has ${voters} voters, an even number`,
        evidence: [{ source: 'etcd', detail }],
        remedy: 'Add a member or remove one, unless a replacement is under way.',
      },
    ];
  },
};

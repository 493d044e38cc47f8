import * as z from 'zod/mini';
import { hex } from '../../../model/id.ts';
import { memberOn, reachedHostOf } from '../../../state/cluster-state.ts';
import { whileCatchingUp } from '../catching-up.ts';
import { lastExitOn } from '../exits.ts';
import { supervisorPatienceMs, whileStarting } from '../on-host.ts';
import { refuse, stepKind } from '../step-kind.ts';

const AwaitMember = z.object({ kind: z.literal('await-member'), host: z.string() });

export const awaitMember = stepKind(AwaitMember, {
  describe: ({ host }) => `wait until ${host} serves`,
  done: ({ host }, now) => memberOn(now, host)?.up === true,
  next({ host }, now) {
    const state = memberOn(now, host);
    if (!state) return whileStarting(now, host, `${host} is not listed as a member`);
    const disk = reachedHostOf(state)?.disk;
    // A newcomer takes its ID from the first peer that answers, whose list may be behind.
    if (disk?.kind === 'data' && now.retired.some((copy) => copy.host?.disk === disk))
      return refuse(
        `${host} has started as the removed member ${hex(disk.memberId)}, so it has to join again`,
      );
    return whileCatchingUp(state, now, host);
  },
  lastExit: lastExitOn,
  patienceMs: (step, now) => Math.max(60_000, supervisorPatienceMs(step, now)),
  byHand: () => ({ run: 'etcdctl endpoint health --cluster' }),
});

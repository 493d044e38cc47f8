import { damagedRivals, type DamagedRival } from '../../history/damaged-rivals.ts';
import { describeRivals, holdersOf } from '../../history/describe.ts';
import { isDivergence, type History } from '../../history/histories.ts';
import { showsBase } from '../../state/members/storage.ts';
import { keeping, text } from '../../text/command.ts';
import { run, chooseSide } from '../remedies.ts';
import type { Advice, Detection, Rule } from '../rule.ts';

export const splitBrain: Rule = {
  level: 'critical',
  means:
    'The hosts hold more than one history: separate clusters, each of which may look healthy. ' +
    'Usually a member lost its disk and created an empty cluster. Health, a majority, an equal ' +
    'cluster ID and a higher term or revision all fail to show which one is real.',
  withQuorate:
    '`quorate recover` shows the copies side by side. It chooses only if the other sides are ' +
    'proven to have started on empty disks; otherwise name the side to keep with `--keep ' +
    'HOST`.',
  byHand:
    'Stop every copy but the real one, and move their data aside. If the real side has a ' +
    'quorum, rejoin the others one at a time; if not, restore all from its snapshot, with a new token.',
  check({ histories, observation }) {
    const [rival] = damagedRivals(observation);
    if (rival && histories[0]) return [withDamaged(rival, histories[0])];
    if (histories.length < 2 || isDivergence(histories)) return [];
    const [impostor, ...more] = histories.flatMap((one) => (one.impostor ? one.copies : []));
    return [
      {
        host: more.length === 0 ? impostor?.host?.name : undefined,
        summary: `The hosts hold ${histories.length} separate histories, and clients may see any`,
        impact: {
          effect: 'Clients may get different answers',
          cause: `the hosts hold ${histories.length} separate histories`,
        },
        evidence: describeRivals(histories),
        remedy: remedyFor(histories),
      },
    ];
  },
};

function withDamaged({ host, evidence, isLossless }: DamagedRival, serving: History): Detection {
  const salvage = keeping(host.name);
  const goOn = keeping(serving.copies[0]?.label ?? '');
  return {
    host: host.name,
    summary: `The damaged data on ${host.name} holds writes that the serving members lack`,
    impact: {
      effect: 'Clients do not see all their writes',
      cause: `some are only in the damaged data on ${host.name}`,
    },
    evidence,
    remedy:
      isLossless && showsBase(host)
        ? { summary: 'Salvage it: no client has written to the rest since.', command: salvage }
        : text`To salvage it, and give up what the rest has taken since, run ${salvage}${showsBase(host) ? '' : ', with --backups PLACE'}. To go on without those writes, run ${goOn}.`,
  };
}

function remedyFor(histories: readonly History[]): Advice {
  const candidates = histories.filter(({ impostor }) => !impostor);
  const [only, ...more] = candidates;
  if (only && more.length === 0)
    return run(`Keep the data on ${holdersOf(only)}, and rejoin the rest.`, { kind: 'recover' });
  return chooseSide(
    histories,
    candidates.every(({ members }) => members.length === 1)
      ? 'Each is a cluster of one, so all may have lost their data; if so, restore a backup.'
      : 'Restart nothing until one side is chosen.',
  );
}

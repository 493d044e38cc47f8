import { forcedCut, overruling } from '../../history/tails.ts';
import type { Disk } from '../../model/disk.ts';
import { reachedHosts } from '../../model/observation.ts';
import { returnedAhead } from '../../state/hosts/returned.ts';
import { describeAhead, writesAhead } from '../../state/members/ahead.ts';
import { keeping, text } from '../../text/command.ts';
import type { PlanBuilder } from '../builder.ts';

/** Names the writes that the cluster has gone on without, on each host that the plan starts. */
export function warnOfLostTails(builder: PlanBuilder): void {
  const { observation, main, retired } = builder.cluster;
  const copies = main?.copies ?? [];
  const wasCutOff = (disk: Disk): boolean => {
    if (disk.kind !== 'data' && disk.kind !== 'corrupt') return false;
    const { lastWriteIndex = 0 } = (disk.kind === 'data' ? disk.log : disk) ?? {};
    return copies.some(
      (copy) => lastWriteIndex > (forcedCut(copy, disk.memberId)?.index ?? Infinity),
    );
  };
  const starts = reachedHosts(observation).some(({ name }) => builder.has('start', name));
  const passedOver =
    starts && !builder.cluster.hasQuorum ? writesAhead(builder.cluster, copies) : [];
  for (const ahead of passedOver)
    builder.note(
      `The cluster goes on without the last writes in ${describeAhead(ahead)}. No client saw them succeed, unless another member's disk was rolled back.`,
    );
  for (const { copy } of returnedAhead(builder.cluster))
    if (builder.has('start', copy.label))
      builder.note(
        text`${copy.label} holds writes that the recovery left out. They stay in the data that is set aside. To go back to them instead, run ${keeping(copy.label)}.`,
      );
  // Said once, when a forced member is first joined by another.
  const [alone] = main?.members.length === 1 ? copies : [];
  if (alone?.log?.droppedFrom && builder.roster.length > 1)
    builder.note(
      `force-new-cluster dropped the last writes in the log of ${alone.label}, from index ${alone.log.droppedFrom} on. Clients may have seen them succeed.`,
    );
  for (const { name, disk, facts, nearby = [] } of reachedHosts(observation)) {
    if (!builder.has('start', name)) continue;
    const own = [...copies, ...retired].find(({ host }) => host?.name === name);
    if (own && copies.some((other) => overruling(other, own)))
      builder.note(
        `${name} holds last writes that a later leader has overruled, and goes on without them. No client saw them succeed, unless another member's disk was rolled back. If one was, copy ${facts.dataDir} on ${name} first.`,
      );
    const cutOff = [{ folder: facts.dataDir, disk }, ...nearby].find((one) => wasCutOff(one.disk));
    if (cutOff)
      builder.note(
        `${cutOff.folder} on ${name} holds writes that force-new-cluster dropped. The cluster goes on without them, so keep those files.`,
      );
  }
}

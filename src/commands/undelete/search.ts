import { parsePoint } from '../../backup/point.ts';
import type { DeletedKey } from '../../cluster/deleted/find-keys.ts';
import { endedLeases, findDeleted, itemsOf, type Found } from '../../cluster/deleted/find.ts';
import { describeReach, lookBack, type Looking, type Reach } from '../../cluster/deleted/past.ts';
import { must, type RunningMember } from '../../cluster/deleted/running.ts';
import { keyText, objectName, select } from '../../cluster/deleted/subject.ts';
import type { Request } from '../../core/model/request.ts';
import type { Selection } from '../../core/model/selection.ts';
import { refusal, type Planned } from '../../core/plan/plan.ts';
import { AdvisedError, quorate, text } from '../../core/text/command.ts';
import { lostLines } from './notes.ts';

export type UndeleteRequest = Extract<Request, { kind: 'undelete' }>;

export interface Searched {
  readonly kind: 'searched';
  readonly selection: Selection;
  readonly found: Found;
  /** What `--at` came to. */
  readonly at: number | undefined;
  readonly reach: Reach;
  readonly member: RunningMember;
  /** When the last of them was deleted, where that is known. */
  readonly deletedAtMs: number | undefined;
  /** The keys that went with their lease. */
  readonly expired: readonly DeletedKey[];
}

/** Finds what a request is about, or says why there is nothing to put back. It changes nothing. */
export async function search(
  looking: Looking,
  request: UndeleteRequest,
): Promise<Searched | Exclude<Planned, { kind: 'plan' }>> {
  const { observer } = looking;
  const { found, deletedAtMs, ...rest } = await lookBack(
    { ...looking, backups: request.backups },
    async (timeline, member) => {
      const selection = await select(request, observer, member);
      const at =
        request.at === undefined ? undefined : await timeline.revisionAt(parsePoint(request.at));
      if (at !== undefined && at > timeline.to)
        throw new AdvisedError(
          `there is no revision ${at} yet: the cluster is at ${timeline.to}`,
          text`${quorate('log', '--deleted')} shows the revisions.`,
        );
      const kept = at === undefined ? undefined : timeline.keptBefore(at);
      if (kept !== undefined)
        throw new AdvisedError(
          `this cluster never had revision ${at}: a recovery or restore jumped on from ${kept}`,
          text`${quorate('log', '--deleted')} shows the revisions.`,
        );
      const found = await findDeleted(observer, member, timeline, { selection, at, after: 0 });
      const last = itemsOf(found).reduce((most, { deletedAt }) => Math.max(most, deletedAt), 0);
      return {
        selection,
        found,
        at,
        member,
        deletedAtMs: timeline.timeOf(last),
        wants: found.wants,
      };
    },
  );
  const { selection, at, reach, member } = rest;
  if (at !== undefined && at < reach.from) {
    const isTime = !/^\d+$/.test(request.at ?? '');
    return refusal(
      isTime
        ? `no revision is known to have been reached by ${request.at}`
        : `revision ${at} cannot be reached; the nearest that can is ${reach.from}`,
      text`${isTime ? 'etcd keeps no times, so give a revision, or --backups with an archive. ' : ''}${DELETIONS} shows what is known.${afterReach(reach)}`,
    );
  }
  if (itemsOf(found).length === 0) return nothingIn({ found, selection, at, reach, member });
  const keys = found.kind === 'keys' ? found.keys : [];
  const ended = await endedLeases(member, keys);
  return {
    kind: 'searched',
    selection,
    found,
    at,
    reach,
    member,
    deletedAtMs,
    expired: keys.filter(({ lease }) => ended.has(lease)),
  };
}

const DELETIONS = quorate('log', '--deleted');

async function nothingIn({
  found,
  selection: { key, prefix },
  at,
  reach,
  member,
}: Pick<Searched, 'found' | 'selection' | 'at' | 'reach' | 'member'>): Promise<
  Exclude<Planned, { kind: 'plan' }>
> {
  const bytes = Buffer.from(key);
  const name = (found.kind === 'objects' && !prefix && objectName(bytes)) || keyText(bytes);
  if (found.kind === 'objects' && found.lost.length > 0)
    return refusal(
      'what was deleted cannot come back',
      text`${DELETIONS} lists it.`,
      lostLines(found.lost),
    );
  if (!prefix && (await member.valueAt(bytes, 0)))
    return { kind: 'nothing', reason: `${name} is there, and nothing is overwritten.` };
  const end = prefixEnd(bytes);
  const query = {
    key: bytes.length > 0 ? bytes : '\0',
    rangeEnd: end,
    countOnly: true,
    serializable: true,
  };
  if (prefix && must(await member.client.range(query, member.options)).count > 0)
    return {
      kind: 'nothing',
      reason: `No key under ${name} is known to be missing.${afterReach(reach)}`,
    };
  return refusal(
    at === undefined
      ? `no deletion ${prefix ? 'under' : 'of'} ${name} was found${reach.limit ? ` after revision ${reach.from}` : ''}`
      : `at revision ${at} there was ${prefix ? 'nothing under' : 'no'} ${name}`,
    text`${DELETIONS} lists what was deleted.${afterReach(reach)}`,
  );
}

function prefixEnd(prefix: Buffer): Buffer {
  // Text never has the byte 0xff.
  return prefix.length === 0
    ? Buffer.of(0)
    : Buffer.concat([prefix.subarray(0, -1), Buffer.of((prefix.at(-1) ?? 0) + 1)]);
}

const afterReach = (reach: Reach): string => (reach.limit ? ` ${describeReach(reach)}` : '');

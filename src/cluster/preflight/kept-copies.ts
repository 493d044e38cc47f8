import { posix } from 'node:path';
import { refusal, type Plan, type Refusal } from '../../core/plan/plan.ts';
import { RESTORE, RESTORE_A_BACKUP, SAVE_HERE, text } from '../../core/text/command.ts';
import { foldersOf } from '../../etcd/disk/data-dir.ts';
import { readContents, readStore } from '../../etcd/disk/database/database.ts';
import { Damage } from '../../etcd/disk/faults.ts';
import type { Reached } from '../../instance/instance.ts';
import type { Observer } from '../observe/observer.ts';

interface Kept {
  readonly instance: Reached;
  readonly folder: string;
  readonly isLoose: boolean | undefined;
  readonly suffix: string | undefined;
}

function keptBy({ steps, recovery }: Plan, observer: Observer): Kept[] {
  const moves = steps.map(({ step }) => step).filter((step) => step.kind === 'put-back');
  return (recovery?.keeps ?? []).flatMap((host) => {
    const instance = observer.instance(host);
    const move = moves.find((one) => one.host === host);
    const folder = move?.from ?? instance.facts.dataDir;
    return folder === undefined
      ? []
      : [{ instance, folder, isLoose: move?.isLoose, suffix: move?.suffix }];
  });
}

const databaseIn = ({ folder, isLoose, suffix }: Kept): string =>
  posix.join(foldersOf({ dataDir: folder, isLoose, suffix }).snap, 'db');

/** The cluster's version, as each kept copy records it. A damaged one records none. */
export async function versionsOfCopies(plan: Plan, observer: Observer): Promise<string[]> {
  const contents = await Promise.all(
    keptBy(plan, observer).map((copy) =>
      readContents(copy.instance.files, databaseIn(copy), true).catch(() => undefined),
    ),
  );
  return contents.flatMap((one) => one?.clusterVersion ?? []);
}

/** A look reads a running member only in part, and it may hold in memory what its disk has lost. */
export async function whyNotReplay(plan: Plan, observer: Observer): Promise<Refusal | undefined> {
  const kept = keptBy(plan, observer);
  const running = kept.filter(
    ({ instance: { facts }, folder, isLoose }) =>
      facts.process.kind === 'running' && !isLoose && folder === facts.dataDir,
  );
  const refusals = await Promise.all(running.map((one) => whyNotStop(one, kept.length > 1)));
  return refusals.find(Boolean);
}

async function whyNotStop(copy: Kept, hasOthers: boolean): Promise<Refusal | undefined> {
  const host = copy.instance.name;
  const { disk } = await copy.instance.readDisk('full');
  if (disk.kind !== 'corrupt') return undefined;
  const reason = `etcd still runs on ${host}, but its data could not be used once it is stopped: ${disk.reason}`;
  const goOn = `stop etcd on ${host} and run this again, to go on from the other copies`;
  if (await isDatabaseDamaged(copy))
    return refusal(
      reason,
      hasOthers ? `Keep its files, and ${goOn}.` : text`Keep its files. ${RESTORE_A_BACKUP}`,
    );
  return refusal(
    reason,
    text`Leave it running, and take a snapshot with ${SAVE_HERE}. Then ${hasOthers ? goOn : text`run ${RESTORE}, where SNAPSHOT is its path`}.`,
  );
}

/** A snapshot would only copy that damage. */
const isDatabaseDamaged = (copy: Kept): Promise<boolean> =>
  readStore(copy.instance.files, databaseIn(copy), false, (store) => store.verify()).then(
    () => false,
    (error: unknown) => error instanceof Damage,
  );

import { writeFile } from 'node:fs/promises';
import { apiOf, NO_API } from '../../cluster/deleted/subject.ts';
import { keysAsYaml, objectsAsYaml } from '../../cluster/deleted/to-yaml.ts';
import { InputError, messageOf } from '../../core/model/input-error.ts';
import { refusal } from '../../core/plan/plan.ts';
import type { ChangeOptions, Clusters } from '../course/change.ts';
import { observeBriefly } from '../course/observe.ts';
import { onlyCluster } from '../course/resolve.ts';
import { refused, type Outcome } from '../outcome.ts';
import { notesOn } from './notes.ts';
import { search, type UndeleteRequest } from './search.ts';

export interface Saved extends Outcome {
  readonly file?: string;
  readonly count?: number;
  readonly noun?: 'key' | 'object';
  readonly notes?: readonly string[];
}

/** Changes nothing in the cluster, and so takes no lock. */
export async function undeleteToFile(
  session: Clusters,
  request: UndeleteRequest,
  file: string,
  { identity, trustLog }: Pick<ChangeOptions, 'identity' | 'trustLog'>,
): Promise<Saved> {
  const observer = onlyCluster(session);
  const { name } = observer;
  const now = await observeBriefly(session, observer, 0);
  const searched = await search({ observer, now, identity, trustLog }, request);
  if (searched.kind === 'refused') return refused(name, searched);
  if (searched.kind === 'nothing')
    return { name, outcome: 'nothing-to-do', changed: false, reason: searched.reason };
  const { found, member } = searched;
  const api = found.kind === 'objects' ? await apiOf(observer, member) : undefined;
  const written =
    found.kind === 'keys'
      ? keysAsYaml(found.keys)
      : api && (await objectsAsYaml(api, found.objects));
  if (!written) return refused(name, refusal(NO_API.reason, NO_API.next));
  if (written.count === 0)
    return refused(
      name,
      refusal('nothing could be written', 'Fix that, and run this again.', written.remarks),
    );
  await writeFile(file, written.yaml, { flag: 'wx', mode: 0o600, flush: true }).catch(
    (error: unknown) => {
      throw new InputError(
        `${file} could not be written: ${messageOf(error)}`,
        'Name a file that is not there yet, in a folder that is.',
      );
    },
  );
  const notes = [...notesOn(searched, true), ...written.remarks.map((remark) => `${remark}.`)];
  return {
    name,
    outcome: 'done',
    changed: false,
    file,
    count: written.count,
    noun: found.kind === 'keys' ? 'key' : 'object',
    notes,
  };
}

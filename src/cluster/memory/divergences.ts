import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { Divergence } from '../../core/model/past.ts';
import { localFiles } from '../../host/files/local.ts';
import { replaceFile } from '../../host/files/replace-file.ts';
import { memoryName, readJson } from '../../instance/state-folder/memory-file.ts';
import { operatorStatePath } from '../operator-state.ts';

const MAX_BYTES = 2 ** 18;

const DivergenceFile = z.object({
  kind: z.literal('divergence'),
  schemaVersion: z.literal(1),
  sides: Divergence,
});

/** Those that runs on this machine have found. None of its calls throws: a look needs no folder. */
export interface Divergences {
  read(): Promise<Divergence[]>;
  add(sides: Divergence): Promise<void>;
  forget(sides: Divergence): Promise<void>;
}

// Apart from the memories, each of which says what the real data is.
const folder = (): string => join(operatorStatePath(), 'diverged');

function pathOf(sides: Divergence): string {
  const words = sides.flatMap(({ clusterId, founding, members, holders }) => [
    clusterId,
    founding?.requestId,
    JSON.stringify(members?.map(({ peerUrls, seat }) => [peerUrls, seat])),
    holders,
  ]);
  return join(folder(), memoryName(words.join(' ')));
}

export const storedDivergences: Divergences = {
  async read() {
    const names = await readdir(folder()).catch(() => []);
    const files = await Promise.all(
      names
        .filter((name) => name.endsWith('.json'))
        .map((name) => readJson(localFiles, join(folder(), name), DivergenceFile, MAX_BYTES)),
    ).catch(() => []);
    return files.flatMap((file) => (file ? [file.sides] : []));
  },
  async add(sides) {
    const file = z.encode(DivergenceFile, { kind: 'divergence', schemaVersion: 1, sides });
    await mkdir(folder(), { recursive: true, mode: 0o700 })
      .then(() => replaceFile(pathOf(sides), `${JSON.stringify(file)}\n`))
      .catch(() => {});
  },
  forget: (sides) => rm(pathOf(sides), { force: true }).catch(() => {}),
};

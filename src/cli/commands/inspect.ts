import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { AGE_HEAD_BYTES, isAge } from '../../backup/age.ts';
import { isGzip } from '../../backup/gzip-files.ts';
import { explainFileError } from '../../backup/places/folder.ts';
import { verifyInPlace, type SnapshotVerdict } from '../../backup/verify.ts';
import type { Depth } from '../../core/model/disk.ts';
import { hex } from '../../core/model/id.ts';
import { InputError } from '../../core/model/input-error.ts';
import type { Member } from '../../core/model/member.ts';
import { statusOf, type Finding } from '../../core/model/report.ts';
import { program, render, text } from '../../core/text/command.ts';
import { bytes } from '../../core/text/words.ts';
import { findingsOfAlarms, findingsOfConfig, findingsOfData } from '../../core/upkeep/lone-file.ts';
import { loadConfig } from '../../etcd/config/load.ts';
import { readDataFolder } from '../../etcd/disk/data-folder.ts';
import { localFiles } from '../../host/files/local.ts';
import { HostError } from '../../host/host.ts';
import {
  memberJson,
  paragraphs,
  remark,
  renderFacts,
  renderMembers,
  snapshotFacts,
  snapshotJson,
  type Fact,
} from '../render/facts.ts';
import { renderFindings, statusLine } from '../render/report.ts';
import { paintFor, printJson } from '../render/text.ts';

interface InspectOptions {
  readonly walDir?: string;
  readonly deep?: boolean;
  readonly json?: boolean;
}

interface Inspection {
  readonly kind: 'config' | 'data-dir' | 'snapshot';
  /** Completes "PATH is …". */
  readonly is: string;
  readonly fields: object;
  readonly facts: readonly Fact[];
  readonly members?: readonly Member[];
  /** Why etcd would refuse to start with it. */
  readonly problems?: readonly string[];
  readonly notes: readonly string[];
  readonly findings: readonly Finding[];
}

const SMALL_BYTES = 64 * 2 ** 20;

const SYNTAXES = {
  env: 'an environment file or a script',
  yaml: "etcd's own configuration file",
  manifest: "a pod's manifest",
  unit: 'a systemd unit',
};

export async function inspect(given: string, options: InspectOptions): Promise<number> {
  if (given === '' || options.walDir === '')
    throw new InputError('the path is empty', 'Name a file or a folder.');
  const path = resolve(given);
  const found = await examine(path, options).catch((error: unknown) => {
    if (!(error instanceof HostError)) throw explainFileError(error, `cannot inspect ${given}`);
    throw new InputError(error.message, 'Check that this user may read it.', { cause: error });
  });
  const { kind, fields, problems = [], notes, findings } = found;
  const status = problems.length > 0 ? 'critical' : statusOf(findings);
  const code = ['ok', 'warning', 'critical'].indexOf(status);
  if (options.json) {
    printJson({ schemaVersion: 1, kind, status, ...fields, notes, findings });
    return code;
  }
  const paint = paintFor(process.stdout);

  console.log(
    paragraphs(
      statusLine(status, `${given} is ${found.is}`, paint),
      renderFacts(found.facts),
      renderMembers(found.members ?? [], paint),
      problems.map((problem) => remark('etcd would refuse it', problem, paint)).join('\n'),
      ...renderFindings(findings, paint),
      notes.map((note) => remark('Note', note, paint)).join('\n'),
    ),
  );
  return code;
}

async function examine(path: string, options: InspectOptions): Promise<Inspection> {
  const about = await stat(path);
  if (about.isDirectory()) return ofDataDir(path, options);
  const next = 'Name a configuration file, a data directory or a snapshot.';
  if (options.walDir !== undefined)
    throw new InputError(
      `--wal-dir goes with a data directory, and ${path} is none`,
      'Leave it out.',
    );
  if (!about.isFile()) throw new InputError(`${path} is neither a file nor a folder`, next);
  if (about.size === 0) throw new InputError(`${path} is empty`, next);
  const verdict = await verifyInPlace(path);
  if (verdict) return ofSnapshot(path, verdict);
  if (isAge(await localFiles.readRange(path, 0, AGE_HEAD_BYTES)))
    throw new InputError(
      `${path} is encrypted`,
      render(
        text`Run ${program('quorate', 'backup', 'verify', path)}, with --identity and the file of its private key.`,
      ),
    );
  if (isGzip(await localFiles.readRange(path, 0, 2)))
    throw new InputError(`${path} is compressed, and is no snapshot`, 'Unpack it first.');
  return ofConfig(path);
}

async function ofConfig(path: string): Promise<Inspection> {
  const config = await loadConfig(localFiles, path);
  if (!config) throw new InputError(`${path} does not exist`, 'Check the path.');
  const { syntax, settings, files, notes } = config;
  const [unresolved, problems] = [[...config.unresolved], [...config.problems]];
  return {
    kind: 'config',
    is: SYNTAXES[syntax],
    fields: { syntax, files, settings, unresolved, problems },
    facts: [...Object.entries(settings), ...unresolved.map((flag): Fact => [flag, '(unresolved)'])],
    problems,
    notes: [...files.slice(1).map((file) => `it pulls in ${file}`), ...notes],
    findings: findingsOfConfig({ kind: 'read', path, settings, unresolved, problems }),
  };
}

async function ofDataDir(path: string, { walDir, deep }: InspectOptions): Promise<Inspection> {
  const read = (depth: Depth): ReturnType<typeof readDataFolder> =>
    readDataFolder(path, walDir && resolve(walDir), depth);
  const first = await read(deep ? 'full' : 'bounded');
  // Only a full read finds a damaged page, and of a small database it takes a moment.
  const isSmall =
    first.disk.kind === 'data' && (first.disk.database?.sizeBytes ?? 0) <= SMALL_BYTES;
  const { dataDir, disk, live } = !deep && !first.live && isSmall ? await read('full') : first;
  const { members = [], log } = disk.kind === 'data' ? disk : {};
  const database = 'database' in disk ? disk.database : undefined;
  const [clusterId, memberId] = ('memberId' in disk ? [disk.clusterId, disk.memberId] : []).map(
    (id) => (id === undefined ? undefined : hex(id)),
  );
  const notes = [
    log?.tornTail && 'the last record of its log is cut short, which etcd fixes by itself',
    log && !log.verified && !deep && 'only both ends of its log were read; --deep reads all of it',
    disk.kind === 'no-log' && !walDir && 'if its WAL is kept elsewhere, give that with --wal-dir',
  ];
  return {
    kind: 'data-dir',
    is: live ? 'the data of a running member' : 'a data directory',
    fields: {
      clusterId: clusterId ?? null,
      memberId: memberId ?? null,
      term: log?.term ?? null,
      commitIndex: log?.commitIndex ?? null,
      lastTerm: log?.lastTerm ?? null,
      lastIndex: log?.lastIndex ?? null,
      revision: database?.revision ?? null,
      members: members.map(memberJson),
      live,
    },
    facts: [
      ['cluster', clusterId],
      ['member', memberId],
      ['term', log?.term],
      ['committed', log && `index ${log.commitIndex}`],
      ['last entry', log && `index ${log.lastIndex}, of term ${log.lastTerm}`],
      ['revision', database?.revision],
      ['size', database && bytes(database.sizeBytes)],
    ],
    members,
    notes: notes.filter((note) => typeof note === 'string'),
    findings: findingsOfData(dataDir, disk, live),
  };
}

function ofSnapshot(path: string, verdict: SnapshotVerdict): Inspection {
  if (verdict.kind === 'damaged') {
    const findings = findingsOfData(path, { kind: 'corrupt', reason: verdict.reason }, false);
    return {
      kind: 'snapshot',
      is: 'a damaged snapshot',
      fields: {},
      facts: [],
      notes: [],
      findings,
    };
  }
  return {
    kind: 'snapshot',
    is: verdict.hasTrailer ? 'a snapshot' : 'a copied database',
    fields: snapshotJson(verdict),
    facts: snapshotFacts(verdict),
    members: verdict.members,
    notes: verdict.warnings,
    findings: findingsOfAlarms(verdict, verdict.members),
  };
}

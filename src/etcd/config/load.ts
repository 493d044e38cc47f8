import { isUtf8 } from 'node:buffer';
import { posix } from 'node:path';
import { InputError } from '../../core/model/input-error.ts';
import { secretsIn } from '../../core/text/secrets.ts';
import { utf16Of } from '../../host/files/saved-text.ts';
import { HostError, type FileEntry, type Files } from '../../host/host.ts';
import { editConfig } from './edit.ts';
import { flagOf } from './flags.ts';
import { hostPathIn } from './formats/script.ts';
import { interpret, type Interpretation } from './interpret.ts';
import { MAX_FILE_BYTES, notEtcd, NotFetched } from './reading.ts';
import { withoutSecrets } from './settings.ts';
import { isKnown, lineNumber, pathOf, UNKNOWN, UNSET } from './syntax/traced.ts';
import type { EtcdConfig, LoadOptions } from './types.ts';

const MAX_FILES = 64;

/** Undefined if there is no such file. Throws an InputError for a bad one; HostErrors pass. */
export async function loadConfig(
  files: Files,
  path: string,
  options: LoadOptions = {},
): Promise<EtcdConfig | undefined> {
  const texts = new Map<string, string | undefined>();
  const folders = new Map<string, FileEntry[] | undefined>();
  const notUtf8 = new Set<string>();
  const fetchFile = async (name: string): Promise<void> => {
    const bytes = await readBounded(files, name);
    if (bytes && !isUtf8(bytes)) notUtf8.add(name);
    texts.set(name, bytes && decode(name, bytes));
  };
  let config: Interpretation | undefined;
  // Each round fetches, together, all that the files so far have named.
  for (;;) {
    try {
      config = interpret({ texts, folders }, path, options);
      break;
    } catch (error) {
      if (!(error instanceof NotFetched)) throw error;
      if (texts.size + error.files.length > MAX_FILES) {
        throw new InputError(
          `${path} pulls in more than ${MAX_FILES} files`,
          'Merge some of them.',
        );
      }
      await Promise.all([
        ...error.files.map(fetchFile),
        ...error.folders.map(async (folder) => folders.set(folder, await files.list(folder))),
      ]);
    }
  }
  if (!config) return undefined;
  const original = { texts, config };
  return {
    ...describe(config),
    edit(changes) {
      const edits = editConfig(original, changes, (next) =>
        interpret({ texts: next, folders }, path, options),
      );
      const lossy = edits.find((edit) => notUtf8.has(edit.path));
      if (!lossy) return edits;
      throw new InputError(
        `${lossy.path} is not UTF-8, so an edit would damage it`,
        'Convert it, as with iconv.',
      );
    },
  };
}

function describe(config: Interpretation): Omit<EtcdConfig, 'edit'> {
  const { reading, launch } = config;
  const others = [...(launch?.context.environment.variables.values() ?? [])]
    .filter(({ name, value }) => !flagOf(name) && isKnown(value.value))
    .map(({ name, value }) => [name, value.value] as const);
  const program = launch?.program?.text.value;
  const faults = [...reading.problems, ...config.conflicts];
  const files = [...reading.paths];
  const origins = [...config.sources.entries].flatMap(([flag, { value }]) => {
    const path = pathOf(value);
    return path === undefined || path === files[0] ? [] : [[flag, path] as const];
  });
  return {
    syntax: config.syntax,
    files,
    origins: Object.fromEntries(origins),
    settings: withoutSecrets(config),
    unresolved: config.unresolved,
    problems: faults.map(({ detail }) => detail),
    faults,
    flagsGiven: config.sources.flagsGiven ?? [],
    runsAs: launch?.runsAs ?? {},
    notes: reading.notes,
    configFile: config.configFile,
    environment: Object.fromEntries(others),
    program: program !== undefined && isKnown(program) ? program : undefined,
    image: launch?.image,
    options: reading.options,
    secrets: () => secretsIn([...config.known, ...others]),
    trueValueOf: (flag) => config.known.get(flag),
    hostPath(path) {
      if (launch) return hostPathIn(launch.context, path);
      return path.startsWith('/') ? posix.resolve(path) : undefined;
    },
  };
}

async function readBounded(files: Files, path: string): Promise<Buffer | undefined> {
  try {
    return await files.read(path, MAX_FILE_BYTES);
  } catch (error) {
    if (error instanceof HostError && error.fault !== 'failed') throw error;
    // `read` fails alike for a file that is too large and for other faults.
    const beyond = await files.readRange(path, MAX_FILE_BYTES, 1).catch(() => undefined);
    throw beyond?.length ? notEtcd(path, 'it is larger than 1 MiB') : error;
  }
}

function decode(path: string, bytes: Buffer): string {
  if (utf16Of(bytes)) {
    throw new InputError(`${path} is saved as UTF-16`, 'Save it as UTF-8.');
  }
  const text = bytes.toString('utf8');
  if (text.includes(UNKNOWN) || text.includes(UNSET)) throw notEtcd(path, 'it is not text');
  // Each of etcd's readers takes a lone CR differently.
  const loneCr = text.search(/\r[^\r\n]/);
  if (loneCr < 0) return text;
  const cause = `${path}, line ${lineNumber(text, loneCr)}: a line ends in CR alone`;
  throw new InputError(cause, 'Save the file with LF line endings.');
}

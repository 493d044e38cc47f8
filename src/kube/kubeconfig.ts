import { createReadStream } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { LineCounter, parseAllDocuments } from 'yaml';
import * as z from 'zod/mini';
import { InputError, messageOf } from '../core/model/input-error.ts';
import { unique } from '../core/text/words.ts';
import { readAtMost } from '../host/files/bounded-read.ts';
import { decodeSaved } from '../host/files/saved-text.ts';
import { SERVICE_ACCOUNT, serviceAccountKubeconfig } from './service-account.ts';

const MAX_FILE_BYTES = 4 * 2 ** 20;

type Origin =
  | { readonly text: string }
  | { readonly path: string }
  /** The files of a KUBECONFIG list, to be merged. */
  | { readonly paths: readonly string[] };

export type KubeconfigInput = Origin & {
  /** For messages, as in "/etc/kubernetes/admin.conf on cp1". */
  readonly source: string;
  readonly context?: string;
  /** False for one found on a host: it may then run no program and name no file. */
  readonly trusted: boolean;
};

const Text = z.nullish(z.string());
const ClusterEntry = z.object({
  server: Text,
  'certificate-authority': Text,
  'certificate-authority-data': Text,
  'insecure-skip-tls-verify': z.nullish(z.boolean()),
  'tls-server-name': Text,
  'proxy-url': Text,
  extensions: z.nullish(z.array(z.object({ name: Text, extension: z.optional(z.unknown()) }))),
});
const Plugin = z.object({
  apiVersion: z.string(),
  command: z.string(),
  args: z.nullish(z.array(z.string())),
  env: z.nullish(z.array(z.object({ name: z.string(), value: z.string() }))),
  installHint: Text,
  interactiveMode: Text,
  provideClusterInfo: z.nullish(z.boolean()),
});
const UserEntry = z.object({
  'client-certificate': Text,
  'client-certificate-data': Text,
  'client-key': Text,
  'client-key-data': Text,
  token: Text,
  tokenFile: Text,
  username: Text,
  password: Text,
  as: Text,
  'as-groups': z.nullish(z.array(z.string())),
  exec: z.nullish(Plugin),
  'auth-provider': z.optional(z.unknown()),
});
const ContextEntry = z.object({ cluster: z.string(), user: Text, namespace: Text });
// Entries stay unchecked until chosen, so that a broken one does not spoil the others.
const Entries = z.nullish(z.array(z.looseObject({ name: z.coerce.string() })));
const Document = z.object({
  'current-context': z.nullish(z.coerce.string()),
  clusters: Entries,
  users: Entries,
  contexts: Entries,
});

/** One context of a kubeconfig, with its certificates in memory. */
export interface Kubeconfig {
  readonly source: string;
  readonly context: string;
  readonly namespace: string;
  readonly server: URL;
  readonly cluster: z.infer<typeof ClusterEntry>;
  readonly user: z.infer<typeof UserEntry>;
  readonly ca: Buffer | undefined;
  readonly cert: Buffer | undefined;
  readonly key: Buffer | undefined;
  /** Where its user's relative paths start. */
  readonly folder: string;
}

/** One file's content. */
interface Part {
  readonly document: z.infer<typeof Document>;
  readonly source: string;
  readonly folder: string;
}

export async function readKubeconfig(input: KubeconfigInput): Promise<Kubeconfig> {
  const { source } = input;
  const parts = await readParts(input);
  const contextName = input.context || currentContextOf(parts);
  if (!contextName) {
    const names = namesIn(parts, 'context').join(', ');
    if (!names) throw malformed(source, 'has no contexts');
    throw new InputError(`${source} has no current-context`, `Pass --context, one of: ${names}.`);
  }
  const [context] = choose(parts, 'context', contextName, ContextEntry, source);
  const [cluster, clusterFolder] = choose(parts, 'cluster', context.cluster, ClusterEntry, source);
  const [user, folder]: [Kubeconfig['user'], string] = context.user
    ? choose(parts, 'user', context.user, UserEntry, source)
    : [{}, clusterFolder];
  if (!input.trusted) refuseLocalEffects(cluster, user, source);
  if (user['auth-provider']) {
    throw new InputError(
      `${source} sets auth-provider; quorate runs only exec plugins`,
      'Run `kubectl proxy`, and pass a kubeconfig whose server is the address it prints.',
    );
  }

  const load = async (
    data: string | null | undefined,
    file: string | null | undefined,
    from = folder,
  ): Promise<Buffer | undefined> => {
    if (data) return Buffer.from(data, 'base64');
    return file ? readSmallFile(resolve(from, file), `a file that ${source} names`) : undefined;
  };
  return {
    source,
    context: contextName,
    namespace: context.namespace || 'default',
    server: parseServer(cluster.server ?? '', `the server of "${context.cluster}" in ${source}`),
    cluster,
    user,
    ca: await load(
      cluster['certificate-authority-data'],
      cluster['certificate-authority'],
      clusterFolder,
    ),
    cert: await load(user['client-certificate-data'], user['client-certificate']),
    key: await load(user['client-key-data'], user['client-key']),
    folder,
  };
}

/** The context that kubectl would use with these files. */
export const readCurrentContext = async (paths: readonly string[]): Promise<string | undefined> =>
  currentContextOf(await readParts({ paths, source: 'KUBECONFIG', trusted: true }));

/** As in kubectl, the first file to set a value or a name wins. */
const currentContextOf = (parts: readonly Part[]): string | undefined =>
  parts.map(({ document }) => document['current-context'] ?? undefined).find(Boolean);

async function readParts(input: KubeconfigInput): Promise<Part[]> {
  const partsOf = (text: string, source: string, folder: string): Part[] => {
    const value = parseYaml(text, source);
    return value === undefined
      ? []
      : [{ document: validate(Document, value, source, []), source, folder }];
  };
  const read = async (path: string, source = path): Promise<Part[]> =>
    path === SERVICE_ACCOUNT
      ? partsOf(await serviceAccountKubeconfig(), source, path)
      : partsOf(decodeSaved(await readSmallFile(path, source)), source, dirname(resolve(path)));
  const { source } = input;
  let parts: Part[];
  if ('text' in input) parts = partsOf(input.text, source, process.cwd());
  else if ('path' in input) parts = await read(input.path, source);
  else parts = (await Promise.all(input.paths.map((path) => read(path)))).flat();
  if (parts.length === 0) throw malformed(source, 'is empty');
  return parts;
}

export function parseServer(text: string, what: string): URL {
  const trimmed = text.trim();
  const url = URL.parse(trimmed.includes('://') ? trimmed : `https://${trimmed}`);
  if (url && ['https:', 'http:'].includes(url.protocol) && !url.username) return url;
  throw new InputError(`${what} is missing or is no URL`, 'Write it as https://HOST:PORT.');
}

export async function readSmallFile(path: string, what: string): Promise<Buffer> {
  const bytes = await readAtMost(createReadStream(path), MAX_FILE_BYTES).catch((error: unknown) => {
    throw new InputError(
      `cannot read ${what}: ${messageOf(error)}`,
      'Check the path, and that this user may read it.',
      { cause: error },
    );
  });
  if (bytes) return bytes;
  throw malformed(what, 'is larger than 4 MiB');
}

export const malformed = (source: string, problem: string): InputError =>
  new InputError(`${source} ${problem}`, 'Fix the kubeconfig, or pass another with --kubeconfig.');

function parseYaml(text: string, source: string): unknown {
  if (text.length > MAX_FILE_BYTES) throw malformed(source, 'is larger than 4 MiB');
  const lineCounter = new LineCounter();
  const options = { lineCounter, prettyErrors: false, merge: true, logLevel: 'silent' } as const;
  const documents = parseAllDocuments(text.replace(/\r\n?/g, '\n'), options);
  const [fault] = documents.flatMap(({ errors }) => errors);
  if (fault) {
    // The parser's own message may quote the line, and so a key or a token.
    const kind = fault.code.toLowerCase().replaceAll('_', ' ');
    const { line } = lineCounter.linePos(fault.pos[0]);
    throw malformed(source, `is not valid YAML: ${kind} on line ${line}`);
  }
  let values: unknown[];
  try {
    values = documents.map((document): unknown => document.toJS()).filter((it) => it !== null);
  } catch {
    throw malformed(source, 'is not valid YAML: its aliases do not resolve');
  }
  if (values.length > 1) throw malformed(source, 'holds more than one YAML document');
  return values[0];
}

function validate<T>(shape: z.ZodMiniType<T>, value: unknown, source: string, at: string[]): T {
  const result = shape.safeParse(value);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const where = [...at, ...(issue?.path ?? [])].join('.') || 'its top level';
  const expected = issue?.code === 'invalid_type' ? ` (expected: ${issue.expected})` : '';
  throw malformed(source, `is not a kubeconfig: ${where} is missing or wrong${expected}`);
}

type Kind = 'context' | 'cluster' | 'user';

const namesIn = (parts: readonly Part[], kind: Kind): string[] =>
  unique(parts.flatMap(({ document }) => document[`${kind}s`] ?? []).map(({ name }) => name));

/** The entry of that name, and the folder of the file that has it. */
function choose<T>(
  parts: readonly Part[],
  kind: Kind,
  name: string,
  shape: z.ZodMiniType<T>,
  source: string,
): [T, string] {
  for (const part of parts) {
    const [entry, twin] = (part.document[`${kind}s`] ?? []).filter((it) => it.name === name);
    if (twin) throw malformed(part.source, `has more than one ${kind} named "${name}"`);
    if (entry)
      return [validate(shape, entry[kind] ?? {}, part.source, [`${kind}s`, name]), part.folder];
  }
  throw new InputError(
    `${source} has no ${kind} named "${name}" (it has: ${namesIn(parts, kind).join(', ') || 'none'})`,
    'Choose a context with --context, or fix the kubeconfig.',
  );
}

/** Whoever controls a host must not gain the operator's machine by leaving a kubeconfig there. */
function refuseLocalEffects(
  cluster: Kubeconfig['cluster'],
  user: Kubeconfig['user'],
  source: string,
): void {
  const effects = {
    exec: user.exec,
    'auth-provider': user['auth-provider'],
    tokenFile: user.tokenFile,
    'client-certificate': user['client-certificate'],
    'client-key': user['client-key'],
    'certificate-authority': cluster['certificate-authority'],
    'proxy-url': cluster['proxy-url'],
  };
  const used = Object.entries(effects).filter(([, value]) => Boolean(value));
  if (used.length === 0) return;
  throw new InputError(
    `${source} sets ${used.map(([name]) => name).join(' and ')}, ` +
      'but a kubeconfig found on a host may not run programs or read files on this machine',
    'Pass your own with --kubeconfig.',
  );
}

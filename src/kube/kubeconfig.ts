import { createReadStream } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { LineCounter, parseAllDocuments } from 'yaml';
import * as z from 'zod/mini';
import { InputError, messageOf } from '../core/model/input-error.ts';
import { readAtMost } from '../host/bounded-read.ts';
import { decodeSaved } from '../host/saved-text.ts';

const MAX_FILE_BYTES = 4 * 2 ** 20;

export type KubeconfigInput = ({ readonly text: string } | { readonly path: string }) & {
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
const ContextEntry = z.object({ cluster: z.string(), user: Text });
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
  readonly server: URL;
  readonly cluster: z.infer<typeof ClusterEntry>;
  readonly user: z.infer<typeof UserEntry>;
  readonly ca: Buffer | undefined;
  readonly cert: Buffer | undefined;
  readonly key: Buffer | undefined;
  /** Where its relative paths start. */
  readonly folder: string;
}

export async function readKubeconfig(input: KubeconfigInput): Promise<Kubeconfig> {
  const { source } = input;
  const text = 'text' in input ? input.text : decodeSaved(await readSmallFile(input.path, source));
  const document = validate(Document, parseYaml(text, source), source, []);
  const contextName = input.context || document['current-context'];
  if (!contextName) {
    const names = (document.contexts ?? []).map(({ name }) => name).join(', ');
    if (!names) throw malformed(source, 'has no contexts');
    throw new InputError(`${source} has no current-context`, `Pass --context, one of: ${names}.`);
  }
  const context = choose(document, 'context', contextName, ContextEntry, source);
  const cluster = choose(document, 'cluster', context.cluster, ClusterEntry, source);
  const user = context.user ? choose(document, 'user', context.user, UserEntry, source) : {};
  if (!input.trusted) refuseLocalEffects(cluster, user, source);
  refuseUnsupported(cluster, user, source);

  const folder = 'path' in input ? dirname(resolve(input.path)) : process.cwd();
  const load = async (data?: string | null, file?: string | null): Promise<Buffer | undefined> => {
    if (data) return Buffer.from(data, 'base64');
    return file ? readSmallFile(resolve(folder, file), `a file that ${source} names`) : undefined;
  };
  return {
    source,
    server: parseServer(cluster.server ?? '', `the server of "${context.cluster}" in ${source}`),
    cluster,
    user,
    ca: await load(cluster['certificate-authority-data'], cluster['certificate-authority']),
    cert: await load(user['client-certificate-data'], user['client-certificate']),
    key: await load(user['client-key-data'], user['client-key']),
    folder,
  };
}

export function parseServer(text: string, what: string): URL {
  const trimmed = text.trim();
  const spelled = trimmed.includes('://') ? trimmed : `https://${trimmed}`;
  const url = URL.canParse(spelled) ? new URL(spelled) : undefined;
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
  new InputError(`${source} ${problem}`, 'Mend the kubeconfig, or pass another with --kubeconfig.');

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
  if (values.length === 0) throw malformed(source, 'is empty');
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

function choose<T>(
  document: z.infer<typeof Document>,
  kind: 'context' | 'cluster' | 'user',
  name: string,
  shape: z.ZodMiniType<T>,
  source: string,
): T {
  const entries = document[`${kind}s`] ?? [];
  const [entry, twin] = entries.filter((it) => it.name === name);
  if (twin) throw malformed(source, `has more than one ${kind} named "${name}"`);
  if (entry) return validate(shape, entry[kind] ?? {}, source, [`${kind}s`, name]);
  const names = entries.map((it) => it.name).join(', ') || 'none';
  throw new InputError(
    `${source} has no ${kind} named "${name}" (it has: ${names})`,
    'Choose a context with --context, or mend the kubeconfig.',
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
  };
  const used = Object.entries(effects).filter(([, value]) => Boolean(value));
  if (used.length === 0) return;
  throw new InputError(
    `${source} sets ${used.map(([name]) => name).join(' and ')}, ` +
      'but a kubeconfig found on a host may not run programs or read files on this machine',
    'Pass your own with --kubeconfig.',
  );
}

function refuseUnsupported(
  cluster: Kubeconfig['cluster'],
  user: Kubeconfig['user'],
  source: string,
): void {
  const next = 'Run `kubectl proxy`, and pass a kubeconfig whose server is the address it prints.';
  if (cluster['proxy-url']) {
    throw new InputError(`${source} sets proxy-url, which quorate does not follow`, next);
  }
  if (user['auth-provider']) {
    throw new InputError(`${source} sets auth-provider; quorate runs only exec plugins`, next);
  }
}

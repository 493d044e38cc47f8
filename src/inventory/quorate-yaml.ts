import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { isMap, isScalar, isSeq, type Node } from 'yaml';
import * as z from 'zod/mini';
import { InputError } from '../core/model/input-error.ts';
import { malformed, MAX_FILE_BYTES } from '../etcd/config/reading.ts';
import { lineNumber } from '../etcd/config/syntax/traced.ts';
import { isNull, typeOfPlain, YamlTree } from '../etcd/config/syntax/yaml-tree.ts';
import type { Access } from '../host/host.ts';
import {
  faultsAcrossKeys,
  faultsOfIssue,
  HOST_PATHS,
  loose,
  quoted,
  type Fault,
  type Path,
} from './faults.ts';
import { readText } from './read-text.ts';
import { QuorateYaml, type ClusterEntry, type HostEntry } from './schema.ts';
import { splitCommand } from './split-command.ts';
import type { ClusterTarget, HostTarget } from './target.ts';

const MAX_FAULTS_SHOWN = 50;
/** Deeper than the format goes. */
const MAX_DEPTH = 8;

/** Throws one InputError that lists all that is wrong with the file. */
export async function readQuorateYaml(path: string): Promise<ClusterTarget[]> {
  const text = await readText(path, '--config', MAX_FILE_BYTES);
  const tree = YamlTree.of(path, text.replaceAll(/\r\n?/g, '\n'));
  const [root, second] = tree.roots;
  if (!root)
    throw new InputError(`${path} is empty`, 'Begin it with "version: 1" and "clusters:".');

  const faults: Fault[] = [];
  const data = dataOf(tree, root, [], faults);
  const { version } = loose(data);
  if (typeof version === 'number' && version > 1) {
    const cause = `version ${version} is newer than this quorate, which reads version 1`;
    throw malformed(tree.file, offsetOf(tree, ['version']), cause, 'Upgrade quorate.');
  }
  if (second)
    faults.push({
      path: [],
      offset: second.range?.[0],
      message: 'a second document; list all clusters in the first',
    });
  const result = z.safeParse(QuorateYaml, data, { reportInput: true });
  const all = [
    ...faults,
    ...(result.error?.issues.flatMap(faultsOfIssue) ?? []),
    ...faultsAcrossKeys(data),
  ];
  if (!result.success || all.length > 0) throw report(tree, all);
  return result.data.clusters.map((cluster) => targetOf(cluster, path));
}

/** Scalars stay as typed, so that 01 and no are names, except under the keys that take no text. */
function dataOf(tree: YamlTree, node: Node | undefined, path: Path, faults: Fault[]): unknown {
  if (path.length > MAX_DEPTH) return {};
  if (isSeq(node))
    return tree.items(node).map((item, at) => dataOf(tree, item, [...path, at], faults));
  if (isMap(node)) {
    const own = new Set<string>();
    const fields = tree.fields(node);
    for (const { key } of fields.filter(({ map }) => map === node)) {
      if (own.has(key))
        faults.push({ path: [...path, key], message: `${quoted(key)} is given twice` });
      own.add(key);
    }
    // A list of exceptions whose items have all been commented out is no mistake.
    const given = fields.filter(({ key, node: value }) => key !== 'ignore' || !isNull(value));
    return Object.fromEntries(
      given.map(({ key, node: value }) => [key, dataOf(tree, value, [...path, key], faults)]),
    );
  }
  const text = isScalar(node) ? (node.source ?? '') : '';
  const key = path.at(-1);
  const isName = key === 'name' && /^null$/i.test(text);
  if (isNull(node) && !isName) return null;
  const { type, value } = typeOfPlain(text);
  if (key === 'version' && type === 'number') return Number(value);
  return (key === 'local' || key === 'sudo') && type === 'boolean' ? value === 'true' : text;
}

/** Of the last step of the path that the file has. */
function offsetOf(tree: YamlTree, path: Path): number {
  let node: Node | undefined = tree.roots[0];
  let offset = node?.range?.[0] ?? 0;
  for (const step of path) {
    const field = tree.field(node, String(step));
    node = isSeq(node) ? tree.resolve(node.items[Number(step)]) : field?.node;
    offset = (tree.resolve(field?.pair.key) ?? node)?.range?.[0] ?? offset;
  }
  return offset;
}

function report(tree: YamlTree, faults: readonly Fault[]): InputError {
  const { path, value } = tree.file;
  const shown = faults
    .slice(0, MAX_FAULTS_SHOWN)
    .map((fault) => ({ ...fault, offset: fault.offset ?? offsetOf(tree, fault.path) }))
    .sort((a, b) => a.offset - b.offset);
  const lines = shown.map(({ message, offset }) => `line ${lineNumber(value, offset)}: ${message}`);
  if (faults.length > shown.length) lines.push(`and ${faults.length - shown.length} more`);
  const next = 'docs/configuration.md describes each key.';
  if (lines.length === 1) return new InputError(`${path}, ${lines[0]}`, `Fix that line; ${next}`);
  const cause = [`${path} has ${faults.length} problems:`, ...lines].join('\n  ');
  return new InputError(cause, `Fix those lines; ${next}`);
}

type Locate = (path: string | undefined) => string | undefined;

function targetOf(cluster: ClusterEntry, source: string): ClusterTarget {
  const here: Locate = (path) =>
    path &&
    (path.startsWith('~/') ? join(homedir(), path.slice(2)) : resolve(dirname(source), path));
  const { tls, hosts } = cluster;
  return {
    name: cluster.name ?? 'main',
    source,
    tls: tls && { ca: here(tls.ca), cert: here(tls.cert), key: here(tls.key) },
    endpoints: cluster.endpoints ?? [],
    user: cluster.user,
    passwordFile: here(cluster.passwordFile),
    kubeconfig: here(cluster.kubeconfig),
    context: cluster.context,
    statefulSet: cluster.statefulSet,
    namespace: cluster.namespace,
    hosts: hosts?.map((host) => hostOf(host, here(cluster.sshConfig), here)) ?? [],
    inventory: hosts !== undefined,
    ignore: cluster.ignore ?? [],
  };
}

function hostOf(host: HostEntry, sshConfig: string | undefined, here: Locate): HostTarget {
  const paths = HOST_PATHS.map((key) => [key, host.local ? here(host[key]) : host[key]] as const);
  const declared = { ...Object.fromEntries(paths), start: host.start, stop: host.stop };
  return { name: host.name, access: accessOf(host, sshConfig, here), declared };
}

function accessOf(
  { name, ssh, exec, sudo }: HostEntry,
  sshConfig: string | undefined,
  here: Locate,
): Access {
  if (ssh)
    return { kind: 'ssh', destination: ssh, options: sshConfig ? ['-F', sshConfig] : [], sudo };
  if (!exec) return { kind: 'local' };
  const words = typeof exec === 'string' ? splitCommand(exec) : exec;
  const [program = '', ...args] = words.map((word) => word.replaceAll('{host}', () => name));
  return {
    kind: 'exec',
    prefix: [(program.includes('/') && here(program)) || program, ...args],
    sudo,
  };
}

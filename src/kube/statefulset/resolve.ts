// A container's variables and mounted files, as the kubelet works them out.
import { posix } from 'node:path';
import type { Container, Pod, Volume } from './objects.ts';

type SourceKind = 'secrets' | 'configmaps';
/** A Secret's or a ConfigMap's content. One that may not be read is unknown, and not absent. */
export type Content = ReadonlyMap<string, Buffer> | 'absent' | 'unknown';
export type ReadSource = (kind: SourceKind, name: string) => Promise<Content>;

export interface Variables {
  /** Undefined for one that is set to something unknown. */
  readonly values: ReadonlyMap<string, string | undefined>;
  /** The values that came from a Secret. */
  readonly fromSecrets: readonly string[];
  /** A source that could not be read may set more. */
  readonly open: boolean;
}

/** Variables that refer to each other could double at each line. */
const MAX_VALUE = 2 ** 20;

export async function variablesOf(
  pod: Pod,
  container: Container,
  read: ReadSource,
): Promise<Variables> {
  const contentOf = (
    secret?: { name: string },
    map?: { name: string },
  ): Promise<Content> | Content => {
    if (secret) return read('secrets', secret.name);
    return map ? read('configmaps', map.name) : 'unknown';
  };
  const [wholes, singles] = await Promise.all([
    Promise.all(
      container.envFrom.map(async (from) => contentOf(from.secretRef, from.configMapRef)),
    ),
    Promise.all(
      container.env.map(async ({ valueFrom }) =>
        contentOf(valueFrom?.secretKeyRef, valueFrom?.configMapKeyRef),
      ),
    ),
  ]);
  const values = new Map<string, string | undefined>();
  const fromSecrets: string[] = [];
  const set = (name: string, value: string | undefined, isSecret = false): void => {
    values.set(name, value);
    if (isSecret && value) fromSecrets.push(value);
  };
  for (const [at, { prefix = '', secretRef }] of container.envFrom.entries()) {
    const content = wholes[at];
    if (typeof content !== 'object') continue;
    for (const [key, value] of content)
      set(prefix + key, value.toString(), secretRef !== undefined);
  }
  for (const [at, { name, value = '', valueFrom }] of container.env.entries()) {
    const reference = valueFrom?.secretKeyRef ?? valueFrom?.configMapKeyRef;
    const content = singles[at];
    if (!valueFrom) set(name, expand(value, values));
    else if (!reference) set(name, fieldOf(pod, valueFrom.fieldRef?.fieldPath ?? ''));
    else {
      const found = typeof content === 'object' ? content.get(reference.key) : undefined;
      if (found || content === 'unknown' || !reference.optional)
        set(name, found?.toString(), valueFrom.secretKeyRef !== undefined);
    }
  }
  return { values, fromSecrets, open: wholes.includes('unknown') };
}

/** The kubelet's $(NAME), which stays as it is where nothing has set NAME yet. */
function expand(text: string, values: Variables['values']): string | undefined {
  let isKnown = true;
  let length = text.length;
  const expanded = text.replace(/\$\$|\$\(([^)]*)\)/g, (whole, name: string | undefined) => {
    if (name === undefined) return '$';
    const value = values.has(name) ? values.get(name) : whole;
    length += value?.length ?? 0;
    isKnown &&= value !== undefined && length <= MAX_VALUE;
    return isKnown ? (value ?? '') : '';
  });
  return isKnown ? expanded : undefined;
}

function fieldOf({ metadata, spec, status }: Pod, path: string): string | undefined {
  const [, group, key = ''] = /^metadata\.(labels|annotations)\['(.+)'\]$/.exec(path) ?? [];
  if (group === 'labels' || group === 'annotations')
    return new Map(Object.entries(metadata[group] ?? {})).get(key) ?? '';
  return new Map([
    ['metadata.name', metadata.name],
    ['metadata.namespace', metadata.namespace],
    ['metadata.uid', metadata.uid],
    ['spec.nodeName', spec.nodeName],
    ['spec.serviceAccountName', spec.serviceAccountName],
    ['status.podIP', status?.podIP],
    ['status.hostIP', status?.hostIP],
  ]).get(path);
}

/** The volume that a path of the container lies on, and the path inside that. */
export function mountOf(
  pod: Pod,
  container: Container,
  path: string,
): { volume: Volume | undefined; name: string; inside: string } | undefined {
  const absolute = posix.resolve('/', container.workingDir ?? '', path);
  const mount = container.volumeMounts
    .map((one) => ({ ...one, mountPath: posix.resolve('/', one.mountPath) }))
    .toSorted((a, b) => b.mountPath.length - a.mountPath.length)
    .find(({ mountPath }) => `${absolute}/`.startsWith(posix.join(mountPath, '/')));
  return (
    mount && {
      name: mount.name,
      volume: pod.spec.volumes.find(({ name }) => name === mount.name),
      inside: posix.join(mount.subPath ?? '', posix.relative(mount.mountPath, absolute)),
    }
  );
}

/** Undefined unless it comes from a Secret or a ConfigMap that could be read. */
export async function mountedFile(
  pod: Pod,
  container: Container,
  path: string,
  read: ReadSource,
): Promise<Buffer | undefined> {
  const { volume, inside = '' } = mountOf(pod, container, path) ?? {};
  if (!volume) return undefined;
  const own = {
    secret: volume.secret && { name: volume.secret.secretName, items: volume.secret.items },
    configMap: volume.configMap,
  };
  // Of two sources with one path, the later wins.
  for (const { secret, configMap } of (volume.projected?.sources ?? [own]).toReversed()) {
    const source = secret ?? configMap;
    const key = source?.items.length
      ? source.items.find((item) => posix.normalize(item.path) === inside)?.key
      : inside;
    if (!source || key === undefined) continue;
    const content = await read(secret ? 'secrets' : 'configmaps', source.name);
    if (typeof content === 'object' && content.has(key)) return content.get(key);
  }
  return undefined;
}

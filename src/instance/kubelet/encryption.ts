import { posix } from 'node:path';
import { parse } from 'yaml';
import { containerCommand } from '../../etcd/config/formats/pod.ts';
import { decodeSaved } from '../../host/files/saved-text.ts';
import type { Files } from '../../host/host.ts';
import { ifAllowed } from '../../host/scripts.ts';
import * as z from 'zod/mini';

const MAX_BYTES = 1 << 20;

const Pod = z.object({
  spec: z.object({
    containers: z.array(
      z.object({
        volumeMounts: z.array(
          z.object({ name: z.string(), mountPath: z.string(), subPath: z.optional(z.string()) }),
        ),
      }),
    ),
    volumes: z.array(
      z.object({ name: z.string(), hostPath: z.optional(z.object({ path: z.string() })) }),
    ),
  }),
});

/** The EncryptionConfiguration that an API server's manifest names. It holds keys. */
export async function readEncryptionConfig(
  files: Files,
  manifest: string,
): Promise<string | undefined> {
  const text = (await ifAllowed(files.read(manifest, MAX_BYTES)))?.toString();
  const path = text && containerCommand(text)?.flags['encryption-provider-config'];
  if (!text || !path) return undefined;
  const bytes = await ifAllowed(files.read(onHost(path, text), MAX_BYTES));
  return bytes && decodeSaved(bytes);
}

function onHost(path: string, manifest: string): string {
  const spec = Pod.safeParse(parse(manifest, { logLevel: 'silent', uniqueKeys: false })).data?.spec;
  const [mount] = (spec?.containers[0]?.volumeMounts ?? [])
    .filter(({ mountPath }) => !posix.relative(mountPath, path).startsWith('..'))
    .sort((a, b) => b.mountPath.length - a.mountPath.length);
  const source = spec?.volumes.find(({ name }) => name === mount?.name)?.hostPath?.path;
  return mount && source
    ? posix.join(source, mount.subPath ?? '', posix.relative(mount.mountPath, path))
    : path;
}

import { createDecipheriv } from 'node:crypto';
import { xsalsa20poly1305 } from '@noble/ciphers/salsa.js';
import { parse } from 'yaml';
import * as z from 'zod/mini';

const Provider = z.optional(
  z.object({ keys: z.array(z.object({ name: z.string(), secret: z.string() })) }),
);
const Configuration = z.object({
  resources: z.array(
    z.object({
      providers: z.array(z.object({ aescbc: Provider, aesgcm: Provider, secretbox: Provider })),
    }),
  ),
});

export interface EncryptionKey {
  readonly provider: string;
  readonly name: string;
  readonly secret: Buffer;
}

/** The local keys of an EncryptionConfiguration. No error comes out, since one would quote them. */
export function keysIn(configuration: string): EncryptionKey[] {
  try {
    const { resources } = Configuration.parse(
      parse(configuration.replace(/\r\n?/g, '\n'), { logLevel: 'error' }),
    );
    return resources
      .flatMap(({ providers }) => providers.flatMap((one) => Object.entries(one)))
      .flatMap(([provider, { keys }]) =>
        keys.map(({ name, secret }) => ({ provider, name, secret: Buffer.from(secret, 'base64') })),
      );
  } catch {
    return [];
  }
}

interface Encrypted {
  readonly provider: string;
  /** Of the key. */
  readonly name: string;
  readonly data: Buffer;
}

export function encryptedIn(value: Buffer): Encrypted | undefined {
  const [head, provider = '', name = ''] =
    /^k8s:enc:(\w+):v\d+:([^:]*):/.exec(value.toString('latin1', 0, 512)) ?? [];
  return head === undefined ? undefined : { provider, name, data: value.subarray(head.length) };
}

/** What each key of that name makes of it. Two resources may use one name for different keys. */
export const decrypt = (
  { provider, name, data }: Encrypted,
  etcdKey: Buffer,
  keys: readonly EncryptionKey[],
): Buffer[] =>
  keys
    .filter((key) => key.provider === provider && key.name === name)
    .flatMap(({ secret }) => {
      try {
        return [open(provider, secret, data, etcdKey)];
      } catch {
        return [];
      }
    });

function open(provider: string, secret: Buffer, data: Buffer, etcdKey: Buffer): Buffer {
  if (provider === 'secretbox')
    return Buffer.from(xsalsa20poly1305(secret, data.subarray(0, 24)).decrypt(data.subarray(24)));
  const bits = (secret.length * 8) as 128 | 192 | 256;
  if (provider === 'aescbc') {
    const cbc = createDecipheriv(`aes-${bits}-cbc`, secret, data.subarray(0, 16));
    return Buffer.concat([cbc.update(data.subarray(16)), cbc.final()]);
  }
  const gcm = createDecipheriv(`aes-${bits}-gcm`, secret, data.subarray(0, 12));
  gcm.setAAD(etcdKey).setAuthTag(data.subarray(-16));
  return Buffer.concat([gcm.update(data.subarray(12, -16)), gcm.final()]);
}

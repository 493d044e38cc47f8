import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { InputError } from '../../core/model/input-error.ts';

/** The PEM contents of files, not their paths. */
export interface TlsMaterial {
  readonly ca?: string | Buffer;
  readonly cert?: string | Buffer;
  readonly key?: string | Buffer;
  readonly insecureSkipVerify?: boolean;
}

/** Throws an InputError if the material cannot work. `paths` name the files in its message. */
export function checkTlsMaterial(
  { ca, cert, key }: TlsMaterial,
  paths: { readonly ca?: string; readonly cert?: string; readonly key?: string } = {},
): void {
  const certName = `the client certificate ${paths.cert ?? ''}`.trim();
  const keyName = `the client key ${paths.key ?? ''}`.trim();
  if (ca !== undefined) readCertificates(ca.toString(), `the CA file ${paths.ca ?? ''}`.trim());
  if (cert === undefined && key === undefined) return;
  if (cert === undefined || key === undefined) {
    const cause = cert === undefined ? `${keyName} has no certificate` : `${certName} has no key`;
    throw new InputError(cause, 'Give both the certificate and its key.');
  }
  const [leaf] = readCertificates(cert.toString(), certName);
  if (leaf?.checkPrivateKey(readKey(key.toString(), keyName))) return;
  throw new InputError(
    `${keyName} does not belong to ${certName}`,
    'Give the key that this certificate was issued for.',
  );
}

function readCertificates(text: string, name: string): X509Certificate[] {
  const blocks = text.match(/-----BEGIN CERTIFICATE-----[^-]*(-----END CERTIFICATE-----)?/g);
  const next = 'Give a PEM file with a line "-----BEGIN CERTIFICATE-----".';
  if (!blocks) {
    const holds = text.includes('PRIVATE KEY') ? 'a key, not a certificate' : 'no certificate';
    throw new InputError(`${name} holds ${holds}`, next);
  }
  try {
    return blocks.map((block) => new X509Certificate(block));
  } catch (error) {
    throw new InputError(`${name} holds a damaged certificate`, next, { cause: error });
  }
}

function readKey(text: string, name: string): KeyObject {
  if (/BEGIN ENCRYPTED PRIVATE KEY|Proc-Type: *4, *ENCRYPTED/.test(text)) {
    throw new InputError(
      `${name} is encrypted`,
      'Give a decrypted copy, made with: openssl pkey -in KEY -out COPY',
    );
  }
  try {
    return createPrivateKey(text);
  } catch (error) {
    const swapped = text.includes('BEGIN CERTIFICATE') && !text.includes('PRIVATE KEY');
    throw new InputError(
      `${name} holds ${swapped ? 'a certificate, not a key' : 'no usable private key'}`,
      'Give a PEM file with a line such as "-----BEGIN PRIVATE KEY-----".',
      { cause: error },
    );
  }
}

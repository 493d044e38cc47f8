import { createPrivateKey, KeyObject, randomBytes, webcrypto } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { x509 } from '../host/x509.ts';

export interface TlsPaths {
  readonly ca: string;
  readonly cert: string;
  readonly key: string;
}

export interface CertificateOptions {
  /** etcd's user. Without one, a client must log in with a password. */
  readonly commonName?: string;
  /** DNS names and IP addresses. */
  readonly names?: readonly string[];
  /** A year by default; negative for one that has expired. */
  readonly daysLeft?: number;
  /** As from a web server's profile: it cannot be used to call. */
  readonly servesOnly?: boolean;
}

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const ISSUER = 'CN=quorate lab CA';
const { subtle } = webcrypto;

export async function createAuthority(folder: string): Promise<void> {
  const keys = await subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const usages = x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign;
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    ...validity(3650),
    name: ISSUER,
    keys,
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(usages, true),
    ],
  });
  await save(join(folder, 'ca'), certificate, keys.privateKey);
}

/** Writes `<stem>.crt` and `<stem>.key`, signed by the authority in `folder`. */
export async function issue(
  folder: string,
  stem: string,
  { commonName, names = [], daysLeft = 365, servesOnly }: CertificateOptions,
): Promise<TlsPaths> {
  const keys = await subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const { serverAuth, clientAuth } = x509.ExtendedKeyUsage;
  const alternatives = names.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value }) as const);
  const certificate = await x509.X509CertificateGenerator.create({
    ...validity(daysLeft),
    subject: [{ O: ['quorate lab'] }, ...(commonName ? [{ CN: [commonName] }] : [])],
    issuer: ISSUER,
    publicKey: keys.publicKey,
    signingKey: await authorityKey(folder),
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      // etcd's JSON gateway calls its own gRPC port with the server's certificate.
      new x509.ExtendedKeyUsageExtension([
        ...(names.length ? [serverAuth] : []),
        ...(servesOnly ? [] : [clientAuth]),
      ]),
      ...(names.length ? [new x509.SubjectAlternativeNameExtension(alternatives)] : []),
    ],
  });
  await save(stem, certificate, keys.privateKey);
  return { ca: join(folder, 'ca.crt'), cert: `${stem}.crt`, key: `${stem}.key` };
}

/** A revocation list, in DER, of the certificates in these files. */
export async function revocationList(folder: string, files: readonly string[]): Promise<Buffer> {
  const texts = await Promise.all(files.map((file) => readFile(file, 'utf8')));
  const list = await x509.X509CrlGenerator.create({
    issuer: ISSUER,
    signingKey: await authorityKey(folder),
    signingAlgorithm: ALGORITHM,
    entries: texts.map((text) => ({ serialNumber: new x509.X509Certificate(text).serialNumber })),
  });
  return Buffer.from(list.rawData);
}

function validity(daysLeft: number): { serialNumber: string; notBefore: Date; notAfter: Date } {
  const inDays = (days: number): Date => new Date(Date.now() + days * 86_400_000);
  return {
    serialNumber: `01${randomBytes(12).toString('hex')}`,
    notBefore: inDays(Math.min(daysLeft, 0) - 1),
    notAfter: inDays(daysLeft),
  };
}

async function authorityKey(folder: string): Promise<webcrypto.CryptoKey> {
  const key = createPrivateKey(await readFile(join(folder, 'ca.key')));
  const der = key.export({ type: 'pkcs8', format: 'der' });
  return subtle.importKey('pkcs8', der, ALGORITHM, false, ['sign']);
}

async function save(
  stem: string,
  certificate: InstanceType<typeof x509.X509Certificate>,
  key: webcrypto.CryptoKey,
): Promise<void> {
  const pem = KeyObject.from(key).export({ type: 'pkcs8', format: 'pem' });
  await writeFile(`${stem}.key`, pem, { mode: 0o600 });
  await writeFile(`${stem}.crt`, `${certificate.toString('pem')}\n`);
}

import { X509Certificate } from 'node:crypto';
import { resolve } from 'node:path';
import { createSecureContext, type SecureContext } from 'node:tls';
import { messageOf } from '../core/model/input-error.ts';
import { decodeSaved } from '../host/files/saved-text.ts';
import { runPlugin } from './exec-plugin.ts';
import { malformed, readSmallFile, type Kubeconfig } from './kubeconfig.ts';

const TOKEN_FILE_LIFE_MS = 60_000;

export interface Credentials {
  readonly headers: Readonly<Record<string, string | string[]>>;
  readonly secureContext: SecureContext;
  readonly expiresAtMs: number;
}

interface CredentialStore {
  get(): Promise<Credentials>;
  /** The server turned these away: fetch others next time. */
  reject(credentials: Credentials): void;
}

/** Requests made together share one run of the plugin. */
export function storeCredentials(config: Kubeconfig, closed: AbortSignal): CredentialStore {
  let current: Credentials | undefined;
  let pending: Promise<Credentials> | undefined;
  return {
    async get() {
      if (current && Date.now() < current.expiresAtMs) return current;
      pending ??= fetchCredentials(config, closed).finally(() => (pending = undefined));
      current = await pending;
      return current;
    },
    reject(credentials) {
      if (current === credentials) current = undefined;
    },
  };
}

async function fetchCredentials(config: Kubeconfig, closed: AbortSignal): Promise<Credentials> {
  const { user, source } = config;
  let token = user.token ?? undefined;
  let { cert, key }: { cert?: Buffer | string; key?: Buffer | string } = config;
  let expiresAtMs = Infinity;
  if (user.tokenFile) {
    const path = resolve(config.folder, user.tokenFile);
    token = decodeSaved(await readSmallFile(path, `the tokenFile of ${source}`));
    expiresAtMs = Date.now() + TOKEN_FILE_LIFE_MS;
  } else if (user.exec && !token && !cert) {
    const status = await runPlugin(config, user.exec, closed);
    token = status.token ?? undefined;
    cert = status.clientCertificateData ?? undefined;
    key = status.clientKeyData ?? undefined;
    if (status.expirationTimestamp) expiresAtMs = Date.parse(status.expirationTimestamp);
  }

  const headers: Record<string, string | string[]> = {};
  if (token) {
    if (!/^[!-~]+$/.test(token.trim()))
      throw malformed(source, 'gives a token that is not one word');
    headers['authorization'] = `Bearer ${token.trim()}`;
  } else if (user.username) {
    const pair = Buffer.from(`${user.username}:${user.password ?? ''}`);
    headers['authorization'] = `Basic ${pair.toString('base64')}`;
  }
  if (user.as) headers['impersonate-user'] = user.as;
  if (user['as-groups']?.length) headers['impersonate-group'] = user['as-groups'];
  return { headers, secureContext: secureContextOf(config, cert, key), expiresAtMs };
}

function secureContextOf(
  { ca, source }: Kubeconfig,
  cert: Buffer | string | undefined,
  key: Buffer | string | undefined,
): SecureContext {
  if (!cert !== !key) throw malformed(source, 'gives only one of a client certificate and its key');
  try {
    // Node ignores an authority that it cannot parse, and would then blame the server.
    if (ca) new X509Certificate(ca);
    return createSecureContext({ ca, cert, key });
  } catch (error) {
    throw malformed(source, `gives a certificate or key that is unusable (${messageOf(error)})`);
  }
}

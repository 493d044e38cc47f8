import { readFileSync } from 'node:fs';
import { request as plainRequest } from 'node:http';
import { Agent, request as tlsRequest } from 'node:https';
import { text } from 'node:stream/consumers';
import { checkServerIdentity } from 'node:tls';
import type { TlsPaths } from './certificates.ts';

interface HttpOptions {
  /** Posted as JSON. */
  readonly body?: object;
  readonly token?: string | undefined;
  readonly agent?: Agent | undefined;
  readonly timeoutMs?: number;
}

/** The body of a successful reply. Anything else throws. */
export function http(url: string, options: HttpOptions = {}): Promise<string> {
  const { body, token, agent, timeoutMs = 3000 } = options;
  const request = url.startsWith('https:') ? tlsRequest : plainRequest;
  return new Promise((resolve, reject) => {
    const settings = {
      method: body ? 'POST' : 'GET',
      headers: token ? { authorization: token } : {},
      agent,
      signal: AbortSignal.timeout(timeoutMs),
    };
    request(url, settings, (response) => {
      text(response).then((reply) => {
        if (response.statusCode === 200) resolve(reply);
        else reject(new Error(`${url} answered ${response.statusCode}: ${reply.trim()}`));
      }, reject);
    })
      .on('error', reject)
      .end(body && JSON.stringify(body));
  });
}

export const tlsAgent = ({ ca, cert, key }: TlsPaths): Agent =>
  new Agent({
    keepAlive: true,
    ca: readFileSync(ca),
    cert: readFileSync(cert),
    key: readFileSync(key),
    // Some releases of Node fail to match an IPv6 address; every lab certificate has this name.
    checkServerIdentity: (_, certificate) => checkServerIdentity('localhost', certificate),
  });

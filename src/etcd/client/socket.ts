import { once } from 'node:events';
import type { IncomingHttpHeaders } from 'node:http';
import { isIP } from 'node:net';
import type { Duplex } from 'node:stream';
import {
  connect as connectTls,
  createSecureContext,
  type SecureContext,
  type TLSSocket,
} from 'node:tls';
import { messageOf } from '../../core/model/input-error.ts';
import { Served } from '../../core/model/observation.ts';
import { codesOf, dialDirectly, type Dial } from '../../host/network/tcp.ts';
import { parseEndpoint, type Endpoint } from './endpoint.ts';
import { EtcdError, type Outcome } from './outcome.ts';
import type { TlsMaterial } from './tls-material.ts';

export interface Page {
  readonly text: string;
  readonly headers: IncomingHttpHeaders;
}

export interface Target {
  readonly url: string;
  readonly tls?: TlsMaterial;
  /** By default, straight from this machine. */
  readonly dial?: Dial;
  /** What a time-out adds for the tunnels that `dial` may use. */
  readonly allowanceMs?: () => number;
  /** Gets a page on a connection that is open already, which spares a tunnel and a handshake. */
  readonly page?: (path: string, timeoutMs: number) => Promise<Outcome<{ page: Page | undefined }>>;
  /** Told at each handshake, before the certificate is judged. */
  readonly onServed?: (served: Served) => void;
}

const REFUSALS: Readonly<Record<string, string>> = {
  ECONNREFUSED: 'connection refused',
  EHOSTUNREACH: 'no route to host',
  EHOSTDOWN: 'no route to host',
  ENETUNREACH: 'no route to its network',
  ENOTFOUND: 'its name is not known',
  EAI_AGAIN: 'its name cannot be looked up',
};

/** How long a server gets to speak first, or to hang up, when we try to learn why it did. */
const LISTEN_MS = 300;

/** A call takes up to so many round trips: who is there, a refusal, a login, and the call. */
const ROUND_TRIPS = 4;

/** One attempt to talk to a port: opens its sockets, explains its failures, and closes them all. */
export class Link {
  readonly #target: Target;
  readonly #protocol: 'h2' | 'http/1.1';
  readonly #closing = new AbortController();
  readonly #sockets: Duplex[] = [];
  #connected = false;
  #secured = false;
  /** How long each stage of the opening took: at least a round trip each. */
  readonly #stagesMs: number[] = [];

  constructor(target: Target, protocol: 'h2' | 'http/1.1') {
    this.#target = target;
    this.#protocol = protocol;
  }

  get endpoint(): Endpoint {
    const { ca, cert, insecureSkipVerify } = this.#target.tls ?? {};
    try {
      return parseEndpoint(this.#target.url, Boolean(ca ?? cert ?? insecureSkipVerify));
    } catch (error) {
      throw new EtcdError('no-connection', messageOf(error));
    }
  }

  get authority(): string {
    const { address, port } = this.endpoint;
    return `${address.includes(':') ? `[${address.replace(/%.*/, '')}]` : address}:${port}`;
  }

  /** Past the TLS handshake, where there is one. */
  get isOpen(): boolean {
    return this.#connected && (this.#secured || !this.endpoint.secure);
  }

  async open(): Promise<Duplex> {
    const socket = await this.timed(this.#dial());
    this.#connected = true;
    if (!this.endpoint.secure) return socket;
    const secured = await this.timed(this.#handshake(socket)).catch(async (error: unknown) => {
      throw await this.explain(error);
    });
    this.#secured = true;
    return secured;
  }

  /** Notes how long a stage of the opening takes. */
  async timed<T>(stage: Promise<T>): Promise<T> {
    const startedMs = performance.now();
    const result = await stage;
    this.#stagesMs.push(performance.now() - startedMs);
    return result;
  }

  /** The time that belongs to the path, and not to the member. */
  allowanceMs(): number {
    const openingMs = this.#stagesMs.reduce((sum, ms) => sum + ms, 0);
    const measuredMs = openingMs + ROUND_TRIPS * Math.max(0, ...this.#stagesMs);
    return Math.max(measuredMs, this.#target.allowanceMs?.() ?? 0);
  }

  close(): void {
    this.#closing.abort();
    for (const socket of this.#sockets.toReversed()) socket.destroy();
  }

  timedOut(limitMs: number): EtcdError {
    const limit = `within ${Math.round(limitMs) / 1000} s`;
    return this.#connected
      ? new EtcdError('hung', `it accepts connections, but gave no answer ${limit}`)
      : new EtcdError('no-connection', `no connection ${limit}`);
  }

  /** Why a connection failed before the server's first proper words. */
  async explain(error: unknown): Promise<EtcdError> {
    const known = this.#recognise(error);
    if (known) return known;
    // A server that hangs up may be a dying etcd or the wrong kind of port, so look once more.
    const seen = await this.#lookAgain().catch((again: unknown) => this.#recognise(again));
    return seen ?? hungUp();
  }

  #recognise(error: unknown): EtcdError | undefined {
    if (error instanceof EtcdError) return error;
    const code = codesOf(error).join(' ');
    const alert = /ALERT_(\w*CERTIFICATE\w*|UNKNOWN_CA|ACCESS_DENIED|DECRYPT_ERROR)/.exec(
      code,
    )?.[1];
    if (alert) return this.#clientCertFault(alert.toLowerCase().replaceAll('_', ' '));
    if (/WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/.test(code)) return withoutTls();
    if (/ERR_SSL_/.test(code)) return new EtcdError('not-etcd', `TLS failed: ${code}`);
    if (/ERR_HTTP2_ERROR|HPE_/.test(code)) return this.#otherProtocol();
    return undefined;
  }

  async #lookAgain(): Promise<EtcdError | undefined> {
    const socket = await this.#dial().catch(() => undefined);
    if (!socket) return undefined;
    if (this.#secured) {
      // Sending nothing keeps a TLS alert from being lost to a reset.
      const heard = await listen(await this.#handshake(socket), LISTEN_MS + this.allowanceMs());
      if (heard === 'silence') return this.#protocol === 'h2' ? this.#otherProtocol() : undefined;
      const why =
        "it hangs up after the handshake, as a peer port does if the caller's address is not in it";
      return heard === 'end' ? this.#clientCertFault(why) : undefined;
    }
    if (this.endpoint.secure) {
      socket.write(`GET /version HTTP/1.1\r\nHost: ${this.authority}\r\n\r\n`);
      return (await listen(socket, 10 * LISTEN_MS + this.allowanceMs())) === 'data'
        ? withoutTls()
        : undefined;
    }
    const failure = await this.#handshake(socket, true).then(
      () => 'ALERT',
      (error: unknown) => codesOf(error).join(' '),
    );
    if (failure.includes('ALERT'))
      return new EtcdError('not-etcd', 'the port wants TLS: use https://');
    return failure.includes('ERR_SSL_') ? this.#otherProtocol() : undefined;
  }

  #clientCertFault(why: string): EtcdError {
    const reason = this.#target.tls?.cert
      ? `it rejects our client certificate: ${why}`
      : 'it demands a client certificate, and we have none';
    return new EtcdError('client-cert', reason);
  }

  #otherProtocol(): EtcdError {
    const wanted = this.#protocol === 'h2' ? "gRPC, so it is not etcd's client port" : 'HTTP';
    return new EtcdError('not-etcd', `the port does not speak ${wanted}`);
  }

  async #dial(): Promise<Duplex> {
    const { address, port } = this.endpoint;
    const { signal } = this.#closing;
    try {
      signal.throwIfAborted();
      const socket = this.#own(await (this.#target.dial ?? dialDirectly)(address, port, signal));
      if (signal.aborted) socket.destroy();
      signal.throwIfAborted();
      return socket;
    } catch (error) {
      // Only a connection that was accepted can be reset.
      if (codesOf(error).includes('ECONNRESET')) throw hungUp();
      const refusal = codesOf(error).flatMap((code) => REFUSALS[code] ?? [])[0];
      throw new EtcdError(refusal ? 'refused' : 'no-connection', refusal ?? messageOf(error));
    }
  }

  async #handshake(socket: Duplex, anonymously = false): Promise<TLSSocket> {
    const { address } = this.endpoint;
    const tls = anonymously ? undefined : this.#target.tls;
    let secured: TLSSocket;
    try {
      secured = connectTls({
        socket,
        secureContext: tls && contextOf(tls),
        host: address.replace(/%.*/, ''),
        servername: isIP(address) ? undefined : address,
        ALPNProtocols: [this.#protocol],
        rejectUnauthorized: !anonymously && !tls?.insecureSkipVerify,
      });
    } catch (error) {
      throw new EtcdError('client-cert', `our certificate or key is unusable: ${messageOf(error)}`);
    }
    const { onServed } = this.#target;
    // Once Node has rejected a certificate, it closes the socket and can no longer show it.
    if (onServed)
      secured.prependOnceListener('secure', () => {
        const { fingerprint256: fingerprint, valid_to } = secured.getPeerCertificate();
        const notAfterMs = Date.parse(valid_to);
        if (Number.isFinite(notAfterMs)) onServed({ fingerprint, notAfterMs });
      });
    try {
      await once(this.#own(secured), 'secureConnect', { signal: this.#closing.signal });
      return secured;
    } catch (error) {
      throw secured.authorizationError ? serverCertFault(error, address) : error;
    }
  }

  #own<T extends Duplex>(socket: T): T {
    this.#sockets.push(socket);
    // Whoever waits on the socket hears its errors; one that comes later must not end the process.
    return socket.on('error', () => {});
  }
}

const contexts = new WeakMap<TlsMaterial, SecureContext>();

/** Making one costs about as much as a handshake, so connections share it. */
function contextOf(tls: TlsMaterial): SecureContext {
  const { ca, cert, key } = tls;
  const context = contexts.get(tls) ?? createSecureContext({ ca, cert, key });
  contexts.set(tls, context);
  return context;
}

function listen(socket: Duplex, waitMs: number): Promise<'data' | 'end' | 'silence'> {
  return new Promise((resolve, reject) => {
    setTimeout(resolve, waitMs, 'silence').unref();
    socket.once('data', () => resolve('data')).once('error', reject);
    socket.once('end', () => resolve('end')).once('close', () => resolve('end'));
  });
}

const hungUp = (): EtcdError =>
  new EtcdError('hung', 'it accepted the connection, and closed it unanswered');

const withoutTls = (): EtcdError => new EtcdError('not-etcd', 'the port does not speak TLS');

function serverCertFault(error: unknown, address: string): EtcdError {
  const code = codesOf(error).join(' ');
  const names = /(?:list|altnames): (.+)/.exec(messageOf(error))?.[1];
  const problems = [
    [/HAS_EXPIRED/, 'has expired'],
    [/NOT_YET_VALID/, 'is not valid yet'],
    [/ALTNAME/, `has the wrong name: it is not for ${address}${names ? `, but for ${names}` : ''}`],
    [/UNABLE_TO_|SELF_SIGNED|SIGNATURE_FAILURE/, 'is signed by an unknown CA'],
  ] as const;
  const problem = problems.find(([pattern]) => pattern.test(code))?.[1];
  return new EtcdError('server-cert', `its certificate ${problem ?? `fails: ${messageOf(error)}`}`);
}

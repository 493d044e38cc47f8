import { once } from 'node:events';
import { constants } from 'node:http2';
import type { Connection } from './connection.ts';
import { request, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import { messageOf } from '../../core/model/input-error.ts';
import { readAtMost } from '../../host/files/bounded-read.ts';
import { within } from '../../host/time.ts';
import { EtcdError, type Outcome } from './outcome.ts';
import { Link, type Page, type Target } from './socket.ts';

const MAX_BODY_BYTES = 8 << 20;

interface Get {
  readonly path: string;
  readonly body?: string;
  readonly timeoutMs: number;
}

/** One GET, on a connection of its own if the target has none. `parse` throws if the answer is not what etcd would give. */
export async function httpGet<T>(
  target: Target,
  get: Get,
  parse: (text: string, headers: IncomingHttpHeaders) => T,
): Promise<Outcome<T>> {
  const link = new Link(target, 'http/1.1');
  let isIgnored = false;
  try {
    const shared = await target.page?.(get.path, get.timeoutMs);
    if (shared?.kind === 'failed') return shared;
    const { text, headers } =
      shared?.page ??
      (await within(
        () => get.timeoutMs + link.allowanceMs(),
        exchange(link, get),
        () => {
          isIgnored = link.isOpen;
          throw link.timedOut(get.timeoutMs);
        },
      ));
    return { kind: 'ok', ...parse(text, headers) };
  } catch (error) {
    if (error instanceof EtcdError)
      return isIgnored ? { ...error.failed, isIgnored } : error.failed;
    return new EtcdError('not-etcd', `its answer to ${get.path} is not etcd's`).failed;
  } finally {
    link.close();
  }
}

/** Undefined if the connection serves no such page, as where it speaks only gRPC. */
export async function getOn(connection: Connection, path: string): Promise<Page | undefined> {
  // Without TLS, etcd takes all HTTP/2 for gRPC.
  if (!connection.link.endpoint.secure) return undefined;
  const stream = (await connection.session).request({ ':path': path });
  const closed = new AbortController();
  stream.on('error', () => {}).once('close', () => closed.abort());
  try {
    const [headers]: IncomingHttpHeaders[] = await once(stream, 'response', closed);
    if (Number(headers?.[':status']) !== 200 || !headers || headers['grpc-status'])
      return undefined;
    const text = await readBody(stream, path);
    return stream.rstCode ? undefined : { text, headers };
  } catch {
    // A connection of its own then says why.
    return undefined;
  } finally {
    stream.close(constants.NGHTTP2_CANCEL);
  }
}

async function exchange(link: Link, { path, body = '' }: Get): Promise<Page> {
  const socket = await link.open();
  const headers = { host: link.authority, 'content-length': Buffer.byteLength(body) };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request({ createConnection: () => socket, path, headers }, resolve)
      .on('error', reject)
      .end(body);
  }).catch(async (error: unknown) => {
    throw await link.explain(error);
  });
  const text = await readBody(response, path);
  if (response.statusCode === 200) return { text, headers: response.headers };
  const said = text.trim().split('\n', 1)[0]?.slice(0, 200) ?? '';
  if (/^(mvcc|etcdserver): /.test(said)) throw new EtcdError('rejected', said);
  if (/HTTP request to an HTTPS/.test(text)) {
    throw new EtcdError('not-etcd', 'the port wants TLS: use https://');
  }
  throw new EtcdError('not-etcd', `it answers ${path} with HTTP ${response.statusCode}`);
}

async function readBody(response: AsyncIterable<Buffer>, path: string): Promise<string> {
  const body = await readAtMost(response, MAX_BODY_BYTES).catch((error: unknown) => {
    throw new EtcdError('hung', `the connection broke during the answer: ${messageOf(error)}`);
  });
  if (body) return body.toString();
  throw new EtcdError('not-etcd', `its answer to ${path} is over ${MAX_BODY_BYTES >> 20} MiB`);
}

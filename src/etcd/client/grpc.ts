import { type ClientHttp2Stream, constants, type IncomingHttpHeaders } from 'node:http2';
import { unescape } from 'node:querystring';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Message } from '../disk/wire.ts';
import type { Connection } from './connection.ts';
import { EtcdError, type EtcdFault } from './outcome.ts';

/** Before each message: whether it is compressed, and its length. */
const PREFIX_BYTES = 5;
const MAX_MESSAGE_BYTES = 256 << 20;
/** Beyond this, the server has to wait for the reader. */
const BATCH_BYTES = 1 << 20;

/** By text, because etcd's codes vary between versions. */
const ETCD_FAULTS: readonly (readonly [RegExp, EtcdFault])[] = [
  [/user name is empty|invalid auth token|authentication failed|revision .* is old/, 'auth'],
  [/permission denied|does not have root role|user name not found|user not found/, 'denied'],
  [/rpc not supported for learner/, 'learner'],
  [/etcdserver: no leader/, 'no-leader'],
  [/request timed out|context deadline exceeded/, 'timeout'],
];

interface RpcOptions {
  readonly signal?: AbortSignal;
  readonly headers?: Record<string, string>;
  readonly maxBytes?: number | undefined;
}

/** Throws an EtcdError for a fault that the server stated, and any other if the connection broke. */
export type Rpc<T> = (connection: Connection, options: RpcOptions) => Promise<T>;

/** `method` is `Service/Method`, as in etcd's `rpc.proto`, which also has the field numbers. */
export const unary =
  (
    method: string,
    request?: Buffer,
    headers?: Record<string, string>,
    maxBytes?: number,
  ): Rpc<Message> =>
  async (connection, options) => {
    const all = { ...options, maxBytes, headers: { ...options.headers, ...headers } };
    let reply: Message | undefined;
    for await (const batch of replies(connection, all, method, request)) reply ??= batch[0];
    if (!reply) throw new EtcdError('not-etcd', 'its answer is empty');
    return reply;
  };

/** The answers to one request, as many at a time as have arrived. */
export async function* replies(
  connection: Connection,
  { signal, headers, maxBytes = Infinity }: RpcOptions,
  method: string,
  request: Buffer = Buffer.alloc(0),
): AsyncGenerator<Message[], void> {
  const path = { ':method': 'POST', ':path': `/etcdserverpb.${method}` };
  const grpc = { 'content-type': 'application/grpc', te: 'trailers' };
  const framed = Buffer.concat([Buffer.alloc(PREFIX_BYTES), request]);
  framed.writeUInt32BE(request.length, 1);
  const session = await connection.session;
  try {
    // Once the caller has been told that time is up, nothing more may be sent.
    signal?.throwIfAborted();
    yield* read(
      session.request({ ...path, ...grpc, ...headers }, { signal }).end(framed),
      maxBytes,
    );
  } catch (error) {
    // If the server never spoke HTTP/2, that is the cause.
    await connection.greeted;
    throw error;
  }
}

/** By events, since a stream's own iterator drops an answer that came with the last bytes. */
async function* read(stream: ClientHttp2Stream, maxBytes: number): AsyncGenerator<Message[], void> {
  let parts: Buffer[] = [];
  let [heldBytes, neededBytes] = [0, PREFIX_BYTES];
  let said: IncomingHttpHeaders = {};
  let failure: unknown;
  let ended = false;
  let wake = (): void => {};
  const end = (error?: unknown): void => {
    [ended, failure] = [true, failure ?? error];
    wake();
  };
  stream.on('error', end).on('close', end);
  stream.on('trailers', (trailers) => (said = trailers));
  stream.on('response', (head) => {
    said = head;
    const type = head['content-type'] ?? '';
    const status = head[':status'] === 200 ? `content type "${type}"` : `HTTP ${head[':status']}`;
    if (head['grpc-status'] || status.startsWith('content type "application/grpc')) return;
    stream.destroy(new EtcdError('not-etcd', `it answers, but not in gRPC: ${status}`));
  });
  stream.on('data', (part: Buffer) => {
    parts.push(part);
    heldBytes += part.length;
    if (heldBytes >= neededBytes + BATCH_BYTES) stream.pause();
    if (heldBytes >= neededBytes) wake();
  });
  try {
    for (;;) {
      if (heldBytes < neededBytes && !ended) await new Promise<void>((done) => (wake = done));
      await nextTurn();
      if (failure instanceof EtcdError) throw failure;
      if (heldBytes < neededBytes) break;
      const batch: Message[] = [];
      let rest = Buffer.concat(parts);
      for (
        ;
        rest.length >= (neededBytes = frameBytes(rest, maxBytes));
        rest = rest.subarray(neededBytes)
      )
        batch.push(new Message(rest.subarray(PREFIX_BYTES, neededBytes)));
      [parts, heldBytes] = [[rest], rest.length];
      stream.resume();
      if (batch.length > 0) yield batch;
    }
  } finally {
    stream.close(constants.NGHTTP2_CANCEL);
  }
  const status = said['grpc-status'];
  if (status && status !== '0') throw statedFault(unescape(String(said['grpc-message'] ?? '')));
  if (!status || heldBytes + stream.readableLength > 0) throw failure ?? new Error('it was closed');
}

function frameBytes(bytes: Buffer, maxBytes: number): number {
  if (bytes.length < PREFIX_BYTES) return PREFIX_BYTES;
  const length = bytes.readUInt32BE(1);
  if (length > maxBytes)
    throw new EtcdError('rejected', 'its answer is too large', { sizeBytes: length });
  if (bytes[0] === 0 && length <= MAX_MESSAGE_BYTES) return PREFIX_BYTES + length;
  throw new EtcdError(
    'not-etcd',
    `its answer is compressed, or over ${MAX_MESSAGE_BYTES >> 20} MiB`,
  );
}

export const statedFault = (text: string): EtcdError =>
  /^unknown (service|method)/.test(text)
    ? new EtcdError('not-etcd', `it speaks gRPC, but not etcd's API: ${text}`)
    : new EtcdError(ETCD_FAULTS.find(([pattern]) => pattern.test(text))?.[1] ?? 'rejected', text);

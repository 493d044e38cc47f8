import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:http2';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import type { Lab } from '../src/lab/lab.ts';

/** About the size of a large Kubernetes object, and five whole pages with its key. */
const VALUE = randomBytes(20_000);
const PUTS_PER_TXN = 64;

const field = (number: number, bytes: Uint8Array): Uint8Array =>
  new BinaryWriter().tag(number, WireType.LengthDelimited).bytes(bytes).finish();

/** Writes until cp1's database has this size, over gRPC: the lab's own writer would take minutes. */
export async function fill(lab: Lab, sizeBytes: number): Promise<void> {
  const [ca, cert, key] = [lab.tls.ca, lab.tls.cert, lab.tls.key].map((path) => readFileSync(path));
  const session = connect(lab.host('cp1').clientUrl, { ca, cert, key });
  const commit = async (): Promise<void> => {
    const puts = Array.from({ length: PUTS_PER_TXN }, () => {
      const name = Buffer.from(`/registry/configmaps/bench/${randomBytes(8).toString('hex')}`);
      return field(2, field(2, Buffer.concat([field(1, name), field(2, VALUE)])));
    });
    const frame = Buffer.concat([Buffer.alloc(5), ...puts]);
    frame.writeUInt32BE(frame.length - 5, 1);
    const call = session.request({
      ':method': 'POST',
      ':path': '/etcdserverpb.KV/Txn',
      'content-type': 'application/grpc',
    });
    let ending: Record<string, unknown> = {};
    for (const event of ['response', 'trailers']) call.on(event, (headers) => (ending = headers));
    await once(call.resume().end(frame), 'close');
    if (ending['grpc-status'] !== '0') throw new Error(`a write failed: ${JSON.stringify(ending)}`);
  };
  const lane = async (count: number): Promise<void> => {
    for (let done = 0; done < count; done++) await commit();
  };
  try {
    const [{ Status }] = JSON.parse(await lab.etcdctl(['endpoint', 'status', '-wjson']));
    const count = (sizeBytes - Status.dbSizeInUse) / (PUTS_PER_TXN * 5 * 4096);
    await Promise.all([1, 2, 3, 4].map(() => lane(count / 4)));
  } finally {
    session.destroy();
  }
}

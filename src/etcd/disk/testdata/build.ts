// Stand-ins for etcd's files, for shapes that real etcd cannot be made to leave on demand.
import { crc32c } from '../wal/crc32c.ts';
import { frame } from '../wal/append.ts';
import { encode } from '../wire.ts';

export const WAL = '/d/member/wal/0000000000000000-0000000000000000.wal';
export const DB = '/d/member/snap/db';
const NONE = Buffer.alloc(0);

export class WalBuilder {
  readonly #frames: Buffer[] = [];
  crc = 0;
  size = 0;

  constructor() {
    this.record(4, NONE).record(1, encode(1, 0xc1)).snapshot(0, 0);
  }

  record(type: number, data: Uint8Array) {
    this.#frames.push(frame(encode(type, (this.crc = crc32c(data, this.crc)), data)));
    this.size += this.#frames.at(-1)!.length;
    return this;
  }

  entry = (index: number, term: number, data: Uint8Array, type = 0) => this.record(2, encode(type, term, index, data));
  state = (term: number, commit: number) => this.record(3, encode(term, 0, commit));
  snapshot(index: number, term: number) {
    return this.record(5, encode(index, term));
  }

  put(index: number, term: number, value: string | Uint8Array = `v${index}`) {
    return this.entry(index, term, encode(index, 0, 0, encode(Buffer.from('k'), Buffer.from(value))));
  }

  /** Each entry in a write of its own, which commits it. */
  puts(first: number, last: number, value?: string | Uint8Array) {
    for (let index = first; index <= last; index++) this.put(index, 2, value).state(2, index);
    return this;
  }

  change(index: number, term: number, type: number, id: number, context: object = {}) {
    return this.entry(index, term, encode(0, type, id, Buffer.from(JSON.stringify(context))), 1);
  }

  bytes = (zeros = 300_000) => Buffer.concat([...this.#frames, Buffer.alloc(zeros)]);
}

/** Member 1 alone, bootstrapped. */
export const founded = () => new WalBuilder().change(1, 1, 0, 1, { peerURLs: ['http://a:1'] }).state(1, 1);

export function snapFile(index: number, term: number): Record<string, Buffer> {
  const members = { Children: { 1: { Children: { raftAttributes: { Value: '{"peerURLs":["http://a:1"]}' } } } } };
  const store = Buffer.from(JSON.stringify({ Root: { Children: { 0: { Children: { members } } } } }));
  const data = encode(store, encode(NONE, index, term));
  const name = [term, index].map((it) => it.toString(16).padStart(16, '0')).join('-');
  return { [`/d/member/snap/${name}.snap`]: Buffer.from(encode(crc32c(data), data)) };
}

export const PAGE = 4096;
type Element = { key: Buffer; value?: Buffer; child?: number; bucket?: boolean };

function node(id: number, elements: Element[]): Buffer {
  const leaf = elements[0]?.child === undefined;
  const table = Buffer.alloc(16 + 16 * elements.length);
  table.writeUInt32LE(id);
  table.writeUInt16LE(leaf ? 2 : 1, 8);
  table.writeUInt16LE(elements.length, 10);
  let used = table.length;
  elements.forEach(({ key, value = NONE, child = 0, bucket }, nth) => {
    const at = 16 + 16 * nth;
    const words = leaf ? [Number(!!bucket), used - at, key.length, value.length] : [used - at, key.length, child];
    words.forEach((word, place) => table.writeUInt32LE(word, at + 4 * place));
    used += key.length + value.length;
  });
  return Buffer.concat([table, ...elements.flatMap(({ key, value = NONE }) => [key, value])]);
}

const u64 = (value: number) => Buffer.from(value.toString(16).padStart(16, '0'), 'hex');
const revisionKey = (revision: number) => Buffer.concat([u64(revision), Buffer.from('_'), u64(0)]);

export function metaPage(txid: number, pageCount: number): Buffer {
  const page = Buffer.alloc(PAGE);
  const words = { 8: 4, 16: 0xed0cdaed, 20: 2, 24: PAGE, 32: 2, 56: pageCount, 64: txid };
  for (const [at, word] of Object.entries(words)) page.writeUInt32LE(word, Number(at));
  let sum = 0xcbf29ce484222325n;
  for (const byte of page.subarray(16, 72)) sum = ((sum ^ BigInt(byte)) * 0x100000001b3n) % 2n ** 64n;
  page.writeBigUInt64LE(sum, 72);
  return page;
}

/** The root on page 2, the branch of `key` on page 3, and then its leaves: a put a revision. */
export function database(index: number, { keys = 40, perLeaf = 10, storageVersion = '', clusterVersion = '' } = {}): Buffer {
  const records = Array.from({ length: keys }, (_, nth) => ({
    key: revisionKey(nth + 2),
    value: Buffer.from(encode(Buffer.from(`k${String(nth).padStart(6, '0')}`), nth + 2, nth + 2, 1, u64(nth))),
  }));
  const leaves = Array.from({ length: keys / perLeaf }, (_, nth) => records.slice(nth * perLeaf, (nth + 1) * perLeaf));
  const inline = (name: string, pairs: Record<string, Uint8Array | string>) => {
    const elements = Object.entries(pairs).map(([key, value]) => ({ key: Buffer.from(key), value: Buffer.from(value) }));
    return { key: Buffer.from(name), bucket: true, value: Buffer.concat([Buffer.alloc(16), node(0, elements)]) };
  };
  const pages = [
    node(2, [
      ...(clusterVersion ? [inline('cluster', { clusterVersion })] : []),
      { key: Buffer.from('key'), bucket: true, value: Buffer.concat([Buffer.of(3)], 16) },
      inline('members', { 1: '{"id":1,"peerURLs":["http://a:1"],"name":"stored","clientURLs":["http://a:2"]}' }),
      inline('meta', { consistent_index: u64(index), ...(storageVersion && { storageVersion }) }),
    ]),
    Buffer.alloc(0),
    ...leaves.map((elements, nth) => node(4 + nth, elements)),
  ];
  // More leaves than one branch holds get a second level, after the leaves.
  const links = leaves.map((elements, nth) => ({ key: elements[0]!.key, child: 4 + nth }));
  const upper = [];
  for (let at = 0; links.length > 100 && at < links.length; at += 100) {
    upper.push({ key: links[at]!.key, child: 2 + pages.length });
    pages.push(node(2 + pages.length, links.slice(at, at + 100)));
  }
  pages[1] = node(3, upper.length > 0 ? upper : links);
  const metas = [metaPage(2, 2 + pages.length), metaPage(1, 2 + pages.length)];
  return Buffer.concat([...metas, ...pages.map((page) => Buffer.concat([page], PAGE))]);
}

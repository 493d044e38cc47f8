import { crc32c } from '../wal/crc32c.ts';
import { extraPages, MAX_DEPTH, MAX_PAGES, type Bolt, type Item, type TreeNode } from './bolt.ts';

const BATCH_BYTES = 2 * 1024 * 1024;
const BATCH_READS = 32;
/** Reading through a smaller gap costs less than another read. */
const GAP_BYTES = 32 * 1024;
const KEY_CHECKS = 2 ** 52 / MAX_PAGES;

/** Follows single paths down a tree, and reads no page twice. */
export class Finder {
  readonly #bolt: Bolt;
  readonly #nodes = new Map<number, Promise<TreeNode>>();

  constructor(bolt: Bolt) {
    this.#bolt = bolt;
  }

  /** The last item whose key is at most `limit`; without a limit, the last of all. */
  async last(root: TreeNode, limit?: Buffer): Promise<Item | undefined> {
    let node = root;
    for (let depth = 0; depth < MAX_DEPTH; depth++) {
      const item = node.items.findLast(({ key }) => !limit || key.compare(limit) <= 0);
      if (node.leaf || !item) return item;
      const child = this.#nodes.get(item.child) ?? this.#bolt.node(item.child);
      this.#nodes.set(item.child, child);
      node = await child;
      if (!node.items[0]?.key.equals(item.key)) throw misplaced(this.#bolt, item.child);
    }
    throw this.#bolt.damage(node.page, 'is in a cycle');
  }
}

export async function firstLeaf(bolt: Bolt, root: TreeNode): Promise<TreeNode> {
  let node = root;
  for (let depth = 0; depth < MAX_DEPTH; depth++) {
    if (node.leaf || !node.items[0]) return node;
    node = await bolt.node(node.items[0].child);
  }
  throw bolt.damage(node.page, 'is in a cycle');
}

const misplaced = (bolt: Bolt, page: number): Error =>
  bolt.damage(page, 'does not start with the key that its parent names');

const keyCheck = (item: Item | undefined): number => (item ? crc32c(item.key) % KEY_CHECKS : -1);
const pageOf = (link: number): number => Math.floor(link / KEY_CHECKS);

/**
 * Visits whole trees a level at a time, each level in file order, so that a scattered tree still
 * takes few and long reads. Costs a few bytes of memory a page, and visits none twice.
 */
export class Sweep {
  readonly #bolt: Bolt;
  readonly #seen: Uint8Array;

  constructor(bolt: Bolt) {
    this.#bolt = bolt;
    this.#seen = new Uint8Array(bolt.meta.pageCount);
  }

  /** The tree's leaves, not in the order of their keys. */
  async *leaves(root: TreeNode): AsyncGenerator<TreeNode> {
    this.#claim(root.page, root.pages);
    let level: AsyncIterable<TreeNode> | TreeNode[] = [root];
    for (let depth = 0; depth < MAX_DEPTH; depth++) {
      // A link packs a page's number with a check of the key that the page must start with.
      const links: number[] = [];
      for await (const node of level) {
        if (node.leaf) yield node;
        for (const item of node.leaf ? [] : node.items) {
          this.#bolt.checkInRange(item.child);
          this.#claim(item.child, 1);
          links.push(item.child * KEY_CHECKS + keyCheck(item));
        }
      }
      if (links.length === 0) return;
      level = this.#nodes(Float64Array.from(links).sort());
    }
    throw this.#bolt.damage(root.page, 'is the root of too deep a tree');
  }

  #claim(first: number, pages: number): void {
    for (let page = first; page < first + pages; page++) {
      if (this.#seen[page]) throw this.#bolt.damage(page, 'is used twice');
      this.#seen[page] = 1;
    }
  }

  async *#nodes(links: Float64Array): AsyncGenerator<TreeNode> {
    for (const batch of batches(links, this.#bolt.meta.pageSize)) {
      const runs = await Promise.all(batch.map((run) => this.#readRun(run)));
      for (const parse of runs.flat()) {
        const node = await parse();
        this.#claim(node.page + 1, node.pages - 1);
        yield node;
      }
    }
  }

  /**
   * A page of small records is parsed only when its turn comes, so that they do not all take memory
   * at once. A node of several pages may need more reads, which should not wait for each other.
   */
  async #readRun(links: readonly number[]): Promise<(() => Promise<TreeNode> | TreeNode)[]> {
    const { pageSize } = this.#bolt.meta;
    const [first, last] = [pageOf(links[0] ?? 0), pageOf(links.at(-1) ?? 0)];
    const bytes = await this.#bolt.read(first * pageSize, (last - first + 1) * pageSize);
    const nodes = [];
    for (const link of links) {
      const page = pageOf(link);
      const fetched = bytes.subarray((page - first) * pageSize);
      const parse = async (): Promise<TreeNode> => {
        const node = await this.#bolt.node(page, fetched);
        if (keyCheck(node.items[0]) !== link % KEY_CHECKS) throw misplaced(this.#bolt, page);
        return node;
      };
      const large = extraPages(fetched) > 0 ? await parse() : undefined;
      nodes.push(large ? () => large : parse);
    }
    return nodes;
  }
}

/** Groups sorted links into runs of nearby pages, and the runs into what is read at once. */
function* batches(links: Float64Array, pageSize: number): Generator<number[][]> {
  let batch: number[][] = [];
  let batchBytes = 0;
  for (const link of links) {
    if (batchBytes >= BATCH_BYTES || batch.length >= BATCH_READS) {
      yield batch;
      [batch, batchBytes] = [[], 0];
    }
    const run = batch.at(-1);
    const distance = (pageOf(link) - pageOf(run?.at(-1) ?? 0)) * pageSize;
    const joins = run !== undefined && distance <= Math.max(GAP_BYTES, pageSize);
    if (joins) run.push(link);
    else batch.push([link]);
    batchBytes += joins ? distance : pageSize;
  }
  yield batch;
}

import type { Via } from '../../src/core/plan/action.ts';
import type { EtcdFault, Outcome } from '../../src/etcd/client/outcome.ts';
import { call } from './etcd/calls.ts';
import type { Call, Reply } from './etcd/calls.ts';
import type { Cluster } from './etcd/cluster.ts';
import type { Node } from './etcd/machine.ts';
import { Violation } from './judge.ts';

const TIMEOUT_MS = 5000;

export const nodeFor = (cluster: Cluster, { clusterId, memberId }: Via): Node | undefined =>
  cluster.machines.find(
    ({ node, hasPorts }) =>
      hasPorts && node?.data.memberId === memberId && node.data.clusterId === clusterId,
  )?.node;

/** Stands in for the gRPC client, under the product's own reading of etcd's answers. */
export class ModelClient {
  readonly #cluster: Cluster;
  readonly #node: Node;
  readonly #isLate: boolean;

  /** A late call reaches etcd only after its caller has given up. */
  constructor(cluster: Cluster, node: Node, isLate: boolean) {
    this.#cluster = cluster;
    this.#node = node;
    this.#isLate = isLate;
  }

  add([peerUrl = '']: readonly string[], learner: boolean): Outcome<object> {
    if (!learner) throw new Violation('learner-first', `${peerUrl} is added as a voter`);
    return this.#send({ kind: 'add', peerUrl, learner });
  }

  addLearner(peerUrls: readonly string[]): Outcome<object> {
    return this.add(peerUrls, true);
  }

  remove(id: bigint): Outcome<object> {
    return this.#send({ kind: 'remove', id });
  }

  promote(id: bigint): Outcome<object> {
    return this.#send({ kind: 'promote', id });
  }

  moveLeader(id: bigint): Outcome<object> {
    return this.#send({ kind: 'move-leader', id });
  }

  #send(request: Call): Outcome<object> {
    const [cluster, node] = [this.#cluster, this.#node];
    const deliver = (): Reply => {
      const reply = node.machine.node === node ? call(cluster, node, request) : 'timeout';
      cluster.trace?.(`${node.machine.name} takes the ${request.kind}: ${reply}`);
      if (this.#isLate && reply === 'ok') cluster.events.add('etcd: late commit');
      return reply;
    };
    if (this.#isLate) cluster.clock.after(cluster.random.between(0, TIMEOUT_MS + 3000), deliver);
    const reply = this.#isLate ? 'timeout' : deliver();
    if (reply === 'ok') return { kind: 'ok' };
    if (reply === 'timeout') cluster.clock.pass(TIMEOUT_MS);
    const fault: EtcdFault =
      reply === 'timeout' ? 'hung' : reply.endsWith('for learner') ? 'learner' : 'rejected';
    return { kind: 'failed', fault, reason: `etcdserver: ${reply}` };
  }
}

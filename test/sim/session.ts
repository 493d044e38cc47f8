import type { Adapters } from '../../src/cluster/adapters.ts';
import { resultOf } from '../../src/cluster/apply/actions/cluster-call.ts';
import { Observer } from '../../src/cluster/observe/observer.ts';
import type { Scope } from '../../src/cluster/scope.ts';
import type { Clusters } from '../../src/commands/course/change.ts';
import type { Observation } from '../../src/core/model/observation.ts';
import type { EtcdClient } from '../../src/etcd/client/client.ts';
import type { Instance } from '../../src/instance/instance.ts';
import { httpPorts, ModelClient } from './client.ts';
import { ModelInstance } from './instance.ts';
import type { Run } from './run.ts';

/** The product's own observer, on the model. It only tells the run when a look begins and ends. */
export function openSession(run: Run, inventory: boolean): Clusters & { observers: [Observer] } {
  // An inventory leaves a destroyed machine out, where a list of hosts has it unreachable.
  const machines = run.cluster.machines.filter(({ destroyed }) => !(destroyed && inventory));
  const instances = machines.map((one) => new ModelInstance(run, one) as unknown as Instance);
  const scope: Scope = {
    name: 'main',
    hosts: instances.map(({ name, network }) => ({ name, access: network.access, declared: {} })),
    inventory: inventory ? 'quorate.yaml' : undefined,
    reach: undefined,
    endpoints: [],
    tls: {},
    login: undefined,
    kubeconfig: undefined,
    ignore: [],
  };
  const observer = new Observer({
    name: 'main',
    scope,
    instances,
    timeoutMs: 2000,
    adapters: adaptersOf(run),
  });
  const observe = observer.observe.bind(observer);
  observer.observe = (options): Promise<Observation> => run.look(() => observe(options));
  return { observers: [observer], include: () => Promise.reject(new Error('all hosts are named')) };
}

function adaptersOf(run: Run): Adapters {
  const { cluster, rebuilds } = run;
  const nowMs = (): number => cluster.clock.nowMs;
  let drawn = 0;
  return {
    clock: { steadyMs: nowMs, dateMs: nowMs, sleep: (ms) => run.sleep(ms) },
    randomHex: (bytes) => (run.number * 16 + drawn++).toString(16).padStart(2 * bytes, '0'),
    // Each run is from a machine that has never seen the cluster.
    memories: async () => ({ of: () => undefined, write: async () => {} }),
    divergences: { read: async () => [], add: async () => {}, forget: async () => {} },
    openClient: ({ url }) => new ModelClient(run, url) as unknown as EtcdClient,
    ...httpPorts(run),
    snapshots: {
      examine: async (source) => ({
        kind: 'sound',
        source,
        sha256: String(rebuilds.backup.hash),
        sizeBytes: 1,
        revision: rebuilds.backup.revision,
        version: undefined,
        members: [],
        warnings: [],
        keys: undefined,
      }),
      async upload(instance, _action, context) {
        const task = {
          kind: 'save-snapshot',
          chunks: (async function* () {})(),
          restores: true,
        } as const;
        return { kind: 'done', kept: await instance.perform(task, context) };
      },
      async save(client, via) {
        const reply = await client.snapshot({ timeoutMs: 0, expect: via });
        if (reply.kind === 'failed') return resultOf(reply);
        await run.call(() => run.snapshotIsSaved());
        return { kind: 'done' };
      },
    },
  };
}

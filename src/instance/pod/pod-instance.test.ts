import { expect, test, vi } from 'vitest';
import { PodInstance } from './pod-instance.ts';

const FATAL = 'fatal error: malformed GOMEMLIMIT; see `go doc runtime/debug.SetMemoryLimit`';

test.for([
  ['False', 'bounded', FATAL],
  ['False', 'quick', undefined],
  ['True', 'bounded', undefined],
])(
  'a container that was last reported ready, with Ready=%s, at a %s look',
  async ([ready, depth, line]) => {
    const readLog = vi.fn(async () => `GOMEMLIMIT=none\n${FATAL}\n\nruntime stack:\n`);
    const status = {
      conditions: [{ type: 'Ready', status: ready }],
      containerStatuses: [{ name: 'etcd', ready: true, state: { running: {} } }],
    };
    const instance = new PodInstance({
      name: 'cp3',
      ref: { namespace: 'kube-system', name: 'etcd-cp3' },
      kube: { readLog, exec: vi.fn() },
      timeoutMs: 2000,
      read: async () => ({ spec: {}, status }),
      setup: async () => ({ container: 'etcd', config: { kind: 'absent' } }),
    });
    expect((await instance.look(depth)).pod.lastWords?.line).toBe(line);
    expect(readLog).toHaveBeenCalledTimes(line ? 1 : 0);
  },
);

import { expect, test, vi } from 'vitest';
import { performTask } from './perform.ts';

test.for([
  ['the kubelet', true, ['stop', 'restart the kubelet', 'end 42']],
  ['etcd.service', false, ['stop']],
])('a stop under %s, beside a kubelet that has not registered', async ([name, isPod, wanted]) => {
  const done: string[] = [];
  const run = async (script: string, [pid]: string[]) => {
    done.push(script.includes('restart kubelet') ? 'restart the kubelet' : `end ${pid}`);
    return { exitCode: 0, stdout: Buffer.from('restarted\n'), stderr: '' };
  };
  const subject = {
    name: 'cp1',
    host: { label: 'cp1', run },
    node: { folder: '/etc/kubernetes/manifests' },
    control: { stop: async () => done.push('stop') },
    seen: { stateDir: '/var/lib/quorate', supervisor: { name, restartsOnEdit: isPod } },
  };
  const again = async () => ({ facts: async () => ({ process: { kind: 'running', pid: 42 } }) });
  await performTask(subject, { kind: 'stop' }, { operationId: 'one', report: vi.fn() }, again);
  expect(done).toEqual(wanted);
});

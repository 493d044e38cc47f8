import { posix } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Artifact } from '../../core/plan/operation/operation.ts';
import { HostError } from '../../host/host.ts';
import { straysOf } from '../facts/facts.ts';
import type { Control } from '../installers/installer.ts';
import type { Located } from '../installers/locate.ts';
import type { Task, TaskContext } from '../instance.ts';
import { endApiServer, setInService } from '../kubelet/api-server.ts';
import { moveInto } from '../kubelet/static-pod.ts';
import { endEtcd, restartIfUnregistered } from '../kubelet/unregistered.ts';
import { saveReplayed } from '../rebuild/salvage.ts';
import { stage } from '../rebuild/stage.ts';
import { removeWork, type Subject } from '../rebuild/staging.ts';
import { isStaged, swap } from '../rebuild/swap.ts';
import { holdDeletedLog } from '../data/deleted-files.ts';
import { heldLogPath, snapshotPath, statePaths } from '../state-folder/journal.ts';
import { applyChanges } from './configure.ts';
import { giveDataBack } from './give-data-back.ts';
import { putBack } from './put-back.ts';
import { renewWithKubeadm } from './renew-certificates.ts';
import { saveOnHost } from './save-snapshot.ts';
import { setAside } from './set-aside.ts';

/** The kubelet ends a pod's back-off only if it has seen the manifest go. */
const NOTICE_MS = 3000;

/** `again` looks at the installation anew. */
export async function performTask(
  subject: Subject,
  task: Task,
  context: TaskContext,
  again: () => Promise<Located>,
): Promise<Artifact[]> {
  const { host, name, seen, node } = subject;
  const { operationId } = context;
  const kept = (kind: Artifact['kind'], paths: readonly string[]): Artifact[] =>
    paths.map((path) => ({ kind, host: name, path }));
  // Members that share a state folder may have config files of one name.
  const keepIn = posix.join(statePaths(seen.stateDir).kept, operationId, encodeURIComponent(name));

  const stop = async (): Promise<void> => {
    await controlOf(subject).stop();
    const isPod = node && seen.supervisor.restartsOnEdit && !seen.manager;
    if (!isPod || !(await restartIfUnregistered(host))) return;
    context.report(`restarted the kubelet on ${name}, which had reached no API server`);
    const { process } = await (await again()).facts({ earlier: seen });
    if (process.kind === 'running') await endEtcd(host, process.pid);
  };

  switch (task.kind) {
    case 'stop':
      await stop();
      return [];
    case 'start':
      await controlOf(subject).start();
      return [];
    case 'wake':
      if (seen.supervisor.restartsOnEdit && seen.supervisor.armed) {
        await stop();
        await sleep(NOTICE_MS);
      }
      await controlOf(subject).start();
      return [];
    case 'wake-api-server':
      if (!node) return [];
      await setInService(host, node, false);
      await sleep(NOTICE_MS);
      await setInService(host, node, true);
      return [];
    case 'renew-certificates':
      await renewWithKubeadm(host, task, keepIn);
      return kept('config', [keepIn]);
    case 'configure':
      await applyChanges(subject, task.changes, keepIn);
      return kept('config', [keepIn]);
    case 'move-stray':
      if (straysOf(subject).includes(task.path)) await moveInto(host, task.path, keepIn);
      return kept('config', [keepIn]);
    case 'restore-access':
      await giveDataBack(host, task);
      return [];
    case 'set-aside':
      return kept('data', await setAside(host, task, operationId, seen.manager?.record));
    case 'put-back':
      return kept('data', await putBack(host, task, operationId));
    case 'park-api-server':
    case 'unpark-api-server':
      if (node) await setInService(host, node, task.kind === 'unpark-api-server');
      return [];
    case 'kill-api-server':
      await endApiServer(host, task.pid);
      return [];
    case 'hold-log':
      if (seen.process.kind === 'running')
        await holdDeletedLog(host, seen.process.pid, heldLogPath(seen, operationId), seen.walDir);
      return [];
    case 'save-snapshot': {
      const path = snapshotPath(seen, operationId, task.restores);
      return [
        { kind: 'snapshot', host: name, path, sha256: await saveOnHost(host, path, task.chunks) },
      ];
    }
    case 'salvage': {
      const { dataDir, walDir, version } = task;
      return [
        await saveReplayed(
          subject,
          { base: { kind: 'member', dataDir, walDir }, version },
          context,
        ),
      ];
    }
    case 'save-replayed':
      return [await saveReplayed(subject, task.replay, context, task)];
    case 'stage':
      await stage(subject, task, context);
      return [];
    case 'unstage':
      await removeWork(host, task.founder.dataDir, operationId);
      return [];
    case 'stop-if-staged':
      if (!(await isStaged(host, task.founder, operationId))) return [];
      // A reboot since the fence may have set off a crash loop, which mostly looks stopped.
      await stop();
      if ((await (await again()).facts({ earlier: seen })).process.kind === 'none') return [];
      throw new HostError('timeout', `${host.label}: etcd is running again`);
    case 'swap':
      return kept('data', await swap(subject, task, operationId));
  }
}

function controlOf({ host, control }: Located): Control {
  if (control) return control;
  const next = 'give this host `config`, `start` and `stop` in quorate.yaml';
  throw new HostError('failed', `${host.label}: no way to stop and start etcd is known; ${next}`);
}

import { releaseOf } from '../../model/flag-versions.ts';
import type { Manager } from '../../model/instance.ts';
import { Observation, reachedHosts } from '../../model/observation.ts';
import { Plan, refusal, type Refusal } from '../../plan/plan.ts';
import type { ClusterState } from '../../state/cluster-state.ts';
import {
  CHECK,
  commandLine,
  listingOf,
  program,
  text,
  type Command,
  type Text,
} from '../../text/command.ts';
import { listed } from '../../text/words.ts';

const restoreCommand = ({ backupStore = 'STORE' }: Manager, backup: string): Command =>
  program('etcd-manager-ctl', `--backup-store=${backupStore}`, 'restore-backup', backup);

/** Only the store knows the names of its backups. */
function toRestoreByName(manager: Manager): Text {
  const store = manager.backupStore;
  const names = store ? text`that ${listingOf(store)} shows` : 'in its store';
  return text`Run ${restoreCommand(manager, 'NAME')}, where NAME is a backup ${names}. Then restart ${manager.name} on every host.`;
}

/** The first release that restores with etcdutl. From 3.6 on, etcdctl has no such command. */
const RESTORES_WITH_ETCDUTL = 'v3.0.20260512';

/** Why a restore that is ordered would fail, and the cure. Any of the managers may be the leader. */
function whyCannotRestore(
  observation: Observation,
  etcdVersion: string | undefined,
): Refusal | undefined {
  const [minor = 0] = releaseOf(etcdVersion) ?? [];
  const old = reachedHosts(observation).flatMap(({ name, facts: { manager } }) =>
    manager?.version !== undefined && manager.version < RESTORES_WITH_ETCDUTL
      ? [`${manager.version} on ${name}`]
      : [],
  );
  if (minor < 6 || old.length === 0) return undefined;
  return refusal(
    `etcd-manager ${listed(old)} cannot restore a backup of etcd ${etcdVersion}`,
    `Give it the image of ${RESTORES_WITH_ETCDUTL} or later, with etcdutl beside etcd: upgrade kops, and roll the control plane with --cloudonly. The volumes keep their data.`,
  );
}

/** What the operator does once quorate has written that backup. */
function howToRestore(
  { observation }: ClusterState,
  manager: Manager,
  backup: string,
): NonNullable<Plan['sequel']> {
  const running = reachedHosts(observation).flatMap(({ name, facts }) =>
    facts.manager?.pid === undefined ? [] : [`${facts.manager.pid} on ${name}`],
  );
  const afterwards = new Map(
    Object.entries({
      main: 'restart every API server, delete the keys under /registry/masterleases/, and roll the nodes',
      cilium: "restart cilium's operator and agents",
      events: 'restart every API server',
      leases: 'restart every API server',
    }),
  );
  return [
    {
      text: 'Order the restore. If the quorum comes back first, undo that with delete-command in place of restore-backup: a forgotten order is carried out later.',
      command: commandLine(restoreCommand(manager, backup)),
    },
    {
      text: `Restart this cluster's ${manager.name} on every host, since orders are read at a change of leader. The kubelet restarts one that is killed${running.length > 0 ? ` (process ${listed(running)})` : ''}. Each moves its data to data-trashcan.`,
    },
    {
      text: text`Wait until ${CHECK} finds a quorum and no quarantine, which takes minutes and may pass through empty volumes more than once. The keys are copied into a new cluster, so revisions go back and leases are lost: ${afterwards.get(manager.cluster) ?? 'restart its clients'}.`,
    },
  ];
}

export const KOPS = {
  installer: 'kops',
  replaceMachine: program('kops', 'rolling-update', 'cluster'),
  howToShrink: 'change etcdClusters with `kops edit cluster`',
  whyNoHardening: ({ name, backupStore = 'its store' }: Manager): string =>
    `${name} starts no etcd on an empty volume, and gives every member the state existing except as it creates a cluster, so a lost disk founds none. Forcing that setting would only break its restores. What guards the data is control/etcd-cluster-created in ${backupStore}: never delete it, or the manager founds an empty cluster.`,
  // oxlint-disable-next-line no-restricted-globals -- formatting reads no clock
  backupName: (atMs: number): string => new Date(atMs).toISOString().replace(/\.\d+Z/, 'Z-000000'),
  toRestoreByName,
  whyCannotRestore,
  howToRestore,
};

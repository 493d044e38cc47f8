import type { FindingCode } from '../model/codes.ts';
import { memberQuarantined } from '../owners/kops/member-quarantined.ts';
import { podNotReady } from '../owners/kubeadm/pod-not-ready.ts';
import { amnesiaPossible } from './config/amnesia-possible.ts';
import { cannotStart } from './config/cannot-start.ts';
import { clientsRefused } from './config/clients-refused.ts';
import { configDrift } from './config/config-drift.ts';
import { forceNewClusterSet } from './config/force-new-cluster-set.ts';
import { initialClusterStale } from './config/initial-cluster-stale.ts';
import { unsafeBootstrap } from './config/unsafe-bootstrap.ts';
import { dataDiverged } from './history/data-diverged.ts';
import { dataMisplaced } from './history/data-misplaced.ts';
import { historyReplaced } from './history/history-replaced.ts';
import { noQuorum } from './history/no-quorum.ts';
import { splitBrain } from './history/split-brain.ts';
import { writesLeftOut } from './history/writes-left-out.ts';
import { apiserverDown } from './kubernetes/apiserver-down.ts';
import { apiserverEndpointsStale } from './kubernetes/apiserver-endpoints-stale.ts';
import { falseHealthy } from './kubernetes/false-healthy.ts';
import { strayManifest } from './kubernetes/stray-manifest.ts';
import { duplicateIdentity } from './members/duplicate-identity.ts';
import { evenSize } from './members/even-size.ts';
import { leaderUnstable } from './members/leader-unstable.ts';
import { learnerStuck } from './members/learner-stuck.ts';
import { memberDataCorrupt } from './members/member-data-corrupt.ts';
import { memberDataLost } from './members/member-data-lost.ts';
import { memberDown } from './members/member-down.ts';
import { memberLagging } from './members/member-lagging.ts';
import { memberMissing } from './members/member-missing.ts';
import { memberOrphaned } from './members/member-orphaned.ts';
import { memberUnstarted } from './members/member-unstarted.ts';
import { versionSkew } from './members/version-skew.ts';
import { versionUnsafe } from './members/version-unsafe.ts';
import { certExpiring } from './network/cert-expiring.ts';
import { certInvalid } from './network/cert-invalid.ts';
import { clockSkew } from './network/clock-skew.ts';
import { partialPartition } from './network/partial-partition.ts';
import { peerUrlMismatch } from './network/peer-url-mismatch.ts';
import { wrongResponder } from './network/wrong-responder.ts';
import { evidenceMissing } from './quorate/evidence-missing.ts';
import { repairInterrupted } from './quorate/repair-interrupted.ts';
import type { Rule } from './rule.ts';
import { dataEphemeral } from './statefulset/data-ephemeral.ts';
import { membersColocated } from './statefulset/members-colocated.ts';
import { alarm } from './storage/alarm.ts';
import { backupStale } from './storage/backup-stale.ts';
import { dataUnreadable } from './storage/data-unreadable.ts';
import { diskFull } from './storage/disk-full.ts';
import { fragmented } from './storage/fragmented.ts';
import { quotaNear } from './storage/quota-near.ts';
import { slowDisk } from './storage/slow-disk.ts';
import { volumeMissing } from './storage/volume-missing.ts';

export const RULES: Readonly<Record<FindingCode, Rule>> = {
  alarm: alarm,
  'amnesia-possible': amnesiaPossible,
  'apiserver-down': apiserverDown,
  'apiserver-endpoints-stale': apiserverEndpointsStale,
  'backup-stale': backupStale,
  'cannot-start': cannotStart,
  'cert-expiring': certExpiring,
  'cert-invalid': certInvalid,
  'clients-refused': clientsRefused,
  'clock-skew': clockSkew,
  'config-drift': configDrift,
  'data-diverged': dataDiverged,
  'data-ephemeral': dataEphemeral,
  'data-misplaced': dataMisplaced,
  'data-unreadable': dataUnreadable,
  'disk-full': diskFull,
  'duplicate-identity': duplicateIdentity,
  'even-size': evenSize,
  'evidence-missing': evidenceMissing,
  'false-healthy': falseHealthy,
  'force-new-cluster-set': forceNewClusterSet,
  'history-replaced': historyReplaced,
  'initial-cluster-stale': initialClusterStale,
  'leader-unstable': leaderUnstable,
  'learner-stuck': learnerStuck,
  'member-data-corrupt': memberDataCorrupt,
  'member-data-lost': memberDataLost,
  'member-down': memberDown,
  'member-lagging': memberLagging,
  'member-missing': memberMissing,
  'member-orphaned': memberOrphaned,
  'member-quarantined': memberQuarantined,
  'member-unstarted': memberUnstarted,
  'members-colocated': membersColocated,
  'no-quorum': noQuorum,
  'partial-partition': partialPartition,
  'peer-url-mismatch': peerUrlMismatch,
  'pod-not-ready': podNotReady,
  'quota-near': quotaNear,
  fragmented: fragmented,
  'repair-interrupted': repairInterrupted,
  'slow-disk': slowDisk,
  'split-brain': splitBrain,
  'stray-manifest': strayManifest,
  'unsafe-bootstrap': unsafeBootstrap,
  'version-skew': versionSkew,
  'version-unsafe': versionUnsafe,
  'volume-missing': volumeMissing,
  'writes-left-out': writesLeftOut,
  'wrong-responder': wrongResponder,
};

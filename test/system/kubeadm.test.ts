import { describe } from 'vitest';
import { asOneStory } from '../support/rig-operator.ts';
import { useRig } from '../support/rig.ts';
import { waysIn } from './kubeadm/access.ts';
import { hardening, strayManifest, strictHardening } from './kubeadm/hardening.ts';
import { otherInstallers } from './kubeadm/installers.ts';
import { changesOfMembership } from './kubeadm/membership.ts';
import { splitBrain, totalLoss } from './kubeadm/recovery.ts';

// One control plane, since each takes a minute to bring up. The order matters.
useRig({ nodes: 3 });
asOneStory();

describe('as kubeadm installs it', waysIn);
describe('with a backup beside a manifest', strayManifest);
describe('in a split brain', splitBrain);
describe('being hardened', hardening);
describe('changing its members', changesOfMembership);
describe('being hardened strictly', strictHardening);
describe('with its disks lost', totalLoss);
describe('under another installer', otherInstallers);

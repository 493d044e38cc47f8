import { describe } from 'vitest';
import { asOneStory } from '../support/rig-operator.ts';
import { useRig } from '../support/rig.ts';
import { strictHardening } from './kubeadm/hardening.ts';
import { otherInstallers } from './kubeadm/installers.ts';
import { changesOfMembership } from './kubeadm/membership.ts';
import { totalLoss } from './kubeadm/recovery.ts';

// Hardened first, so that kubeadm's own reset and join are seen to work afterwards.
useRig({ nodes: 3 });
asOneStory();

describe('being hardened strictly', { tags: 'heavy' }, strictHardening);
describe('with its disks lost', { tags: 'heavy' }, totalLoss);
describe('changing its members', { tags: 'heavy' }, changesOfMembership);
describe('under another installer', { tags: 'heavy' }, otherInstallers);
